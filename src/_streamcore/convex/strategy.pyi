from _streamcore.convex.domains import DomainKernel

class Strategy:
    width: int
    def __init__(
        self,
        method: str,
        domain: DomainKernel,
        schedule: dict[str, float] | None = None,
        reach: float = 1,
        seed: int = 0,
    ) -> None: ...
