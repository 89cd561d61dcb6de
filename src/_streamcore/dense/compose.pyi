from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import Batch
from _streamcore.core.learner import Learner
from _streamcore.dense.learner import DenseLearner
from _streamcore.model import ModelCore

class ScalerLearner(DenseLearner):
    def __init__(self, clip: float) -> None: ...

class RecordScaler:
    def __init__(self, key_of: Callable[[Any], int]) -> None: ...
    def scaled(self, model: ModelCore, x: Mapping[Any, Any]) -> dict[Any, Any]: ...

class Chain(Learner):
    def __init__(self, first: DenseLearner, rest: Learner) -> None: ...

def set_offsets(batch: Batch, offsets: NDArray[np.float64]) -> None: ...
