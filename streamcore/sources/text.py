"""Text files, cut into chunks of whole rows that threads parse side by side."""

from collections.abc import Callable
from itertools import islice

from _streamcore.core.batch import Batch
from _streamcore.reading.encoder import Kind
from _streamcore.reading.sparse import LibsvmReader, VWReader
from _streamcore.reading.text import CHUNK_MARGIN, TextReader
from streamcore.errors import InputError
from streamcore.schema.plan import ColumnPlan, Plan
from streamcore.schema.sample import Sample
from streamcore.sources.base import LABEL, Extent, Parser, Source
from streamcore.sources.stream import MAX_LINE_BYTES, ByteStream

CHUNK_BYTES = 1 << 20
GLANCE_BYTES = 1 << 16


class RowTooLong(Exception):
    """Raised where the line's number is not known yet."""

    def __str__(self) -> str:
        return f"the row is longer than {MAX_LINE_BYTES >> 20} MiB; is a quote left open?"


def as_chunk(text: bytes) -> bytearray:
    return bytearray(CHUNK_MARGIN) + text + bytes(CHUNK_MARGIN)


class StreamSource(Source):
    def __init__(self, stream: ByteStream) -> None:
        self.stream, self.name, self.may_block = stream, stream.name, stream.size is None
        self.path = None if self.may_block or stream.name == "<stdin>" else stream.name
        start, _ = stream.head_lines(1)
        if start.startswith((b"\xff\xfe", b"\xfe\xff")) or start[:64].count(0) > 8:
            raise InputError(
                f"{self.name} is not UTF-8 text; if it is UTF-16, use --encoding utf-16"
            )
        self.newline = "\r" if b"\r" in start and b"\n" not in start else "\n"

    def head_rows(self, lines: int) -> bytes:
        """Whole lines from the start, ending in a line end."""
        text, complete = self.stream.head_lines(lines)
        newline = self.newline.encode()
        if not complete and newline not in text:
            raise InputError(f"{self.place(self.first_line)}: {RowTooLong()}")
        return text + newline if complete else text[: text.rfind(newline) + 1]

    def filled_lines(self, count: int, comment: bytes = b"") -> list[tuple[int, bytes]]:
        """The first lines that are not blank without their comments, with their numbers."""
        asked = count
        while True:
            lines = self.head_rows(asked).split(self.newline.encode())
            bare = (line.partition(comment)[0] for line in lines) if comment else lines
            filled = ((n, line) for n, line in enumerate(bare, self.first_line) if line.strip())
            if len(found := list(islice(filled, count))) == count or len(lines) <= asked + 1:
                return found
            asked = 2 * len(lines)

    def extent(self) -> Extent | None:
        if (start := self.stream.position) is None or self.stream.size is None:
            return None
        head = self.stream.read_at(start, GLANCE_BYTES)
        return Extent(start, self.stream.size, self._per_row(head))

    def _per_row(self, text: bytes) -> float:
        return max(len(text) / (self._count_rows(text) or 1), 1)

    def _count_rows(self, text: bytes) -> int:
        return text.count(self.newline.encode())

    def narrow(self, start: int, stop: int, first_line: int | None) -> None:
        self._part_start = self._row_start(start) if first_line is None else start
        self.first_line = first_line or 0
        self.stream.narrow(self._part_start, max(self._row_start(stop), self._part_start))

    def _row_start(self, position: int) -> int:
        """The first start of a line from `position` on, or the end of the file."""
        position -= 1
        while text := self.stream.read_at(position, GLANCE_BYTES):
            if (end := text.find(self.newline.encode())) >= 0:
                return position + end + 1
            position += len(text)
        return self.stream.size or 0

    def read_on(self, more: int) -> bool:
        """Move the end of a part on, because it lies within quotes. False if the file ends."""
        stop = self.stream.stop
        if stop is not None:
            self.stream.stop = self._row_start(stop + more)
        return stop != self.stream.stop

    def covered(self, lines: int) -> tuple[int, int, int]:
        assert self.stream.stop is not None
        return self._part_start, self.stream.stop, lines

    def locate(self, line: int) -> tuple[int, int]:
        position, newline, left = 0, self.newline.encode(), line - 1
        while (text := self.stream.read_at(position, CHUNK_BYTES)) and (
            found := text.count(newline)
        ) < left:
            position, left = position + len(text), left - found
        return position + len(text) - len(text.split(newline, left)[-1]), line

    def share_read(self) -> float | None:
        return self.stream.share_read

    def close(self) -> None:
        self.stream.close()


