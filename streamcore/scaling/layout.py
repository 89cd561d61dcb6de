"""How a round's rows are dealt out: the next stretch of the log, cut into one block per shard.

So what has been learned after any round is the start of each file, as in a local run. Nothing
here depends on the workers.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from streamcore.evaluation.ledger import HEAD_ROWS
from streamcore.sources.base import Source
from streamcore.sources.files import Inputs
from streamcore.sources.remote import is_remote

#: A compressed row is taken to need this many bytes at least, to tell small files from large.
LEAST_ROW_BYTES = 8


class Piece(NamedTuple):
    """Some rows of one file: between two positions, or in a stream, between two counts of rows."""

    file: int
    name: str
    path: str
    start: int
    stop: int
    #: None until the pieces before this one are read.
    first_line: int | None
    #: Where the file ends; None for a stream.
    end: int | None
    #: The latest time that is known to come before.
    clock: float


Block = list[Piece]


@dataclass
class Cursor:
    """How far a file has been read. A stream, such as a compressed file, has no known `end`."""

    file: int
    name: str
    position: int
    line: int
    end: int | None
    per_row: float
    unit: str
    most_rows: float = math.inf
    done: bool = False
    #: The latest time read so far in this file and those before it.
    clock: float = -math.inf
    earliest: float = math.inf

    @classmethod
    def at_start(cls, file: int, source: Source) -> "Cursor":
        path = check_rereadable(source)
        if (extent := source.extent()) is None:
            size = math.inf if is_remote(path) else Path(path).stat().st_size
            return cls(file, path, 0, 0, None, 1, source.unit, size / LEAST_ROW_BYTES)
        start, end, per_row = extent
        line = source.first_line
        return cls(file, path, start, line, end, per_row, source.unit, done=start >= end)

    def piece(self, start: int, stop: int) -> Piece:
        path = path_for_workers(self.name)
        line = self.line if start == self.position else None
        return Piece(self.file, self.name, path, start, stop, line, self.end, self.clock)


def check_files(inputs: Inputs) -> None:
    if not inputs.paths:
        raise ValueError(
            "workers read their own rows, so they need files, not data that is in this process; "
            "write it to Parquet first"
        )


def check_rereadable(source: Source) -> str:
    if source.path is None:
        raise ValueError(
            f"workers read their own rows, but {source.name} can only be read once; save it first"
        )
    return source.path


def path_for_workers(path: str) -> str:
    """They may have another working directory."""
    return path if is_remote(path) else str(Path(path).absolute())


def next_blocks(cursors: list[Cursor], shards: int, rows: int) -> list[Block]:
    """Up to `shards` blocks of about so many rows; shorter and even ones if the log ends."""
    left = 0.0
    for cursor in _unfinished(cursors):
        if (left := left + _rows_left(cursor)) >= shards * rows:
            break
    wanted = min(rows, math.ceil(left / shards) + 1) if left < shards * rows else rows
    blocks, room = [Block()], float(wanted)
    for cursor in _unfinished(cursors):
        start = cursor.position
        while cursor.end is None or start < cursor.end:
            # The ledger knows a file by its first rows, which one piece must hold.
            least = 2 * HEAD_ROWS if start == cursor.position and cursor.line <= HEAD_ROWS else 1
            if cursor.end is None:
                if _rows_left(cursor) > room and blocks[-1]:
                    room = 0
                stop, used = start + max(rows, 2 * HEAD_ROWS * (start == 0)), _rows_left(cursor)
            else:
                stop = start + math.ceil(max(room if room > 0 else wanted, least) * cursor.per_row)
                stop = min(stop, cursor.end)
                used = (stop - start) / cursor.per_row
            if room <= 0:
                if len(blocks) == shards:
                    return blocks
                blocks.append([])
                room = wanted
            blocks[-1].append(cursor.piece(start, stop))
            start, room = stop, room - used
            if cursor.end is None:  # Only one shard at a time can read a stream.
                break
    return blocks if blocks[0] else []


def _unfinished(cursors: list[Cursor]) -> Iterator[Cursor]:
    return (cursor for cursor in cursors if not cursor.done)


def _rows_left(cursor: Cursor) -> float:
    if cursor.end is None:
        return math.inf if cursor.position else cursor.most_rows
    return (cursor.end - cursor.position) / cursor.per_row
