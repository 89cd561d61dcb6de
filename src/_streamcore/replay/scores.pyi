import numpy as np
from numpy.typing import NDArray

from _streamcore.core.state import Stateful

class Scores(Stateful):
    def _totals(self) -> dict[str, float]: ...
    def _add_rows(
        self,
        out: NDArray[np.float64],
        labels: NDArray[np.float64],
        weights: NDArray[np.float64],
        start: int,
        stop: int,
    ) -> None: ...

class ClassScores(Scores):
    def _bin_scores(self, places: NDArray[np.intp]) -> NDArray[np.float64]: ...

class NumberScores(Scores): ...

class FadingClassScores(ClassScores):
    def __init__(self, half_life: float) -> None: ...

class FadingNumberScores(NumberScores):
    def __init__(self, half_life: float) -> None: ...

class RecentScores(Scores):
    def __init__(self, size: int, classifies: bool) -> None: ...
    def _add_to(self, plain: Scores) -> None: ...
