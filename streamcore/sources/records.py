"""Sources whose rows are dicts: iterables, JSON Lines and ARFF."""

import re
from codecs import BOM_UTF8
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any

from _streamcore.core.batch import BadRow, Batch
from _streamcore.reading.records import flat_record
from streamcore.errors import InputError
from streamcore.schema.columns import Names
from streamcore.schema.plan import Plan
from streamcore.schema.sample import Sample, as_text, long_head_rows
from streamcore.sources.base import LABEL, Extent, Parser, Source
from streamcore.sources.stream import MAX_LINE_BYTES, ByteStream
from streamcore.sources.text import GLANCE_BYTES, RowTooLong, StreamSource

BATCH_ROWS = 1024
FEW_KEYS = 1000

#: A row's number, its dict (or why it has none), and its label if that comes apart.
Record = tuple[int, Any, Any]


class RecordSource(Source):
    # Python does the work here, and a user's iterable may belong to its thread.
    threaded, has_open_columns = False, True
    label_apart = False
    _keys: list[Any] | None = None
    declared_categories: frozenset[str] = frozenset()

    def _start(self, records: Iterator[Record]) -> None:
        self.first_line = 0  # Records carry their own numbers.
        self._records, self._held = records, deque[Record]()

    def _head(self, rows: int) -> list[Record]:
        self._held += islice(self._records, max(rows - len(self._held), 0))
        return list(islice(self._held, rows))

    def take(self) -> list[Record]:
        held = [self._held.popleft() for _ in range(min(len(self._held), BATCH_ROWS))]
        return held or list(islice(self._records, BATCH_ROWS))

    def sample(self, rows: int) -> Sample:
        head = [self._flat(x, y) for _, x, y in self._head(rows)]
        if head and not any(head) and isinstance(error := self._held[0][1], BadRow):
            raise InputError(f"{self.place(self._held[0][0])}: {error}")
        if self._keys is None:
            self._keys = self._choose_keys(head)
        cells: dict[str, Any] = {}
        for key in self._keys:
            column = [as_text(record[key]) if key in record else "" for record in head]
            name = str(key).strip()
            cells[name] = list(map(max, cells[name], column)) if name in cells else column
        return Sample(len(head), cells, self.declared_categories)

    def _flat(self, x: Any, y: Any) -> dict[Any, Any]:
        with suppress(BadRow):
            if isinstance(x, dict):
                return flat_record(x) | {self.own_label: y} if self.label_apart else flat_record(x)
        return {}

    def _choose_keys(self, head: list[dict[Any, Any]]) -> list[Any]:
        """The keys that become columns. Any others are read by their content, as they come."""
        counts = Counter(chain.from_iterable(head))
        if len(counts) > FEW_KEYS:  # A vocabulary, of which each row has a few.
            return [key for key, count in counts.items() if count > len(head) / 10]
        # As in a table, a column that starts out blank is a column.
        ahead = self._head(long_head_rows(len(counts))) if self.has_open_columns else []
        keys = dict.fromkeys(chain(counts, *(self._flat(x, y) for _, x, y in ahead[len(head) :])))
        return list(keys if len(keys) <= FEW_KEYS else counts)

    @cached_property
    def _first_names(self) -> Names:
        return Names({key for _, x, y in self._head(BATCH_ROWS) for key in self._flat(x, y)})

    def parsers(self, plan: Plan) -> Callable[[], Parser]:
        names = self._first_names
        if names.names:
            # Any other key may be absent for a while; one of these must be there.
            label, features = plan.label(), plan.schema.features if plan.schema else []
            if label is not None and names.place(label.name) is None:
                raise InputError(f"{self.name} has no key {label.name!r} in its first rows")
            if features and all(names.place(column.name) is None for column in features):
                plan.notify(f"{self.name} starts with none of the model's columns")
        return lambda: _RecordParser(self, plan)


class _RecordParser:
    def __init__(self, source: RecordSource, plan: Plan) -> None:
        self._source, self._reader = source, plan.record_reader(source.label_apart)

    def fetch(self) -> bool:
        self._records = self._source.take()
        return bool(self._records)

    def parse(self, batch: Batch) -> None:
        self._reader.read(self._records, batch)


class IterableSource(RecordSource):
    """Items are (dict, label) pairs, or dicts that hold their own label."""

    unit = "row"

    def __init__(self, items: Iterable[Any], label: str | int | None, name: str) -> None:
        self.name = name
        self._start(self._numbered(items))
        self._head(1)
        if self.label_apart:
            self.own_label = LABEL if label is None else str(label)

    def _numbered(self, items: Iterable[Any]) -> Iterator[Record]:
        for row, item in enumerate(items):
            paired = isinstance(item, tuple | list) and len(item) == 2
            self.label_apart |= paired and row == 0
            x, y = item if paired else (item, None)
            if isinstance(x, Mapping) and paired == self.label_apart:
                yield row, dict(x), y  # A copy, because an iterable may reuse its dict.
            else:
                wanted = "a (dict, label) pair" if self.label_apart else "a dict"
                yield row, BadRow(f"expected {wanted}, but got {item!r:.60}"), None


