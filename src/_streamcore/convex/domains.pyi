from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

def as_vector(values: ArrayLike, length: int, what: str) -> NDArray[np.float64]: ...

class DomainKernel:
    dimension: int
    def nearest_point(self, point: ArrayLike) -> NDArray[np.float64]: ...
    def cheapest_point(self, cost: ArrayLike) -> NDArray[np.float64]: ...

class BallKernel(DomainKernel):
    def __init__(self, dimension: int, radius: float) -> None: ...

class BoxKernel(DomainKernel):
    def __init__(self, dimension: int, low: ArrayLike, high: ArrayLike) -> None: ...

class SimplexKernel(DomainKernel):
    def __init__(self, dimension: int) -> None: ...

class L1BallKernel(DomainKernel):
    def __init__(self, dimension: int, radius: float) -> None: ...

class OracleKernel(DomainKernel):
    def __init__(
        self, dimension: int, oracle: Callable[[NDArray[np.float64]], ArrayLike]
    ) -> None: ...
