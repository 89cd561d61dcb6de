from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import Batch
from _streamcore.core.learner import Learner
from _streamcore.dense.learner import DenseLearner

class ScalerLearner(DenseLearner):
    def __init__(self, clip: float) -> None: ...
    def named_scores(
        self, x: dict[Any, Any], scores: list[float], key_of: Callable[[Any], int]
    ) -> dict[Any, Any]: ...

class Chain(Learner):
    def __init__(self, first: DenseLearner, rest: Learner) -> None: ...

def set_offsets(batch: Batch, offsets: NDArray[np.float64]) -> None: ...