class LineSource(RecordSource, StreamSource):
    def _lines(self) -> Iterator[tuple[int, bytes]]:
        """The lines that are not blank, with their numbers."""
        room, rest, number = memoryview(bytearray(1 << 18)), bytearray(), 0
        while True:
            size = self.stream.read_into(room)
            *lines, last = bytes(room[:size]).split(self.newline.encode())
            if lines or not size:
                lines[:1], rest = [bytes(rest) + b"".join(lines[:1])], bytearray()
            rest += last
            for line in lines:
                number += 1
                if line.strip():
                    yield number, line
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(f"{self.place(self.first_line + number + 1)}: {RowTooLong()}")
            if not size:
                self._lines_read = number - (not lines[0])
                return


def _bad_line(cause: str, line: bytes) -> BadRow:
    error = BadRow(cause)
    error.text = line.decode(errors="replace").rstrip()
    return error


class JsonLinesSource(LineSource):
    def __init__(self, stream: ByteStream) -> None:
        super().__init__(stream)
        self._start(self._objects())

    def extent(self) -> Extent | None:
        # Sampling may have read on, but there is no header to pass over.
        if self.stream.position is None or self.stream.size is None:
            return None
        head = self.stream.read_at(0, GLANCE_BYTES)
        return Extent(3 * head.startswith(BOM_UTF8), self.stream.size, self._per_row(head))

    def narrow(self, start: int, stop: int, first_line: int | None) -> None:
        self._first_names  # noqa: B018  (They are the file's, not the part's.)
        self._start(self._objects())
        super().narrow(start, stop, first_line)

    def covered(self, lines: int) -> tuple[int, int, int]:
        return super().covered(self._lines_read)

    def locate(self, line: int) -> tuple[int, int]:
        return super().locate(line)[0], line - 1

    def _objects(self) -> Iterator[Record]:
        from jiter import from_json

        for number, line in self._lines():
            try:
                x = from_json(line, cache_mode="keys")
            except ValueError as error:
                x = _bad_line(f"not a JSON object: {str(error).replace('line 1 ', '')}", line)
            if not isinstance(x, dict | BadRow):
                x = _bad_line(f"expected one JSON object per line, not a {type(x).__name__}", line)
            yield number, x, None


_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text[:1] in ("'", '"') else text


class ArffSource(LineSource):
    """Weka's format, dense or sparse. The last attribute is the label."""

    has_open_columns = False

    def __init__(self, stream: ByteStream) -> None:
        super().__init__(stream)
        lines = (
            (n, line.strip()) for n, line in self._lines() if not line.lstrip().startswith(b"%")
        )
        # What a sparse row leaves out: 0, or a nominal attribute's first value.
        self._defaults: dict[str, str] = {}
        for number, line in lines:
            if line.lower().startswith(b"@data"):
                break
            if not line.lower().startswith(b"@relation"):
                self._declare(number, line.decode(errors="replace"))
        if not self._defaults:
            raise InputError(f"{self.name} declares no @attribute")
        self.own_label = list(self._defaults)[-1]
        self._start((number, self._row(line), None) for number, line in lines)

    def extent(self) -> None:
        return None

    def _declare(self, number: int, line: str) -> None:
        match = re.fullmatch(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", line)
        if match is None or match[2].lower().startswith("relational"):
            raise InputError(f"{self.place(number)}: expected @attribute NAME TYPE, or @data")
        name, nominal = _unquoted(match[1]), match[2].startswith("{")
        if name in self._defaults:
            raise InputError(f"{self.place(number)}: two attributes are named {name!r}")
        self._defaults[name] = _unquoted(self._cells(match[2].strip("{}"))[0]) if nominal else "0"
        if nominal:
            self.declared_categories |= {name}

    @staticmethod
    def _cells(text: str) -> list[str]:
        if "'" not in text and '"' not in text:
            return [cell.strip() for cell in text.split(",")]
        return [cell.strip() for cell in re.findall(rf"((?:{_QUOTED}|[^,])*+),", text + ",")]

    def _row(self, line: bytes) -> dict[str, str | None] | BadRow:
        names = list(self._defaults)
        try:
            text = line.decode()
            if text.startswith("{") and text.endswith("}"):
                pairs = [cell.split(None, 1) for cell in self._cells(text[1:-1]) if cell]
                row = self._defaults | {names[int(index)]: value for index, value in pairs}
            elif len(cells := self._cells(text)) == len(names):
                row = dict(zip(names, cells, strict=True))
            else:
                return _bad_line(f"the row has {len(cells)} cells instead of {len(names)}", line)
        except UnicodeError:
            return _bad_line("the row is not UTF-8; name the file's encoding with --encoding", line)
        except (ValueError, IndexError):
            return _bad_line("expected {index value, ...} with indices of attributes", line)
        return {name: None if cell == "?" else _unquoted(cell) for name, cell in row.items()}
