from collections.abc import Sequence

from _streamcore.reading.encoder import Encoder
from _streamcore.reading.text import TextReader

class DelimitedReader(TextReader):
    def __init__(
        self,
        encoder: Encoder,
        separator: str,
        width: int,
        places: Sequence[int] = (),
        newline: str = "\n",
        keeps_empty_rows: bool = False,
    ) -> None: ...
    def split(
        self, chunk: bytearray, size: int, most_rows: int
    ) -> list[tuple[int, int, list[str]]]: ...
