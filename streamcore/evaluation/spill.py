"""Encoded rows in temporary files, to be read back in another order: for --sort and --passes."""

import math
import tempfile
from collections.abc import Callable, Generator
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import ENTRY_TYPES, ROW_INFO, BadRow, Batch
from streamcore.sources.base import Source

BATCH_ROWS = 2048
LINE_BITS = 44  # The bits above hold the number of a row's source.
_TYPES: dict[str, Any] = {"ends": np.int64, **ENTRY_TYPES, "info": ROW_INFO}
_TYPES["segments"] = np.uint64


class SpilledRows(Source):
    """The disk holds 16 bytes per feature. Memory holds only the order, and the page cache."""

    name = "the sorted log"

    def __init__(self, cleanup: ExitStack, segment_count: int) -> None:
        self._segment_count = segment_count
        self._files = {name: cleanup.enter_context(tempfile.TemporaryFile()) for name in _TYPES}  # noqa: SIM115
        self._files["ends"].write(bytes(8))
        self._places: list[Callable[[int], str]] = []
        self._rejections: dict[int, BadRow] = {}
        self._field_names: dict[str, int] = {}
        self.rows = self._entries = self._given = 0
        #: The places in the input of the last batch's rows.
        self.input_rows: NDArray[np.int64] = np.zeros(0, np.int64)

    def add(self, batch: Batch, start: int, **changed: NDArray[Any]) -> None:
        """Keep the rows from `start` on, with any fields of their info `changed`."""
        if batch.source.place not in self._places[-1:]:
            self._places.append(batch.source.place)
        info = batch.info[start:].copy()
        info["line"] += batch.first_line + (len(self._places) - 1 << LINE_BITS)
        for field, values in changed.items():
            info[field] = values[start:]
        starts, *entries = batch.entries()
        first = int(starts[start])
        parts = [starts[start + 1 :] - first + self._entries, *(e[first:] for e in entries), info]
        parts.append(batch.segment_keys(self._segment_count)[start:].reshape(-1))
        for file, part in zip(self._files.values(), parts, strict=True):
            file.write(part.view(np.uint8).data)
        for row, error in batch.rejections.items():
            if row >= start:
                self._rejections[self.rows + row - start] = error
        self._field_names |= batch.field_names
        self.rows, self._entries = self.rows + len(info), self._entries + int(starts[-1]) - first

    def batches(self, order: NDArray[np.int64] | None = None) -> Generator[Batch, None, None]:
        """The rows in this order, or else by time, with ties as they came."""
        if not self.rows:
            return
        for file in self._files.values():
            file.write(bytes(ROW_INFO.itemsize))  # An empty file cannot be mapped.
            file.flush()
        lengths = {"ends": self.rows + 1, "info": self.rows}
        lengths["segments"] = self.rows * self._segment_count + 1
        ends, keys, fields, values, info, segments = (
            np.memmap(file, _TYPES[name], "r", shape=lengths.get(name, self._entries or 1))
            for name, file in self._files.items()
        )
        by_row = segments[:-1].reshape(self.rows, self._segment_count)
        everything, batch = Batch.over(values, keys, ends, fields, info, by_row), Batch()
        if order is None:
            # Rejected rows have no time. They go first, so that they stop a run before it starts.
            order = np.argsort(np.fmax(info["time"], -math.inf), kind="stable")
        for start in range(0, self.rows, BATCH_ROWS):
            self.input_rows, self._given = order[start : start + BATCH_ROWS], start
            everything.take(self.input_rows, batch)
            batch.source, batch.first_line = self, 0
            batch.field_names, self._field_names = self._field_names, {}
            for row in np.flatnonzero(batch.info["weight"] < 0).tolist():
                if (error := self._rejections.get(int(self.input_rows[row]))) is not None:
                    batch.rejections[row] = error
            yield batch

    def place(self, line: int) -> str:
        return self._places[line >> LINE_BITS](line & (1 << LINE_BITS) - 1)

    def share_read(self) -> float | None:
        return self._given / self.rows
