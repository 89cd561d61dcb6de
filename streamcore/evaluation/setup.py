"""From options and the head of a log to a model, its history and a plan for reading."""

from typing import Any, NamedTuple

from _streamcore.reading.encoder import Kind
from _streamcore.replay.slices import MOST_COLUMNS
from streamcore.errors import InputError
from streamcore.evaluation.choice import build_model, check_unchanged, model_class
from streamcore.evaluation.conversions import open_conversions
from streamcore.evaluation.foreign import Foreign, adapted, is_foreign
from streamcore.evaluation.history import History
from streamcore.evaluation.options import Options, flag
from streamcore.evaluation.timing import check_timing
from streamcore.linear.crosses import check_crosses
from streamcore.models.base import Classifier, Model, Regressor
from streamcore.schema.columns import Column, Names, NumberStyle, Schema
from streamcore.schema.inference import (
    Head,
    choose_columns,
    infer_columns,
    label_copies,
    read_columns,
)
from streamcore.schema.plan import ColumnPlan
from streamcore.schema.sample import LONG_HEAD
from streamcore.schema.target import Target, infer_target
from streamcore.sources.files import Inputs
from streamcore.sources.times import infer_time_format

#: The options that name a column: its role, and how it is read.
FACTS = {
    "label": ("label", Kind.CLASS_LABEL),
    "weight": ("weight", Kind.WEIGHT),
    "offset": ("offset", Kind.OFFSET),
    "time": ("time", Kind.TIME),
    "label_time": ("time", Kind.LABEL_TIME),
    "on": ("row id", Kind.JOIN_KEY),
}


class Survey(NamedTuple):
    """What the head of a log shows. `options` name each column as the log spells it."""

    options: Options
    head: Head
    chosen: dict[str, Column]
    target: Target | None


def survey(inputs: Inputs, options: Options, cls: type | None, needs_label: bool = True) -> Survey:
    head, source = Head(inputs.sample), inputs[0]
    if not head.short.rows:
        raise InputError(f"{source.name} has no rows")
    if options.by and source.lists_features:
        raise ValueError(f"--by needs a table, but the rows of {source.name} list their features")
    base = options.schema.columns if isinstance(options.schema, Schema) else []
    if options.schema is not None and not base:
        base = read_columns(options.schema)  # type: ignore[arg-type]
    chosen = choose_columns(head, base, options.role or {}, options.drop or ())

    names: dict[str, str] = {}
    for option, (role, _) in FACTS.items():
        given = getattr(options, option)
        if given is None and option == role != "time":
            given = next((name for name, column in chosen.items() if column.role == role), None)
        if option == "label" and (given is None or source.lists_features):
            given = source.own_label
        if given is None or (option == "label_time" and options.on is not None):
            continue  # With a join, the label's time is a column of the conversions.
        name = names[option] = head.names.resolve(given, flag(option))
        if sum(other == name for other in names.values()) > 1:
            raise ValueError(f"{flag(option)} names the column {name!r}, as another option does")
        chosen[name] = Column(
            name, role, "" if option == role != "time" else f"named by {flag(option)}"
        )
    options = options._replace(**names)  # type: ignore[arg-type]
    options = options._replace(by=_segment_columns(options, head.names))

    if options.conversions is not None and "on" in names:
        options = options._replace(conversions=open_conversions(options))
        for name in label_copies(head, names["on"], options.conversions.sample(LONG_HEAD)):
            why = "leaks the label: marks the rows that convert"
            chosen.setdefault(name, Column(name, "ignored", why))

    target = None
    if "label" in names:
        target = _target(head, names["label"], options, cls)
    elif options.on is not None or (options.label_time is not None and options.window is not None):
        target = Target("logistic", (False, True))
    elif needs_label:
        raise ValueError(f"name the label with --label; {_columns_hint(head)}")
    return Survey(options, head, chosen, target)


def _segment_columns(options: Options, names: Names) -> list[str] | None:
    if options.by is None:
        return None
    by = list(dict.fromkeys(names.resolve(name, "--by") for name in options.by))
    if len(by) > MOST_COLUMNS:
        raise ValueError(f"--by takes at most {MOST_COLUMNS} columns")
    return by


def _check_watchers(model: Model, options: Options) -> None:
    settings = options.settings()
    for option in "monitor", "guard":
        if settings.get(option) and isinstance(model, Foreign):
            raise ValueError(f"{flag(option)} needs one of streamcore's models")
    for column in model.schema.columns if model.schema is not None else ():
        if column.role == "set" and column.name in settings.get("by", ()):
            raise ValueError(f"--by needs one value per row, but {column.name!r} holds sets")


def _columns_hint(head: Head) -> str:
    names = head.names.names
    return f"the columns are {', '.join(names[:30])}{', ...' * (len(names) > 30)}"


def _target(head: Head, label: str, options: Options, cls: type | None) -> Target:
    if cls is not None and issubclass(cls, Regressor):
        return Target("linear")
    two = getattr(cls, "two_classes", False) or options.positive is not None
    profile = head.profile(label)
    if len(profile.counts) < 2:
        profile = head.profile(label, long=True)
    if cls is not None and issubclass(cls, Classifier) and not two and len(profile.counts) > 2:
        return infer_target(profile, any_classes=True)
    return infer_target(profile, options.positive, two)


