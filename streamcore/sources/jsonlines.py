"""JSON Lines: one object on each line, whose keys are the columns."""

from collections.abc import Callable
from typing import Any

from jiter import from_json

from _streamcore.core.batch import BadRow
from _streamcore.reading.jsonlines import JsonReader
from streamcore.schema.plan import Plan
from streamcore.sources.base import Parser
from streamcore.sources.records import KeyedSource, Record
from streamcore.sources.stream import ByteStream
from streamcore.sources.text import ChunkParser, StreamSource


def object_of(line: bytes) -> dict[str, Any] | BadRow | None:
    if not line.strip():
        return None
    if line.lstrip().startswith(b"["):
        return BadRow("expected one JSON object per line, not a list")
    try:
        x = from_json(line, cache_mode="keys")
    except ValueError as error:
        return BadRow(f"not a JSON object: {str(error).replace('line 1 ', '')}")
    if not isinstance(x, dict):
        return BadRow(f"expected one JSON object per line, not a {type(x).__name__}")
    return x


class JsonLinesSource(KeyedSource, StreamSource):
    def __init__(self, stream: ByteStream) -> None:
        super().__init__(stream)
        self._held: list[Record] = []

    def _head(self, rows: int) -> list[Record]:
        if rows > len(self._held):
            lines = self.filled_lines(rows)[len(self._held) :]
            self._held += [(number, object_of(line), None) for number, line in lines]
        return self._held[:rows]

    def narrow(self, start: int, stop: int, first_line: int | None) -> None:
        self._first_names  # noqa: B018  (They are the file's, not the part's.)
        super().narrow(start, stop, first_line)

    def parsers(self, plan: Plan) -> Callable[[], Parser]:
        self._check_keys(plan)
        return lambda: ChunkParser(
            self, JsonReader(plan.record_reader(), self.newline, from_json, object_of)
        )
