from _streamcore.dense.learner import DenseLearner

class KMeansLearner(DenseLearner):
    def __init__(self, k: int, batch_size: int, sample_size: int, seed: int) -> None: ...
