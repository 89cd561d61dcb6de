import numpy as np
from numpy.typing import NDArray

from _streamcore.core.loss import Loss
from _streamcore.linear.features import Hasher
from _streamcore.linear.hashed import HashedLearner
from _streamcore.linear.weights import Weights

class LinearLearner(HashedLearner):
    def __init__(self, hasher: Hasher, loss: Loss, weights: Weights) -> None: ...
    def to_array(self) -> NDArray[np.float64]: ...

class ImplicitLearner(LinearLearner): ...
class ScaleFreeLearner(LinearLearner): ...

class MistakeLearner(LinearLearner):
    def __init__(self, hasher: Hasher, loss: Loss, weights: Weights, normalise: bool) -> None: ...
