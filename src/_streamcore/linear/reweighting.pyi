import numpy as np
from numpy.typing import NDArray

from _streamcore.core.learner import Learner
from _streamcore.core.loss import Loss

class ReweightingLearner(Learner):
    def __init__(self, inner: Learner, loss: Loss) -> None: ...
    def to_array(self) -> NDArray[np.float64]: ...
