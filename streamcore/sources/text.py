"""Text files, cut into chunks of whole rows that threads parse side by side."""

from collections.abc import Callable

from _streamcore.core.batch import Batch
from _streamcore.reading.encoder import Kind
from _streamcore.reading.sparse import LibsvmReader, VWReader
from _streamcore.reading.text import CHUNK_MARGIN, TextReader
from streamcore.errors import InputError
from streamcore.schema.plan import ColumnPlan, Plan
from streamcore.schema.sample import Sample
from streamcore.sources.base import LABEL, Parser, Source
from streamcore.sources.stream import MAX_LINE_BYTES, ByteStream

CHUNK_BYTES = 1 << 20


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

    def share_read(self) -> float | None:
        return self.stream.share_read

    def close(self) -> None:
        self.stream.close()


class ChunkParser:
    def __init__(self, source: StreamSource, reader: TextReader) -> None:
        self._stream, self._newline, self._reader = source.stream, ord(source.newline), reader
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
        lines = self.head_rows(rows).decode(errors="replace").split(self.newline)
        if self._reader is LibsvmReader:
            return [words for line in lines if (words := line.split("#")[0].split(None, 1))][:rows]
        return [line.split("|") for line in lines if line.strip()][:rows]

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
