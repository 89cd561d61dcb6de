from typing import Any

from numpy.typing import DTypeLike, NDArray

def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike = ...) -> NDArray[Any]: ...

class Stateful:
    arrays: dict[str, NDArray[Any]]
    facts: dict[str, Any]
    children: dict[str, Stateful]
    def bind(self) -> None: ...
