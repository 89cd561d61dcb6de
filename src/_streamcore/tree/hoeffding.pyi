from enum import IntEnum
from typing import Any

from _streamcore.core.batch import Batch
from _streamcore.core.learner import Learner
from _streamcore.tree.features import FeatureMap

class LeafRule(IntEnum):
    PLAIN = 0
    MODEL = 1
    ADAPTIVE = 2

class Tree(Learner):
    @property
    def features(self) -> FeatureMap: ...
    @property
    def root(self) -> int: ...
    @property
    def replacements(self) -> int: ...
    def node(self, index: int) -> dict[str, Any]: ...
    def path(self, batch: Batch) -> tuple[list[tuple[int, int, float]], int]: ...
