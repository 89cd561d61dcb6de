from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Table = NDArray[np.float64]
_Changes = tuple[NDArray[np.uint32], _Table]

def take_changes(table: _Table, ancestor: _Table, undo: bool = False) -> _Changes: ...
def put_changes(table: _Table, slots: NDArray[np.uint32], cells: _Table) -> None: ...

class Merger:
    def __init__(self, width: int) -> None: ...
    def merge(self, table: _Table, changes: list[_Changes]) -> _Changes: ...

class AdaGradMerger(Merger):
    def __init__(self, rate: float, beta: float, coupling: float, l2: float = 0) -> None: ...

class FTRLMerger(AdaGradMerger): ...

class FilterMerger(Merger):
    def __init__(
        self, priors: Sequence[float], forgetting: Sequence[float], coupling: float
    ) -> None: ...
