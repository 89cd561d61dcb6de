"""A bounded sample of a log's rows with their final labels, read just as a replay reads them."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from _streamcore.core.batch import Batch
from _streamcore.serving.sampling import Sampler
from streamcore.errors import InputError, check_number
from streamcore.evaluation import predicting
from streamcore.evaluation.foreign import is_foreign
from streamcore.evaluation.history import History
from streamcore.evaluation.options import Options
from streamcore.evaluation.run import replay
from streamcore.explaining.losses import Floats, predictions
from streamcore.exporting.cells import LEARNING_SETTINGS, find_tables
from streamcore.exporting.models import Exported
from streamcore.models.base import Classifier, Model, Regressor
from streamcore.sources.base import LABEL
from streamcore.sources.files import is_path
from streamcore.storage.modelfile import load

OPTIONS = (*predicting.LOCAL_OPTIONS, "label", "conversions", "as_of", "flush", "sort")
DEFAULT_ROWS, MOST_ROWS = 100_000, 10_000_000
#: Wide rows make the sample shorter: it has at most this many features for each row allowed.
ENTRIES_PER_ROW = 64
#: A value is rare if it occurs at most this often, and so many of those are worth a look.
RARE, FEWEST_RARE = 50, 50
STRETCHES, KNOWN_IF_SEEN = 10, 0.99


class Sample(NamedTuple):
    batch: Batch
    #: For scoring: negatives count for those that the log left out.
    weights: Floats
    #: The labelled rows of the whole log.
    rows: int
    names: dict[int, str]
    #: Whether the model has learned any of the log; None if it cannot tell.
    seen: bool | None

    @property
    def labels(self) -> Floats:
        return self.batch.info["label"]

    def introduce(self, model: Model) -> None:
        """Tell a model the columns' names, which its crosses need."""
        named = Batch()
        named.field_names = {name: field for field, name in self.names.items()}
        model._meet_fields(named)

    def predictions(self, model: Model) -> Floats:
        self.introduce(model)
        return predictions(model, self.batch)


class _Recorder(Model):
    """Reads rows and labels as `model` does, and hands them to the sampler."""

    def __init__(self, model: Model, sampler: Sampler) -> None:
        self.facts = copy.deepcopy(model.facts)
        vars(self)["two_classes"] = getattr(model, "two_classes", False)
        super().__init__(sampler)


class _ClassRecorder(_Recorder, Classifier):
    pass


def checked_options(options: Mapping[str, Any]) -> Options:
    return Options.checked(options, OPTIONS)


def open_model(given: Any) -> Model:
    model = load(given) if is_path(given) else given
    if not isinstance(model, Classifier | Regressor) or not model.supervised:
        raise ValueError(
            "expected one of streamcore's models that learn from labels, "
            f"but got a {type(model).__name__}"
        )
    if is_foreign(model) and not isinstance(model, Exported):
        raise ValueError(f"{type(model).__name__} predicts in Python, outside its compiled learner")
    if isinstance(model, Classifier) and not model._learner.outputs:
        raise ValueError("the model has learned nothing yet")
    return model


def saved_settings(model: Model) -> dict[str, Any]:
    return {} if model.history is None else dict(model.history.settings)


def draw_sample(
    model: Model, data: Any, options: Options, rows: int | None, pupil: Model | None = None
) -> Sample:
    """Read all of `data` once. `pupil` learns the rows that are not in the sample."""
    rows = DEFAULT_ROWS if rows is None else rows
    check_number("--sample", rows, at_least=10, at_most=MOST_ROWS, whole=True)
    settings = _settings(model, options)
    sampler = Sampler(
        None if pupil is None else pupil._learner, model._width(), rows, rows * ENTRIES_PER_ROW
    )
    classes = min(max(len(model.classes), 2), 3) if isinstance(model, Classifier) else 0
    recorder = (_ClassRecorder if classes else _Recorder)(model, sampler)
    recorder.history = History(classes, settings)
    given = {name: getattr(options, name) for name in OPTIONS if name != "label"}
    if "delay_policy" in settings and "window" not in settings and options.as_of is None:
        given["flush"] = True  # Such labels are final, however late they came.
    try:
        run = replay(data, resume=recorder, **given)
    except InputError as error:
        if options.label is None and not saved_settings(model):
            error.add_note("The model has not replayed a log, so --label must name the labels.")
        raise
    if sampler.rows < 2:
        hint = f"; {run.pending:,} are within their window, see --as-of and --flush"
        raise InputError(f"the data has fewer than two labelled rows{hint * bool(run.pending)}")
    batch = sampler.sample()
    weights = batch.info["weight"] / np.where(batch.info["label"] == 0, model._negatives_kept, 1)
    seen = _seen(model, recorder.history.facts["inputs"], batch)
    sample = Sample(batch, weights, sampler.rows, sampler.names, seen)
    sample.introduce(model)
    return sample


def _settings(model: Model, options: Options) -> dict[str, Any]:
    settings = {k: v for k, v in saved_settings(model).items() if k not in LEARNING_SETTINGS}
    if options.label is not None:
        # A column of labels takes the place of whatever told them in training.
        settings = {k: v for k, v in settings.items() if k not in ("on", "label_time", "window")}
        if model.schema is not None and str(options.label).isdecimal():
            options = options._replace(label=model.schema[options.label].name)
        settings["label"] = str(options.label)
    if "on" in settings and options.conversions is None:
        raise ValueError(
            "this model's labels come from a join: give --conversions, or name a --label column"
        )
    if not settings.keys() & {"label", "label_time", "on"}:
        settings["label"] = LABEL
    if settings.keys() & {"delay", "window", "label_time"}:
        settings["delay_policy"] = "wait"
    return settings


def _seen(model: Model, inputs: list[dict[str, Any]], batch: Batch) -> bool | None:
    if isinstance(model, Exported) or model.history is None or not model.history.facts["inputs"]:
        return None
    for mark in "head", "stamp":
        known = {entry[mark] for entry in model.history.facts["inputs"]}
        if any(entry[mark] and entry[mark] in known for entry in inputs):
            return True
    return None if _knows_rare_values(model, batch) else False


def _knows_rare_values(model: Model, batch: Batch) -> bool:
    """Whether the model may have learned some stretch of these rows.

    The ledger does not recognise a part of a log, or its rows in another order. But new rows
    mostly bring new rare values, and rows without rare values leave nothing to memorise.
    """
    keys = batch.entries()[1]
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    if len(rare := np.sort(counts[counts <= RARE])) < FEWEST_RARE:
        return False
    if not (tables := find_tables(model._learner)):
        return True
    rarest = keys[counts[places] <= rare[FEWEST_RARE - 1]]
    known = np.isin(rarest % np.int64(tables[0].slots), tables[0].used)
    stretches = np.array_split(known, min(len(known) // (4 * FEWEST_RARE) + 1, STRETCHES))
    return any(stretch.mean() >= KNOWN_IF_SEEN for stretch in stretches)
