from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _streamcore.convex.domains import DomainKernel

_Floats: TypeAlias = NDArray[np.float64]
_Function: TypeAlias = Callable[[_Floats], tuple[float, ArrayLike]]

def call_cost(function: _Function, t: int, point: _Floats) -> tuple[float, _Floats]: ...

class CostKernel:
    rounds: int
    def best_point(self) -> _Floats: ...

class TableKernel(CostKernel):
    def __init__(self, domain: DomainKernel, rounds: int, rows: _Floats) -> None: ...

class AdversaryKernel(CostKernel):
    def __init__(
        self, domain: DomainKernel, rounds: int, respond: Callable[[int, _Floats], ArrayLike]
    ) -> None: ...

class QuadraticKernel(CostKernel):
    def __init__(
        self, domain: DomainKernel, rounds: int, centers: _Floats, strength: float
    ) -> None: ...

class SquaredErrorKernel(CostKernel):
    def __init__(
        self, domain: DomainKernel, rounds: int, features: _Floats, targets: _Floats
    ) -> None: ...

class FunctionKernel(CostKernel):
    def __init__(
        self, domain: DomainKernel, rounds: int, functions: Sequence[_Function], strength: float
    ) -> None: ...
