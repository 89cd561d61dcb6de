"""--sort: encoded rows go to temporary files, and come back in the order of their times."""

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import ENTRY_TYPES, ROW_INFO, BadRow, Batch
from streamcore.sources.base import Source

BATCH_ROWS = 2048
LINE_BITS = 44  # The bits above hold the number of a row's source.
_TYPES: dict[str, Any] = {"ends": np.int64, **ENTRY_TYPES, "info": ROW_INFO}


class SortedRows(Source):
    """Rows with equal times keep their order. Memory is about 24 bytes a row, plus the page cache."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.name = "the sorted log"
        self._files = {name: cleanup.enter_context(tempfile.TemporaryFile()) for name in _TYPES}  # noqa: SIM115
        self._files["ends"].write(bytes(8))
        self._places: list[Callable[[int], str]] = []
        self._rejections: dict[int, BadRow] = {}
        self._field_names: dict[str, int] = {}
        self.rows = self._entries = self._given = 0
        #: The places in the input of the last batch's rows.
        self.input_rows: NDArray[np.int64] = np.zeros(0, np.int64)

    def add(self, batch: Batch, start: int) -> None:
        if batch.source.place not in self._places[-1:]:
            self._places.append(batch.source.place)
        starts, *entries = batch.entries()
        info = batch.info[start:].copy()
        info["line"] += batch.first_line + (len(self._places) - 1 << LINE_BITS)
        parts = [
            starts[start + 1 :] - starts[start] + self._entries,
            *(e[starts[start] :] for e in entries),
            info,
        ]
        for file, part in zip(self._files.values(), parts, strict=True):
            file.write(part.view(np.uint8).data)
        self._rejections |= {
            self.rows + r - start: e for r, e in batch.rejections.items() if r >= start
        }
        self._field_names |= batch.field_names
        self.rows, self._entries = (
            self.rows + len(info),
            self._entries + int(starts[-1] - starts[start]),
        )

    def batches(self) -> Iterator[Batch]:
        if not self.rows:
            return
        for file in self._files.values():
            file.write(bytes(ROW_INFO.itemsize))  # An empty file cannot be mapped.
            file.flush()
        lengths = {"ends": self.rows + 1, "info": self.rows}
        ends, keys, fields, values, info = (
            np.memmap(file, _TYPES[name], "r", shape=lengths.get(name, self._entries or 1))
            for name, file in self._files.items()
        )
        everything = Batch.over(values, keys, ends, fields, info)
        # Rejected rows have no time. They go first, so that they stop a run before it starts.
        order = np.argsort(np.fmax(info["time"], -math.inf), kind="stable")
        batch = Batch()
        for start in range(0, self.rows, BATCH_ROWS):
            self.input_rows, self._given = order[start : start + BATCH_ROWS], start
            everything.take(self.input_rows, batch)
            batch.source, batch.first_line = self, 0
            batch.field_names, self._field_names = self._field_names, {}
            rejected = np.flatnonzero(batch.info["weight"] < 0).tolist()
            batch.rejections = {
                row: self._rejections[int(self.input_rows[row])] for row in rejected
            }
            yield batch

    def place(self, line: int) -> str:
        return self._places[line >> LINE_BITS](line & (1 << LINE_BITS) - 1)

    def share_read(self) -> float | None:
        return self._given / self.rows
