import numpy as np
from numpy.typing import ArrayLike, NDArray

from _streamcore.convex.costs import CostKernel
from _streamcore.convex.player import PlayerKernel

class Game:
    largest_gradient: float
    losses: ArrayLike
    curve: ArrayLike
    rates: ArrayLike
    seats: ArrayLike
    points: ArrayLike
    def __init__(
        self, player: PlayerKernel, costs: CostKernel, lags: NDArray[np.int64], keep_points: bool
    ) -> None: ...
    def run(self) -> None: ...
