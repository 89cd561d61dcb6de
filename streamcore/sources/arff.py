"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterator

from _streamcore.core.batch import BadRow
from streamcore.errors import InputError
from streamcore.sources.records import RecordSource
from streamcore.sources.stream import MAX_LINE_BYTES, ByteStream
from streamcore.sources.text import RowTooLong, StreamSource

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text[:1] in ("'", '"') else text


def _bad_line(cause: str, line: bytes) -> BadRow:
    error = BadRow(cause)
    error.text = line.decode(errors="replace").rstrip()
    return error


class ArffSource(RecordSource, StreamSource):
    """The last attribute is the label."""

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
                return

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
