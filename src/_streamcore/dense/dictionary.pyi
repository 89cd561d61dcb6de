from _streamcore.dense.learner import DenseLearner

class DictionaryLearner(DenseLearner):
    def __init__(self, k: int, alpha: float, batch_size: int) -> None: ...
