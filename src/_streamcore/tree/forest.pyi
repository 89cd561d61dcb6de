from _streamcore.ensemble.members import Members
from _streamcore.tree.classifier import ClassTree

class Forest(Members):
    def __init__(
        self,
        size: int,
        seed: int,
        growth: dict[str, float],
        max_bytes: int,
        resampling: float,
        drift_delta: float,
        warning_delta: float,
    ) -> None: ...
    @property
    def trees(self) -> tuple[ClassTree, ...]: ...
