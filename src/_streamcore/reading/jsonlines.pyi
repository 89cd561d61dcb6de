from collections.abc import Callable
from typing import Any

from _streamcore.core.batch import BadRow
from _streamcore.reading.records import RecordReader
from _streamcore.reading.text import TextReader

class JsonReader(TextReader):
    def __init__(
        self,
        records: RecordReader,
        newline: str,
        parse: Callable[[bytes], Any],
        object_of: Callable[[bytes], dict[str, Any] | BadRow | None],
    ) -> None: ...
