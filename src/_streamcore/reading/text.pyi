from _streamcore.core.batch import Batch
from _streamcore.reading.encoder import Encoder
from _streamcore.reading.reader import Reader

CHUNK_MARGIN: int

class TextReader(Reader):
    def __init__(self, encoder: Encoder, newline: str = "\n") -> None: ...
    def whole_rows(self, chunk: bytearray, size: int) -> int: ...
    def read(self, chunk: bytearray, size: int, batch: Batch) -> None: ...