class ChunkParser:
    def __init__(self, source: StreamSource, reader: TextReader) -> None:
        self._stream, self._newline, self._reader = source.stream, ord(source.newline), reader
        self._read_on = source.read_on
        self._chunk, self._size = bytearray(CHUNK_BYTES + 2 * CHUNK_MARGIN), 0

    def fetch(self) -> bool:
        filled = 0
        while True:
            room = len(self._chunk) - 2 * CHUNK_MARGIN
            if filled == room:
                if filled >= MAX_LINE_BYTES:
                    raise RowTooLong
                self._chunk += bytes(room)
                continue
            with memoryview(self._chunk)[CHUNK_MARGIN:-CHUNK_MARGIN] as text:
                if not (read := self._stream.read_into(text[filled:])):
                    if filled and self._read_on(filled):
                        continue
                    text[filled] = self._newline  # The last line may lack its end.
                    self._size = filled + 1
                    return filled > 0
                filled += read
                self._size = self._reader.whole_rows(self._chunk, filled)
                if self._size:
                    self._stream.put_back(text[self._size : filled])
                    return True

    def parse(self, batch: Batch) -> None:
        self._reader.read(self._chunk, self._size, batch)


class SparseSource(StreamSource):
    """A Vowpal Wabbit or LIBSVM file."""

    lists_features, own_label = True, LABEL

    def __init__(self, stream: ByteStream, vw: bool) -> None:
        super().__init__(stream)
        self._reader = VWReader if vw else LibsvmReader

    def _head_words(self, rows: int) -> list[list[str]]:
        comment = b"#" if self._reader is LibsvmReader else b""
        lines = [line.decode(errors="replace") for _, line in self.filled_lines(rows, comment)]
        if self._reader is LibsvmReader:
            return [words for line in lines if (words := line.split(None, 1))]
        return [line.split("|") for line in lines]

    def sample(self, rows: int) -> Sample:
        labels = [parts[0] for parts in self._head_words(rows)]
        if self._reader is VWReader:
            # A word that touches the bar, or starts with a quote, is the tag.
            words = [(facts + "|").split() for facts in labels]
            labels = [first if more and first[0] != "'" else "" for first, *more in words]
        return Sample(len(labels), {LABEL: ["" if ":" in label else label for label in labels]})

    def field_names(self, rows: int) -> set[str]:
        """The namespaces in the first rows, or the positions; what a cross can name."""
        names = set()
        for _, *parts in self._head_words(rows):
            for part in parts:
                named = self._reader is VWReader and part[:1].strip()
                names |= {word.split(":")[0] for word in part.split()[: 1 if named else None]}
        return names

    def parsers(self, plan: Plan) -> Callable[[], Parser]:
        label = plan.label()
        if plan.schema is not None:
            raise InputError(f"{self.name} has no columns, but the model was trained on a table")
        if others := [fact.name for fact in plan.facts if fact is not label]:
            raise InputError(f"{self.name} has no columns, so it has no {others[0]!r}")
        if label is None:
            label = ColumnPlan(LABEL, Kind.CLASS_LABEL)
            plan = plan._replace(label_code=lambda text: float("nan"))
        columns = [label, ColumnPlan("weight", Kind.WEIGHT), ColumnPlan("initial", Kind.OFFSET)]
        return lambda: ChunkParser(
            self, self._reader(plan.encoder(columns), self.newline, plan.announces)
        )
