"""`replay` and `inspect`, and what they return."""

import time
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from streamcore.evaluation.choice import model_class
from streamcore.evaluation.foreign import Foreign
from streamcore.evaluation.options import Options
from streamcore.evaluation.replayer import Replayer
from streamcore.evaluation.setup import infer_schema, resumed, start, survey
from streamcore.models.base import Model
from streamcore.schema.columns import Names, Schema
from streamcore.schema.inference import schema_toml
from streamcore.schema.sample import SHORT_HEAD, Profile
from streamcore.sources.files import Inputs, is_path
from streamcore.storage.atomic import replacing


class Run(NamedTuple):
    """The result of a replay. Counts and metrics include the runs that it resumed."""

    model: Any
    metrics: dict[str, float | None]
    #: Rows that were predicted; of those, the ones scored and the ones still without a final label.
    rows: int
    scored: int
    pending: int
    rejected: int
    #: This run's own rows and time.
    new_rows: int
    seconds: float
    #: Labels that were "late", "duplicate" or "orphan", or lie "ahead" of the clock.
    labels: dict[str, int]
    settings: dict[str, Any]
    schema: Schema | None
    notices: list[str]
    #: What `monitor=True` found: dicts of `kind`, `row`, `columns` and `message`.
    incidents: list[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        fields = {k: v for k, v in self._asdict().items() if k not in ("model", "schema")}
        columns = [] if self.schema is None else self.schema.to_json()["columns"]
        return fields | {"model": repr(self.model), "columns": columns}


def notifier(options: Options, notices: list[str]) -> Callable[[str], None]:
    def notify(notice: str) -> None:
        notices.append(notice)
        if options.on_notice is not None:
            options.on_notice(notice)
        else:
            warnings.warn_explicit(notice, UserWarning, "streamcore", 0, "notice")

    return notify


def replay(data: Any, **options: Any) -> Run:
    """Predict each row of a log, score the prediction, and then learn from the row.

    `data` is a path, a glob, a list of paths, a frame, an (X, y) pair of arrays, or an iterable of
    (dict, label) pairs. The options are those of `streamcore replay`, with _ for -, such as
    label="click", optimizer="ftrl", set={"alpha": 0.05}, cross=["site:device"] or window="6h".
    `model` may also be a model object, which is trained in place, or any object with river's
    `learn_one` and `predict_proba_one` or `predict_one`.

    >>> rows = [({"site": site}, site == "news") for site in ["news", "shop", "blog"] * 100]
    >>> run = replay(rows)
    >>> run.rows, run.metrics["log_loss"] < run.metrics["baseline_log_loss"]
    (300, True)
    >>> run.model.predict_one({"site": "news"})
    True
    """
    began, notices = time.perf_counter(), list[str]()
    settings = Options.checked(options)
    if settings.checkpoint_every and not settings.save:
        raise ValueError("--checkpoint-every needs --save")
    model = None
    if settings.resume is not None:
        model, settings = resumed(settings)
    with closing(
        Inputs(data, settings.reading(getattr(model or settings.model, "schema", None)))
    ) as inputs:
        if model is None or model.history is None:
            model, settings = start(inputs, settings)
        if settings.save and isinstance(model, Foreign):
            model.save(settings.save)
        history = model.history
        rows_before = history.facts["rows"]
        notify = notifier(settings, notices)
        replayer = Replayer
        if settings.distributed or settings.shards or settings.sync_every:
            from streamcore.scaling.replayer import ShardedReplayer as replayer
        replayer(model, settings, _negative_spelling(inputs, settings), notify).run(inputs)
    tally = history.tally()
    return Run(
        model=model.learner if isinstance(model, Foreign) else model,
        metrics=history.scores.values,
        rows=history.facts["rows"],
        scored=history.scores.count,
        pending=tally.pop("pending"),
        rejected=history.facts["rejected"],
        new_rows=history.facts["rows"] - rows_before,
        seconds=time.perf_counter() - began,
        labels=tally,
        settings=history.settings,
        schema=model.schema,
        notices=notices,
        incidents=[] if history.monitor is None else history.monitor.incidents,
    )


def _negative_spelling(inputs: Inputs, options: Options) -> int:
    cells = inputs.sample(SHORT_HEAD).cells
    place = Names(cells).place(options.label)
    numbers = Profile("", [] if place is None else list(cells.values())[place]).numbers
    return -1 if numbers[-1] > numbers[0] else 0


def inspect(data: Any, output: Any = None, **options: Any) -> Schema:
    """Each column's role, and why: as `replay` would decide for a log, or as frozen in a model.

    `output` is a TOML file to write, which `replay(schema=...)` reads after any edits.
    """
    from streamcore.evaluation.outputs import check_outputs
    from streamcore.storage.modelfile import is_model_file, load

    settings = Options.checked(options)
    if isinstance(data, Model) or (is_path(data) and is_model_file(data)):
        schema = getattr(data if isinstance(data, Model) else load(data), "schema", None)
        if not isinstance(schema, Schema):
            raise ValueError("this model has no schema: it was not trained on a table")
        check_outputs({"--output": output}, [Path(data)] if is_path(data) else [])
    else:
        with closing(Inputs(data, settings.reading(None))) as inputs:
            check_outputs({"--output": output}, inputs.paths)
            if inputs[0].lists_features:
                raise ValueError(f"{inputs[0].name} lists its own features, so it has no columns")
            given = settings.model or "logistic"
            cls = type(given) if isinstance(given, Model) else model_class(given)
            found = survey(inputs, settings, settings.model and cls, needs_label=False)
            schema = infer_schema(inputs, found, cls.number_style)
    if output is not None:
        with replacing(output) as stream:
            stream.write(schema_toml(schema).encode())
    return schema
