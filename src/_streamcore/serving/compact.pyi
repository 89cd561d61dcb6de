import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import Batch
from _streamcore.core.learner import Learner
from _streamcore.linear.hashed import HashedLearner

class CompactLearner(Learner):
    def __init__(self, original: HashedLearner, small: HashedLearner) -> None: ...

def slot_squares(learner: HashedLearner, batch: Batch) -> NDArray[np.float64]: ...
