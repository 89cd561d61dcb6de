from typing import SupportsFloat

from _streamcore.core.state import Stateful

class RobbinsMonro(Stateful):
    def __init__(
        self,
        start: float,
        rate: dict[str, float],
        target: float,
        increasing: bool,
        bounds: tuple[float, float],
    ) -> None: ...
    def update(self, observation: SupportsFloat | None) -> None: ...
    @property
    def point(self) -> float: ...
    @property
    def root(self) -> float: ...
    @property
    def steps(self) -> int: ...
