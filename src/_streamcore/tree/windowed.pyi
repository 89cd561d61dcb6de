from _streamcore.tree.classifier import ClassTree

class WindowedTree(ClassTree):
    def __init__(
        self, growth: dict[str, float], max_bytes: int, window: int, check_period: float
    ) -> None: ...
