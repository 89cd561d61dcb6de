from _streamcore.dense.learner import CoordinateLearner, DenseLearner

MAX_COUNTS: int

class GaussianLearner(DenseLearner):
    def __init__(self, smoothing: float) -> None: ...

class CountLearner(CoordinateLearner):
    def __init__(self, alpha: float, binary: bool) -> None: ...
