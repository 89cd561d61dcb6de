import numpy as np
from numpy.typing import NDArray

from _streamcore.core.learner import Learner

class StandardisingLearner(Learner):
    def __init__(self, inner: Learner, centre: bool = True) -> None: ...
    def to_array(self) -> NDArray[np.float64]: ...
