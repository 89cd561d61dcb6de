"""The monitor that tells a change of the inputs from a change of what they mean."""

import copy
import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import Batch
from _streamcore.drift.columns import COLUMN
from _streamcore.drift.monitor import WATCH, MonitorCore
from _streamcore.reading.records import RecordReader
from streamcore.drift.verdicts import judge
from streamcore.errors import InputError, check_choice, check_number
from streamcore.models.labels import Classes, label_number, plain_label
from streamcore.schema.plan import Plan
from streamcore.storage.state import Persistent

Floats = NDArray[np.float64]

MOST_INCIDENTS = 1000
NAMES_PER_COLUMN = 8  # A field can be named and never have a value.


class Monitor(Persistent, MonitorCore):
    """Watches each input column and the loss, and reports covariate shift and real drift.

    task: 'classification' or 'regression': what the predictions are.
    window: rows between tests of the columns. A verdict is final one window after the first sign.
    min_shift: the least change of a column to report, on the scale of the population stability
        index.
    delta: the confidence of each test. Smaller gives fewer false alarms and longer delays.
    max_columns: only so many columns are watched: the first to have a value.

    >>> monitor = Monitor()
    >>> for row in range(6000):
    ...     x = {"device": "desk" if row < 4000 else "phone", "hour": row % 24}
    ...     monitor.update(x, y=True, prediction=0.9)
    >>> monitor.incidents[0]["message"]
    "covariate shift by row 5,000: the distribution of 'device' changed; the loss did not rise"

    Gama, Žliobaitė, Bifet, Pechenizkiy and Bouchachia (2014), A survey on concept drift adaptation.
    """

    def __init__(
        self,
        task: Literal["classification", "regression"] = "classification",
        window: int = 1000,
        min_shift: float = 0.1,
        delta: float = 1e-4,
        max_columns: int = 512,
    ) -> None:
        check_choice("task", task, ["classification", "regression"])
        check_number("window", window, at_least=100, at_most=10**9, whole=True)
        check_number("min_shift", min_shift, at_least=0)
        check_number("delta", delta, at_least=1e-100, below=1)
        check_number("max_columns", max_columns, at_least=1, at_most=2**15, whole=True)
        self._classifies, self._busy = task == "classification", threading.Lock()
        self._most_names = NAMES_PER_COLUMN * max_columns
        self.facts = {"incidents": [], "names": {}}
        MonitorCore.__init__(self, self._classifies, window, min_shift, delta, max_columns)

    def bind(self) -> None:
        super().bind()
        kinds = {"incidents": list, "names": dict}
        if not all(isinstance(self.facts.get(name), kind) for name, kind in kinds.items()):
            raise ValueError("the monitor's incidents or names are missing")
        self._reader: RecordReader | None = None
        self._batch = Batch()

    @property
    def incidents(self) -> list[dict[str, Any]]:
        """The latest 1,000, oldest first: each a dict of `kind`, `row`, `columns` and `message`.

        `row` counts the rows observed up to the first sign. Within two windows of it, the verdict
        may still change.
        """
        with self._reading():
            pending = self._verdict() if self._watch["is_open"] else []
            return [*copy.deepcopy(self.facts["incidents"]), *pending][-MOST_INCIDENTS:]

    @property
    def watches_all_columns(self) -> bool:
        """False once a column beyond `max_columns` has come."""
        return not self._watch["overflowed"]

    def name_fields(self, fields: Mapping[str, int]) -> None:
        """Give the names by which incidents call fields. An unnamed field shows as its number."""
        with self._writing():
            self._keep_names(fields)

    def observe(
        self, batch: Batch, labels: Floats, weights: Floats, out: Floats, start: int, stop: int
    ) -> None:
        """Take rows [start, stop) of a batch, with the predictions made before learning them.

        Rows of negative weight are skipped. Without a label or weight only the inputs count.
        """
        with self._writing():
            self._keep_names(batch.field_names)
            self._observe(batch, labels, weights, out, start, stop)

    def update(self, x: dict[Any, Any], y: Any = None, prediction: Any = None) -> None:
        """Take one dict. Without a label or a prediction only the inputs are watched.

        `prediction` is from before `y` was learned: a regressor's number, or the result of
        `predict_proba_one`, or the probability of the positive one of two classes.
        """
        label, out = (math.nan, [0.0]) if prediction is None else self._outcome(y, prediction)
        with self._writing():
            self._reader = self._reader or Plan(None, announces=True).record_reader()
            self._read(self._reader, x, self._batch)
            self._keep_names(self._batch.field_names)
            self._batch.field_names.clear()
            self._observe(self._batch, np.array([label]), np.ones(1), np.array([out]), 0, 1)

    def _outcome(self, y: Any, prediction: Any) -> tuple[float, list[float]]:
        """The label and the prediction as a learner has them."""
        if not self._classifies:
            check_number("the prediction", prediction)
            return label_number(y), [float(prediction)]
        if not isinstance(prediction, Mapping):
            check_number("the probability", prediction, at_least=0, at_most=1)
            prediction = {False: 1 - prediction, True: prediction}
            classes = Classes([False, True], two=True)  # So that any other label is an error.
        else:
            classes = Classes(list(prediction), two=False)
        out = [float(share) for share in prediction.values()]
        if not all(0 <= share <= 1 for share in out):
            raise InputError(f"probabilities must lie between 0 and 1, not {prediction!r}")
        label = plain_label(y)
        return math.nan if label is None else float(classes.number(label)), out or [0.0]

    @property
    def _watch(self) -> Any:
        return self.arrays["watch"].view(WATCH)[0]

    def _keep_names(self, fields: Mapping[str, int]) -> None:
        names = self.facts["names"]
        for name, field in fields.items():
            if len(names) < self._most_names:
                names.setdefault(str(field), str(name))

    def _verdict(self) -> list[dict[str, Any]]:
        columns = self.arrays["columns"].view(COLUMN)[: int(self._watch["columns"]), 0]
        names = self.facts["names"]
        return judge(self._watch, columns, lambda f: names.get(str(f), str(f)))

    def _close_episode(self) -> None:
        self.facts["incidents"] = [*self.facts["incidents"], *self._verdict()][-MOST_INCIDENTS:]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise RuntimeError("the monitor is in use by another call")
        try:
            yield
        finally:
            self._busy.release()

    _reading = _writing
