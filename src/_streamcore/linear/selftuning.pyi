import numpy as np
from numpy.typing import NDArray

from _streamcore.linear.features import Hasher
from _streamcore.linear.hashed import HashedLearner

class SelfTuningLearner(HashedLearner):
    def __init__(self, hasher: Hasher, logistic: bool, intercept: bool) -> None: ...
    def to_array(self) -> NDArray[np.float64]: ...
