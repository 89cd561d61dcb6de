"""One model's part in a replay: predict, score, learn, and let the monitor and the guard look."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import BadRow, Batch
from streamcore.evaluation.history import History
from streamcore.evaluation.outputs import served
from streamcore.evaluation.timing import RowTimes
from streamcore.models.base import Model

Floats = NDArray[np.float64]


class Rows(NamedTuple):
    """A batch that is ready to learn. Bad rows have a negative weight."""

    batch: Batch
    labels: Floats
    weights: Floats
    times: RowTimes | None


class Trainer:
    """A sweep has the same methods, for many models."""

    def __init__(self, model: Model, threads: int | None = None) -> None:
        self.model = model
        self.history: History = model.history
        self._queue, self._guard = self.history.queue, self.history.guard
        self._shown = int(self.history.facts["rows"])
        if threads is not None:
            model.use_threads(threads)
        self.history.attach(model)

    @property
    def reads_names(self) -> bool:
        return self.model._learner.reads_names or self.history.monitor is not None

    def name_segment(self, key: int, name: str) -> None:
        if (slices := self.history.recorder.slices) is not None:
            slices.name_segment(key, name)

    def best(self) -> Model:
        """The model to save, up to date."""
        return self.model

    def begin(self, rows: Rows) -> None:
        """Take the batch that `learn` goes through next."""
        if self.history.monitor is not None:
            self.history.monitor.name_fields(rows.batch.field_names)
        if rows.batch.field_names:
            with self.history.watching(self.model):
                self.model._meet_fields(rows.batch)
        self.rows, self.out = rows, np.zeros((len(rows.batch), self.model._width()))

    def learn(self, start: int, stop: int) -> None:
        """Rows [start, stop). After a BadRow, those before its `row` are done."""
        while start < stop:
            end = reached = self._window_end(start, stop)
            try:
                self._run(start, end)
            except BadRow as error:
                reached = error.row
                raise
            finally:
                self.observe(start, reached)
            start = end

    def observe(self, start: int, stop: int) -> None:
        """Take note of rows whose predictions are in `out`."""
        batch, labels, weights, _ = self.rows
        if self._queue is None:
            self.history.recorder.add_rows(batch, self.out, labels, weights, start, stop)
        if self.history.monitor is not None and stop > start:
            # Late labels are not known yet, so then only the inputs are watched.
            known = labels if self._queue is None else np.full(len(batch), math.nan)
            self.history.monitor.observe(batch, known, weights, self.out, start, stop)
        if self._guard is not None:
            self._shown += int(np.count_nonzero(weights[start:stop] >= 0))

    def predictions(self, by_label: bool) -> Floats:
        return served(self.model, self.out, by_label)

    def expect(self, times: Any, keys: Any, labels: Any) -> None:
        assert self._queue is not None
        self._queue.expect(times, keys, labels)

    def finish(self, now: float) -> None:
        """The log has ended, and the labels up to `now` are in."""
        if self._queue is not None:
            self._queue.advance(now)
        if self._guard is not None:
            place = self.history.facts["clock"] if self._guard.by_time else self._shown
            self._guard.finish(self.model, place, self._shown)

    def _run(self, start: int, stop: int) -> None:
        batch, labels, weights, times = self.rows
        if self._queue is not None and times is not None:
            self._queue.run(batch, labels, weights, *times[:2], self.out, start, stop)
        else:
            with self.history.watching(self.model):
                self.model._run(batch, labels, weights, self.out, start, stop)

    def _window_end(self, start: int, stop: int) -> int:
        """The first row before which the guard must act, or `stop`."""
        if self._guard is None:
            return stop
        if self._guard.by_time and self.rows.times is not None:
            places = self.rows.times.clock[start:stop]
        else:
            places = np.cumsum(self.rows.weights[start:stop] >= 0, dtype=float) + (self._shown - 1)
        due = self._guard.turn(self.model, float(places[0]), self._shown)
        return start + max(int(np.searchsorted(places, due)), 1)
