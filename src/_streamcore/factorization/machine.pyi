from _streamcore.core.learner import Learner

MAX_FACTORS: int

class FactorizationLearner(Learner):
    def __init__(
        self,
        child: Learner,
        bits: int,
        rank: int,
        field_aware: bool,
        pace: dict[str, float],
        seed: int,
    ) -> None: ...
