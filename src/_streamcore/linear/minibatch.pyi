from _streamcore.core.loss import Loss
from _streamcore.linear.descent import LinearLearner
from _streamcore.linear.features import Hasher
from _streamcore.linear.weights import Weights

class MiniBatchLearner(LinearLearner):
    def __init__(self, hasher: Hasher, loss: Loss, weights: Weights, size: int) -> None: ...
