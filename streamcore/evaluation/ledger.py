"""Which rows a model has already read, so that a resumed run learns none twice.

An input is known by its content, not its name: it may have been renamed, recompressed or appended
to, and a new day's file may have the old name.

A shard does not know how many rows lie before its part of a file. So the checksum counts rows
afresh from each of an entry's "cuts", the rows at which such parts begin.
"""

import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from _streamcore.core.batch import Batch
from streamcore.errors import InputError
from streamcore.sources.base import Source
from streamcore.sources.remote import file_name
from streamcore.sources.stream import open_bytes

HEAD_ROWS = 100
# Past the head, one row in this many is checked: enough to tell logs apart, at no cost.
CHECKED_EVERY = 64
STAMP_BYTES = 1 << 16

Entry = dict[str, Any]


def _stamp(path: str | None) -> str | None:
    """Recognises an unchanged file without parsing it."""
    if path is None:
        return None
    (file, size), checksum = open_bytes(path), 0
    with file:
        if size is None or not file.seekable():
            return None
        for start in 0, size // 2, max(size - STAMP_BYTES, 0):
            file.seek(start)
            checksum = zlib.crc32(file.read(STAMP_BYTES), checksum)
    return f"{size}:{checksum:08x}"


def _add(total: int, more: int) -> int:
    return (total + more) % 2**64


def _digest(entry: Entry, batch: Batch, start: int, stop: int, first_row: int) -> int:
    """Of the batch's rows [start, stop), where row 0 is the source's `first_row`."""
    cuts, total = entry.get("cuts", ()), 0
    while start < stop:
        after = bisect_right(cuts, first_row + start)
        end = min(stop, cuts[after] - first_row) if after < len(cuts) else stop
        counted = first_row - (cuts[after - 1] if after else 0)
        total, start = _add(total, batch.digest(start, end, counted, CHECKED_EVERY)), end
    return total


class Reading:
    """One source under way. `entry` is its line in the ledger, and grows with `consume`."""

    def __init__(self, entry: Entry, stamp: str | None) -> None:
        self.entry, self._stamp = entry, stamp

    def consume(self, batch: Batch, start: int, stop: int) -> None:
        entry, first_row = self.entry, self.entry["rows"] - start
        if entry["rows"] < HEAD_ROWS and "cuts" not in entry:
            head_stop = min(stop, HEAD_ROWS - first_row)
            entry["head"] = _add(entry["head"], batch.digest(start, head_stop, first_row, 1))
        entry["digest"] = _add(entry["digest"], _digest(entry, batch, start, stop, first_row))
        entry["rows"], entry["whole"], entry["stamp"] = first_row + stop, False, None

    def append(self, part: Entry) -> None:
        """Take in the next rows, which were read elsewhere as a source of their own."""
        entry = self.entry
        if not part["rows"]:
            return
        if entry["rows"]:
            entry.setdefault("cuts", []).append(entry["rows"])
        else:
            entry["head"] = part["head"]
        entry["digest"] = _add(entry["digest"], part["digest"])
        entry["rows"], entry["whole"], entry["stamp"] = entry["rows"] + part["rows"], False, None

    def finish(self) -> None:
        self.entry["whole"], self.entry["stamp"] = True, self._stamp


class Ledger:
    def __init__(self, entries: list[Entry], notify: Callable[[str], None]) -> None:
        self.entries, self._notify = entries, notify
        # Only earlier runs count, each entry once: a file that one run names twice is read twice.
        self._unclaimed = [entry for entry in entries if entry["rows"]]
        entries[:] = self._unclaimed

    def unread(
        self, source: Source, batches: Iterator[Batch]
    ) -> tuple[Reading, Iterator[tuple[Batch, int]]]:
        """The source's batches that have new rows, each with the first of those."""
        stamp = _stamp(source.path)
        name = source.name if source.path is None else file_name(source.path)
        if entry := self._claim(lambda entry: stamp is not None and entry["stamp"] == stamp):
            self._notify(f"{source.name} has been learned already; skipped")
            return Reading(entry, stamp), iter(())
        if self._unclaimed:
            head = _first_rows(batches)
            batches = chain(head, batches)
            entry = self._claim(lambda entry: _starts_alike(entry, head, name, source))
        if entry is None:
            entry = {"name": name, "rows": 0, "head": 0, "digest": 0, "whole": False, "stamp": None}
            self.entries.append(entry)
        elif entry["rows"]:
            self._notify(
                f"the first {entry['rows']:,} rows of {source.name} have been learned already"
            )
        return Reading(entry, stamp), _after(dict(entry), batches, source)

    def _claim(self, fits: Callable[[Entry], bool]) -> Entry | None:
        for place, entry in enumerate(self._unclaimed):
            if fits(entry):
                return self._unclaimed.pop(place)
        return None


def _first_rows(batches: Iterator[Batch]) -> list[Batch]:
    """Batches with at least the head's rows. All but the last are copied, as they are reused."""
    head, rows = list[Batch](), 0
    for batch in batches:
        rows += len(batch)
        if rows >= HEAD_ROWS:
            return [*head, batch]
        head.append(copy := Batch())
        batch.take(np.arange(len(batch)), copy)
        copy.source, copy.first_line = batch.source, batch.first_line
        copy.rejections, copy.field_names = batch.rejections, batch.field_names
    return head


def _starts_alike(entry: Entry, head: list[Batch], name: str, source: Source) -> bool:
    # A few rows can be alike by chance, so then the name must agree too; and a few rows without
    # a file behind them are new, unless their run was cut short.
    known = min(entry["rows"], HEAD_ROWS, *entry.get("cuts", ())[:1])
    if known < HEAD_ROWS and (entry["name"] != name or (entry["whole"] and not source.path)):
        return False
    digest = first_row = 0
    for batch in head:
        stop = known - first_row
        digest, first_row = (
            _add(digest, batch.digest(0, stop, first_row, 1)),
            first_row + len(batch),
        )
    return bool(digest == entry["head"])


def _after(entry: Entry, batches: Iterator[Batch], source: Source) -> Iterator[tuple[Batch, int]]:
    digest = first_row = 0
    field_names: dict[str, int] = {}
    for batch in batches:
        known = min(entry["rows"] - first_row, len(batch))
        if known > 0:
            digest = _add(digest, _digest(entry, batch, 0, known, first_row))
            if first_row + known == entry["rows"] and digest != entry["digest"]:
                raise InputError(
                    f"{source.name} starts like {entry['name']}, of which the model has learned "
                    f"{entry['rows']:,} rows, but differs within those; give only its new rows"
                )
            batch.field_names = field_names = field_names | batch.field_names
        elif field_names:
            batch.field_names, field_names = field_names | batch.field_names, {}
        first_row += len(batch)
        if known < len(batch):
            yield batch, max(known, 0)
