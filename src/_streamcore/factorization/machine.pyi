from _streamcore.core.learner import Learner

MAX_FACTORS: int

class FactorizationLearner(Learner):
    def __init__(
        self,
        linear: Learner,
        bits: int,
        rank: int,
        field_aware: bool,
        learning_rate: float,
        l2: float,
        seed: int,
    ) -> None: ...
