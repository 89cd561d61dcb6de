import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import Batch
from _streamcore.core.state import Stateful
from _streamcore.replay.scores import Scores
from _streamcore.replay.slices import Slices

POINT: list[str]

class Recorder(Stateful):
    slices: Slices | None
    negatives_kept: float
    def __init__(self, scores: Scores) -> None: ...
    def catch_up(self) -> None: ...
    def curve(self) -> NDArray[np.float64]: ...
    def add_rows(
        self,
        batch: Batch,
        out: NDArray[np.float64],
        labels: NDArray[np.float64],
        weights: NDArray[np.float64],
        start: int,
        stop: int,
    ) -> None: ...