def infer_schema(inputs: Inputs, found: Survey, style: NumberStyle) -> Schema:
    columns = infer_columns(found.head, found.chosen, style, found.target)
    others = "mixed" if style == "buckets" else "any"
    return Schema(
        columns, inputs[0].has_header, others if inputs[0].has_open_columns else "ignored"
    )


def start(inputs: Inputs, options: Options) -> tuple[Model, Options]:
    """A model with a new history, and the options as they are saved in it."""
    given = options.model
    named = isinstance(given, str | type)
    cls = model_class(given) if named else None if given is None else type(given)
    if not getattr(cls, "supervised", True):
        raise ValueError(f"replay scores predictions against labels, and {given} learns without")
    found = survey(inputs, options, cls)
    options, target = found.options, found.target
    assert target is not None
    if given is None or named:
        model, fresh = build_model(cls or model_class(target.task), options), True
    else:
        if any(
            getattr(options, name) is not None for name in ("optimizer", "set", "bits", "cross")
        ):
            raise ValueError(
                "with a model object, give optimizer, bits, cross and set to the model"
            )
        if isinstance(given, Model) and given.history and given.history.tally()["pending"]:
            raise ValueError("the model has rows that wait for labels; pass it as resume= instead")
        model = adapted(given, target.task) if is_foreign(given) else given
        fresh = isinstance(model, Foreign) or (model.schema is None and model == model.clone())

    if isinstance(model, Classifier) and target.pair is not None and "labels" not in model.facts:
        model.adopt_labels(list(target.pair), positive_last=True)
    if not inputs[0].lists_features and model.schema is None:
        schema = infer_schema(inputs, found, model.number_style)
        if not schema.features and schema.others == "ignored":
            reasons = "; ".join(f"{c.name}: {c.why or c.role}" for c in schema.columns[:10])
            raise InputError(f"no column is left to learn from ({reasons}); see --role")
        if fresh and not (isinstance(model, Foreign) and inputs[0].has_open_columns):
            model.adopt_schema(schema)
        else:  # The model goes on reading values by their type.
            unused = [c.name for c in schema.columns if c not in schema.features]
            options = options._replace(drop=unused if not fresh else _dropped(schema))
    check_model_crosses(model, inputs)
    if not inputs[0].has_header:  # A later file has no names to show its separator by.
        options = options._replace(separator=getattr(inputs[0], "separator", None))

    times = [name for name in (options.time, options.label_time) if name in found.head.short.cells]
    if times and options.time_format is None:
        spelling = infer_time_format([found.head.profile(str(name)) for name in times])
        if spelling is None and found.head.profile(str(times[0])).words:
            spelling = infer_time_format([found.head.profile(str(times[0]), long=True)])
        options = options._replace(time_format=spelling)
    classes = 0 if not isinstance(model, Classifier) else 2 if len(model.classes) == 2 else 3
    _check_watchers(model, options)
    if options.negatives_kept is not None:
        if not isinstance(model, Classifier) or classes != 2 or isinstance(model, Foreign):
            raise ValueError("--negatives-kept needs two classes and one of streamcore's models")
        model.adopt_sampling(options.negatives_kept)
    options = check_timing(options, classes == 2, model._learner.can_amend)
    History.begin(model, classes, options.settings())
    return model, options


def _dropped(schema: Schema) -> list[str]:
    return [column.name for column in schema.columns if column.role == "ignored"]


def check_model_crosses(model: Model, inputs: Inputs) -> None:
    if not (crosses := model.params.get("cross")):
        return
    head = Head(inputs.sample)
    source: Any = inputs[0]
    if source.lists_features:
        try:
            check_crosses(crosses, source.field_names(head.short.rows))
        except ValueError:
            check_crosses(crosses, source.field_names(LONG_HEAD))
    else:
        features = model.schema.features if model.schema is not None else None
        names = head.names.names if features is None else [column.name for column in features]
        check_crosses(crosses, names, head.names.names)


def resumed(options: Options) -> tuple[Model, Options]:
    """The model to go on with, and the options completed from its history."""
    from streamcore.storage.modelfile import load

    model = options.resume if isinstance(options.resume, Model) else load(options.resume)
    if not isinstance(model, Model):
        raise ValueError(f"{options.resume} holds a {type(model).__name__}, which is not a model")
    check_unchanged(model, options)
    if options.schema is not None:
        raise ValueError("--schema cannot change a resumed model: its schema is frozen")
    if model.history is None:
        return model, options._replace(model=model, optimizer=None, set=None, bits=None, cross=None)
    options = options.resuming(model.history.settings, model.schema)
    options = check_timing(options, model.history.classes == 2, model._learner.can_amend)
    if model.schema is not None:
        options = options._replace(by=_segment_columns(options, model.schema.names))
    _check_watchers(model, options)
    model.history.update_settings(options.settings(), model)
    return model, options


def fact_columns(model: Model, options: Options) -> list[ColumnPlan]:
    kinds = {option: kind for option, (_, kind) in FACTS.items()}
    if not isinstance(model, Classifier):
        kinds["label"] = Kind.NUMBER_LABEL
    if options.on is not None:
        del kinds["label_time"]
    named = ((getattr(options, option), kind) for option, kind in kinds.items())
    facts = [ColumnPlan(name, kind) for name, kind in named if name is not None]
    return facts + [ColumnPlan(str(n), Kind.SEGMENT, i) for i, n in enumerate(options.by or ())]
