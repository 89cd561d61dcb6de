"""Seconds per row through each interface, for us and for each peer that has it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import Any

import pandas as pd
from river import stream

import streamcore as sc
from bench.clicklog import STREAMCORE, process
from bench.harness import affordable_rows, best_seconds
from bench.matrix.inputs import Table, task_of
from bench.matrix.peers import PEERS, Peers
from streamcore import registry

INTERFACES = "dict", "array", "sparse", "frame", "file", "command line"
#: A call that takes longer than this is timed once, and any other three times.
LONG_SECONDS = 0.15
#: In the files of a model that takes over a microsecond a row.
FEWER_ROWS = 50_000


def timed(work: Callable[[], object]) -> float:
    first = best_seconds(work, 1)
    return first if first > LONG_SECONDS else min(first, best_seconds(work, 2))


@cache
def start_seconds(code: str) -> float:
    return process(sys.executable, "-c", code).seconds


class Row:
    """The cells of one model on one table. Each method yields (side, seconds per row)."""

    def __init__(self, name: str, table: Table) -> None:
        self.name, self.cls, self.table = name, registry.find("model", name), table
        self.task, self.peers = task_of(name, self.cls), PEERS.get(name, Peers())
        self.y = table.labels[self.task]
        self._is_slow = False
        self._measured: dict[object, float] = {}

    def times(self, interface: str) -> dict[str, float]:
        if interface == "dict":
            return dict(self._one_by_one())
        if interface in ("file", "command line"):
            return dict(self._replayed(interface == "command line")) if self.cls.supervised else {}
        return dict(self._in_batch(interface))

    def _feed(self, make: Any, rows: Any, predicts: bool, count: int) -> None:
        model = make()
        use = getattr(model, "predict_one", None) or model.transform_one
        use = getattr(model, "transform_one", use) if self.name != "k-means" else use
        for x, *y in islice(rows(), count):
            if predicts:
                use(x)
            model.learn_one(x, *y)

    def _per_row(self, make: Any, rows: Any, most: int, predicts: bool = True) -> float:
        """On as many rows as a tenth of a second allows."""
        feed = partial(self._feed, make, rows, predicts)
        count = affordable_rows(feed, most)
        return timed(partial(feed, count)) / count

    def _pairs(self, dicts: list[Any]) -> Callable[[], Any]:
        labels = [self.y.tolist()] * self.cls.supervised
        return lambda: zip(dicts, *labels, strict=False)

    def _one_by_one(self) -> Iterator[tuple[str, float]]:
        dicts = self.table.dicts
        yield "streamcore", self._per_row(self.cls, self._pairs(dicts), len(dicts))
        if self.peers.river:
            yield "river", self._per_row(self.peers.river, self._pairs(dicts), len(dicts))

    def _in_batch(self, interface: str) -> Iterator[tuple[str, float]]:
        """Learning alone. river gets ready dicts, or a frame where it has `learn_many`."""
        X, rows, y = getattr(self.table, interface), self.table.rows, self.y

        def learn(count: int) -> None:
            model = self.cls()
            model.learn_many(X if count == rows else X[:count], y[:count])
            if hasattr(model, "components"):  # Whatever was put off is done now.
                model.components([0])

        def fit(count: int) -> None:
            classes = {} if self.task == "number" else {"classes": sorted(set(y[:1000]))}
            self.peers.sklearn().partial_fit(
                X if count == rows else X[:count], y[:count], **classes
            )

        count = affordable_rows(learn, rows, 0.3)
        yield "streamcore", (seconds := timed(partial(learn, count)) / count)
        if interface == "array":
            self._is_slow = seconds > 1e-6
        if self.peers.sklearn:
            with suppress(TypeError, ValueError):  # Some refuse sparse rows.
                count = affordable_rows(fit, rows, 0.3)
                yield "scikit-learn", timed(partial(fit, count)) / count
        if self.peers.river:
            yield "river", self._river_learning(interface == "sparse")

    def _river_learning(self, is_sparse: bool) -> float:
        if is_sparse not in self._measured:
            dicts = self.table.sparse_dicts if is_sparse else self.table.dicts
            seconds = self._per_row(self.peers.river, self._pairs(dicts), len(dicts), False)
            # Its gradient learners take one step for a whole frame, which is another job.
            if self.name == "rls" and not is_sparse:
                data = self.table.frame, pd.Series(self.y)
                many = timed(lambda: self.peers.river().learn_many(*data)) / self.table.rows
                seconds = min(seconds, many)
            self._measured[is_sparse] = seconds
        return self._measured[is_sparse]

    def _replayed(self, whole_process: bool) -> Iterator[tuple[str, float]]:
        """Predict and learn each row of a file. river's time is its rate on the first rows, plus
        its import for a whole process."""
        rows = min(self.table.rows, FEWER_ROWS) if self._is_slow else self.table.rows
        path = self.table.file(self.task, "csv", rows)
        if whole_process:
            line = "replay", path, "--label", "y", "--model", self.name
            seconds = timed(partial(process, *STREAMCORE, *line, repeats=1))
        else:
            seconds = timed(partial(sc.replay, path, label="y", model=self.name))
        yield "streamcore", seconds / rows
        if self.peers.river:
            kinds = dict.fromkeys(self.table.frame, float) | {"y": type(self.y[0].item())}
            read = partial(stream.iter_csv, path, target="y", converters=kinds)
            if "file" not in self._measured:
                self._measured["file"] = self._per_row(self.peers.river, read, rows)
            module = type(self.peers.river()).__module__
            start = start_seconds(f"import river.stream, {module}") if whole_process else 0
            yield "river", self._measured["file"] + start / rows
        if self.peers.vw:
            yield "VW", self._vowpal_wabbit(rows, whole_process) / rows

    def _vowpal_wabbit(self, rows: int, whole_process: bool) -> float:
        from vowpalwabbit import Workspace

        path = self.table.file(self.task, "vw", rows)
        line = ["-d", str(path), "--quiet", *self.peers.vw.split()]
        if "--lrq" in line and rows > 5000:  # It is quadratic in a row's length.
            seconds = timed(lambda: Workspace(arg_list=[*line, "--examples", "1000"]).finish())
            start = start_seconds("import vowpalwabbit") * whole_process
            return seconds * rows / 1000 + start
        if whole_process:
            return timed(partial(process, sys.executable, "-m", "vowpalwabbit", *line, repeats=1))
        return timed(lambda: Workspace(arg_list=line).finish())
