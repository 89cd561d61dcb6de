from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.state import Stateful

class Rule(IntEnum):
    OGD = ...
    ADAGRAD = ...
    DECAYING_ADAGRAD = ...
    FTRL = ...
    RMSPROP = ...
    ADAM = ...

class Weights(Stateful):
    def __init__(
        self,
        rule: Rule,
        slots: int,
        rate: dict[str, float],
        intercept: bool = True,
        beta: float = 0,
        l1: float = 0,
        l2: float = 0,
        memory: tuple[float, float] = (0, 0),
        implicit: bool = False,
    ) -> None: ...
    @property
    def implicit(self) -> bool: ...
    def to_array(self) -> NDArray[np.float64]: ...

class AveragedWeights(Weights):
    def __init__(self, plain: Weights) -> None: ...
