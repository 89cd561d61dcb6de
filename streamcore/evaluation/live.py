"""Late labels in a running service."""

import math
from collections.abc import Mapping
from datetime import timedelta
from time import time as wall_clock
from typing import Any

from _streamcore.reading.encoder import Encoder, Kind
from _streamcore.reading.records import RecordReader
from streamcore.errors import check_number
from streamcore.evaluation.history import History
from streamcore.evaluation.options import Options
from streamcore.evaluation.timing import check_policy
from streamcore.models.base import Classifier, Model
from streamcore.schema.plan import ColumnPlan
from streamcore.sources.times import TimeReader, show_time


class Live:
    """Predict under a key now, and give that key's label when it comes.

    model: the model to teach. The waiting rows are saved with it, so `Live(sc.load(path))` goes on
        from a saved model, also from one that a replay with `conversions` left.
    window: a duration. Of two classes, a row without a label by then is a negative; otherwise it
        is dropped. Without a window, rows wait until their label comes.
    delay_policy: "corrected" or "wait"; by default the first, if the model and a window allow it.
    max_pending: the most memory for waiting rows.
    guard, every: "warn" or "rollback", and the length of the guard's windows (by default 1h).

    Times are epoch numbers, datetimes or dates as text, and default to now.

    >>> import streamcore as sc
    >>> live = Live(sc.linear.LogisticRegression(), window="6h")
    >>> live.predict("request-1", {"site": "news"}, time="2026-03-01 10:00")[True]
    0.5
    >>> live.label("request-1", time="2026-03-01 10:20")
    >>> live.advance("2026-03-01 16:00")
    >>> live.pending, round(live.metrics["log_loss"], 3)
    (0, 0.693)
    """

    def __init__(
        self,
        model: Model,
        window: str | timedelta | None = None,
        delay_policy: str | None = None,
        max_pending: int | str | None = None,
        guard: str | None = None,
        every: int | str | timedelta | None = None,
    ) -> None:
        options = Options.checked(
            {"window": window, "delay_policy": delay_policy, "max_pending": max_pending}
            | {"guard": guard, "every": every}
        )
        if model.history is not None and "on" in model.history.settings:
            options = options.resuming(model.history.settings, None)
            model.history.update_settings(options.settings(), model)
        elif model.history is not None and model.history.tally()["pending"]:
            raise ValueError(
                "the model's replay left rows pending without keys; end it with --flush"
            )
        else:
            _begin_history(model, options)
        if options.delay_policy == "instant":
            raise ValueError("the instant policy needs the future, so it is only for replay")
        self.model, self._history = model, model.history
        self._queue, self._times = model.history.queue, TimeReader(options.time_format)
        self._keys = RecordReader(Encoder([ColumnPlan("key", Kind.JOIN_KEY)]))
        self._history.attach(model)

    def predict(self, key: Any, x: Mapping[Any, Any], time: Any = None, weight: float = 1.0) -> Any:
        """What `predict_proba_one` gives, or `predict_one` for a number. The row starts to wait."""
        if weight != 1:
            check_number("weight", weight, at_least=0)
        with self.model._writing():
            now = self._moment(time)
            with self._history.watching(self.model):
                hashed = self._keys.join_key(key)
                prediction = self._queue.show_one(self.model, x, hashed, now, weight)
            self._history.facts["clock"] = now
            self._history.facts["rows"] += 1
        return prediction

    def label(self, key: Any, y: Any = True, time: Any = None) -> None:
        """The label of the row shown under `key`. Only a key's first label counts."""
        with self.model._writing():
            now, hashed = self._moment(time), self._keys.join_key(key)
            if not math.isnan(code := self.model._label_code(y, 1)):
                self._queue.label_one(hashed, code, now)
                self._history.facts["clock"] = now

    def advance(self, time: Any = None) -> None:
        """Move the clock, which closes the windows that are due."""
        with self.model._writing():
            now = self._history.facts["clock"] = self._moment(time)
            self._queue.advance(now)

    def flush(self) -> None:
        """No more labels will come: close every window."""
        with self.model._writing():
            self._queue.advance(math.inf)

    @property
    def metrics(self) -> dict[str, float | None]:
        """Of the predictions as they were served, over the rows whose label is final."""
        return dict(self._history.scores.values)

    @property
    def pending(self) -> int:
        return int(self._history.tally()["pending"])

    @property
    def labels(self) -> dict[str, int]:
        """How many labels were "late", "duplicate" or "orphan"."""
        return {name: self._history.tally()[name] for name in ("late", "duplicate", "orphan")}

    @property
    def incidents(self) -> list[dict[str, Any]]:
        """What the guard has found."""
        return list(self._history.incidents)

    def _moment(self, time: Any) -> float:
        """Also closes the guard's window, if that is due."""
        facts, guard = self._history.facts, self._history.guard
        now = live_moment(time, facts["clock"], self._times)
        if guard is not None:
            guard.turn(self.model, now if guard.by_time else facts["rows"], facts["rows"])
        return now


def live_moment(time: Any, clock: float | None, reader: TimeReader) -> float:
    if time is None:  # The system's clock may be set back.
        return float(max(round(wall_clock() * 1e6), clock or 0))
    now = reader.moment(time)
    if clock is not None and now < clock:
        raise ValueError(f"the time goes back from {show_time(clock)} to {show_time(now)}")
    return now


def _begin_history(model: Model, options: Options) -> None:
    if isinstance(options.window, int):
        raise ValueError(f"the window needs a unit, such as '{options.window}s'")
    classes = 0
    if isinstance(model, Classifier):
        if "labels" not in model.facts and options.window is not None:
            model.adopt_labels([False, True])
        classes = 2 if len(model.classes) == 2 else 3
    correctable, windowed = classes == 2 and model._learner.can_amend, options.window is not None
    policy = options.delay_policy or ("corrected" if correctable and windowed else "wait")
    options = options._replace(on="key", delay_policy=check_policy(policy, windowed, correctable))
    History.begin(model, classes, options.settings())
