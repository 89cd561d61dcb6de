from _streamcore.core.loss import Loss
from _streamcore.dense.learner import DenseLearner

class KernelLearner(DenseLearner):
    def __init__(
        self,
        loss: Loss,
        rate: dict[str, float],
        degree: int,
        gamma: float,
        coef0: float,
        l2: float,
        budget: int,
    ) -> None: ...
    @property
    def size(self) -> int: ...
