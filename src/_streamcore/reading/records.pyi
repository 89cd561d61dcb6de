from collections.abc import Callable, Collection
from typing import Any

from _streamcore.core.batch import Batch
from _streamcore.reading.encoder import Encoder
from _streamcore.reading.reader import Reader

def flat_record(x: dict[Any, Any]) -> dict[Any, Any]: ...

class RecordReader(Reader):
    def __init__(
        self,
        encoder: Encoder,
        place_of: Callable[[Any], int | None] | None = None,
        has_others: bool = False,
        label_column: int = -1,
        announces: bool = False,
        flattens: bool = False,
        open_columns: Collection[int] = (),
    ) -> None: ...
    def read(self, records: list[tuple[int, Any, Any]], batch: Batch) -> None: ...
    def join_key(self, value: Any) -> int: ...
