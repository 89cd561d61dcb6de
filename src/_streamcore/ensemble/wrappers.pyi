from collections.abc import Callable, Sequence

from _streamcore.core.learner import Learner
from _streamcore.drift.detector import Detector
from _streamcore.ensemble.members import Members

def nameless(learner: Learner) -> Learner: ...

class Succession(Learner):
    def __init__(self, build: Callable[[], Learner], classifies: bool, length: int = 1) -> None: ...
    @property
    def replacements(self) -> int: ...

class Retrainer(Succession):
    def __init__(
        self, build: Callable[[], Learner], classifies: bool, detector: Detector, warms_up: bool
    ) -> None: ...
    @property
    def is_warming_up(self) -> bool: ...

class Staggered(Succession):
    def __init__(
        self, build: Callable[[], Learner], classifies: bool, step: int, stages: int
    ) -> None: ...

class Bag(Members):
    def __init__(
        self, members: Sequence[Learner], classifies: bool, seed: int, mean_copies: float
    ) -> None: ...

class Pool(Members):
    def __init__(self, members: Sequence[Succession], classifies: bool, period: int) -> None: ...
    def votes(self) -> list[float]: ...
