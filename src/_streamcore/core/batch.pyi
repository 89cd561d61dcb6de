from typing import Any

import numpy as np
from numpy.typing import NDArray

ROW_INFO: np.dtype[np.void]
ENTRY_TYPES: dict[str, type]

class BadRow(ValueError):
    cause: str
    column: str | None
    text: str
    row: int
    skippable: bool
    def __init__(self, cause: str, column: str | None = None, skippable: bool = True) -> None: ...

class Batch:
    expanded: int
    source: Any
    first_line: int
    lines: int
    rejections: dict[int, BadRow]
    field_names: dict[str, int]
    @staticmethod
    def over(
        values: NDArray[Any],
        keys: NDArray[Any] | None = None,
        starts: NDArray[Any] | None = None,
        fields: NDArray[np.uint32] | None = None,
        info: NDArray[np.void] | None = None,
        segments: NDArray[np.uint64] | None = None,
    ) -> Batch: ...
    def clear(self) -> None: ...
    def __len__(self) -> int: ...
    @property
    def info(self) -> NDArray[Any]: ...
    def segment_keys(self, count: int) -> NDArray[np.uint64]: ...
    def entries(self) -> tuple[NDArray[Any], ...]: ...
    def take(self, rows: NDArray[np.int64], into: Batch) -> None: ...
    def digest(self, start: int, stop: int, first_row: int, every: int) -> int: ...
