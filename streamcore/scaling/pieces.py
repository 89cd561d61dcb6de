"""Reading pieces of files on a worker."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import BadRow, Batch
from streamcore.errors import InputError
from streamcore.evaluation.ledger import Entry
from streamcore.evaluation.options import Options
from streamcore.evaluation.outputs import Rejects
from streamcore.scaling.layout import Piece
from streamcore.sources.base import ReadOptions, Source
from streamcore.sources.files import open_file
from streamcore.sources.pipeline import row_error

Batches = Generator[Batch, None, None]
Read = Callable[[Source], Batches]


@dataclass
class Report:
    """What became of one piece. `start` and `stop` are where its rows truly lay."""

    start: int
    stop: int
    lines: int = 0
    ends_file: bool = False
    #: As the ledger of a source of its own has it.
    entry: Entry | None = None
    rows: int = 0
    #: The range of its times.
    earliest: float = math.inf
    clock: float = -math.inf
    predictions: list[NDArray[np.float64]] = field(default_factory=list)
    #: Each with its line, counted from the piece's `first_line` or else from 0.
    skipped: list[tuple[int, BadRow]] = field(default_factory=list)


class HeldRejects(Rejects):
    """Keeps skipped rows for the client, which alone knows how many lines come before them."""

    def __init__(self, options: Options, report: Report) -> None:
        super().__init__(options._replace(rejects=None), ExitStack(), print)
        self._report = report

    def refuse(self, batch: Batch, row: int, error: BadRow) -> None:
        if self.stops(error):
            raise row_error(batch, row, error)
        self._report.skipped.append((batch.first_line + int(batch.info["line"][row]), error))


class _Stream:
    """A file that can only be read from its start. It stays open from round to round."""

    def __init__(self, source: Source, read: Read) -> None:
        self.source, self.position, self.ended = source, 0, False
        self._batches, self._batch, self._used = read(source), Batch(), 0
        self._field_names: dict[str, int] = {}

    def rows(self, start: int, stop: int) -> Batches:
        while self.position < stop:
            if self._used == len(self._batch):
                if (batch := next(self._batches, None)) is None:
                    self.ended = True
                    return
                self._batch, self._used = batch, 0
                self._field_names |= batch.field_names
            goal = start if self.position < start else stop
            first, size = self._used, min(len(self._batch) - self._used, goal - self.position)
            self._used, self.position = first + size, self.position + size
            if self.position > start and size:
                part = self._batch if size == len(self._batch) else _part(self._batch, first, size)
                part.field_names, self._field_names = self._field_names, {}
                yield part

    def close(self) -> None:
        self._batches.close()
        self.source.close()


def _part(batch: Batch, first: int, size: int) -> Batch:
    batch.take(np.arange(first, first + size), part := Batch())
    part.source, part.first_line = batch.source, batch.first_line
    faults = batch.rejections.items()
    part.rejections = {row - first: error for row, error in faults if 0 <= row - first < size}
    return part


def open_for_client(path: str, name: str, options: ReadOptions) -> Source:
    """The file, under the name by which the client knows it."""
    try:
        source = open_file(path, options)
    except FileNotFoundError:
        raise InputError(
            f"a worker cannot find {path}; every worker needs the logs at the same paths"
        ) from None
    source.name = name
    return source


class PieceReader:
    def __init__(self, options: ReadOptions, read: Read) -> None:
        self._options, self._read, self._streams = options, read, dict[int, _Stream]()

    def _open(self, piece: Piece) -> Source:
        return open_for_client(piece.path, piece.name, self._options)

    def batches(self, piece: Piece, report: Report) -> Batches:
        """The piece's rows. Once they are through, the report says where they truly lay."""
        if piece.end is None:
            yield from self._streamed(piece, report)
            return
        with closing(self._open(piece)) as source:
            if (extent := source.extent()) is None or extent.stop < piece.end:
                raise InputError(f"{piece.name} has shrunk, or a worker sees another file there")
            source.narrow(piece.start, piece.stop, piece.first_line)
            lines = 0
            with closing(self._read(source)) as batches:
                for batch in batches:
                    lines += batch.lines
                    yield batch
            report.start, report.stop, report.lines = source.covered(lines)
            report.ends_file = report.stop >= piece.end

    def _streamed(self, piece: Piece, report: Report) -> Iterator[Batch]:
        stream = self._streams.pop(piece.file, None)
        if stream is not None and stream.position > piece.start:
            stream.close()
            stream = None
        with ExitStack() as cleanup:
            stream = stream or _Stream(self._open(piece), self._read)
            cleanup.callback(stream.close)
            yield from stream.rows(piece.start, piece.stop)
            report.stop, report.ends_file = stream.position, stream.ended
            if not stream.ended:
                self._streams[piece.file] = stream
                cleanup.pop_all()

    def close(self) -> None:
        while self._streams:
            self._streams.popitem()[1].close()
