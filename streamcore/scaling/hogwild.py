"""Threads that update one table without locks (Niu, Recht, Ré and Wright 2011)."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from _streamcore.core.batch import BadRow
from _streamcore.core.threads import core_count
from streamcore.evaluation.options import Options
from streamcore.evaluation.threads import side_by_side
from streamcore.evaluation.trainer import Rows, Trainer
from streamcore.models.base import Model
from streamcore.scaling.merging import Table, refusal
from streamcore.storage.state import adopt_state, live_state

#: A young model changes with every row, so one thread learns at least this many first.
WARM_UP_ROWS = 2000
#: Threads take this many rows at a time, which bounds how far apart in the log they are.
PIECE_ROWS = 256


def check_hogwild(model: Model) -> None:
    if model.history.queue is not None:
        raise ValueError("--hogwild cannot go with late labels, which need one clock and one model")
    if model.history.guard is not None:
        raise ValueError("--hogwild cannot go with --guard, which judges one sequence of rows")
    if refusal(model) is not None:
        raise ValueError(
            "--hogwild needs a linear model whose state is its table: logistic or linear, or any "
            "loss with a gradient optimizer, without average, batch_size, or l2 other than ftrl's"
        )


class HogwildTrainer(Trainer):
    """Each further thread has a twin of the model, which shares its table and nothing else."""

    def __init__(self, model: Model, options: Options, notify: Callable[[str], None]) -> None:
        check_hogwild(model)
        super().__init__(model)
        self._twins = [model.clone() for _ in range((options.threads or core_count()) - 1)]
        self._pool, self._counts = ThreadPoolExecutor(len(self._twins) or 1), list[Any]()
        if self._twins:
            notify("with --hogwild this run is not reproducible: another gives a different model")

    def begin(self, rows: Rows) -> None:
        names = rows.batch.field_names
        for twin in self._twins if names else ():
            twin._meet_fields(rows.batch)
            rows.batch.field_names = names
        super().begin(rows)
        # Threads may be past a row that one of them refuses. A negative weight marks a done row.
        self._weights, self._refusals = rows.weights.copy(), dict[int, BadRow]()

    def _share(self) -> None:
        state, table = live_state(self.model), Table(self.model).cells
        for twin in self._twins:
            own = {path: a if a is table else a.copy() for path, a in state.arrays.items()}
            adopt_state(twin, state._replace(arrays=own))
        self._counts = [Table(each).counts for each in (self.model, *self._twins)]

    def _run(self, start: int, stop: int) -> None:
        if self.history.facts["rows"] < WARM_UP_ROWS:
            return super()._run(start, stop)
        if not self._counts:
            self._share()
        before = self._counts[0].copy()
        pieces = iter([(at, min(at + PIECE_ROWS, stop)) for at in range(start, stop, PIECE_ROWS)])
        models = self.model, *self._twins
        side_by_side(self._pool, [partial(self._take_turns, model, pieces) for model in models])
        total = self._counts[0] + sum(counts - before for counts in self._counts[1:])
        for counts in self._counts:
            counts[:] = total
        if self._refusals:
            raise self._refusals.pop(min(self._refusals))

    def _take_turns(self, model: Model, pieces: Iterator[tuple[int, int]]) -> None:
        batch, labels, _, _ = self.rows
        for first, stop in pieces:
            start = first
            while start < stop:
                try:
                    model._run(batch, labels, self._weights, self.out, start, stop)
                    break
                except BadRow as error:
                    self._refusals[error.row], start = error, error.row + 1
            self._weights[first:stop] = -1
            if self._refusals:
                return
