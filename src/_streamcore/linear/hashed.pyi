from _streamcore.core.learner import Learner
from _streamcore.linear.features import Hasher

class HashedLearner(Learner):
    def __init__(self, hasher: Hasher) -> None: ...
