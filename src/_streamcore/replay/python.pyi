from collections.abc import Callable, Sequence
from typing import Any

from _streamcore.core.learner import Learner

class PythonLearner(Learner):
    def __init__(
        self,
        predict: Callable[[dict[Any, Any]], Sequence[float]],
        learn: Callable[[dict[Any, Any], float, float], None],
    ) -> None: ...
