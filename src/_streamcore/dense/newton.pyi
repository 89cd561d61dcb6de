from _streamcore.core.loss import Loss
from _streamcore.dense.learner import DenseLearner

class NewtonLearner(DenseLearner):
    def __init__(
        self,
        loss: Loss,
        l2: float,
        fit_intercept: bool,
        forgetting: float = 1,
        curvature: float = 0,
        bound: float = ...,
    ) -> None: ...
