from _streamcore.tree.plain import PlainTree

class AdaptiveTree(PlainTree):
    def __init__(
        self,
        growth: dict[str, float],
        max_bytes: int,
        drift_delta: float,
        switch_delta: float,
        trial_rows: int,
    ) -> None: ...
