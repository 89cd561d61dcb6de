from collections.abc import Sequence

from _streamcore.core.learner import Learner

MOST_MEMBERS: int
LARGEST_POISSON_MEAN: int

class Members(Learner):
    threads: int
    def __init__(self, members: Sequence[Learner], classifies: bool, seed: int) -> None: ...
    @property
    def size(self) -> int: ...
