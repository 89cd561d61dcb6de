from collections.abc import Hashable

from _streamcore.core.learner import Learner
from _streamcore.linear.hashed import HashedLearner

BUNDLE_WIDTH: int

def bundle_kind(learner: Learner) -> Hashable | None: ...

class BundleLearner(HashedLearner):
    def __init__(self, members: list[Learner], negatives_kept: float) -> None: ...
    def hand_back(self, lane: int) -> None: ...
