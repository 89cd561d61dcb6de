from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.state import Stateful

class Coordinates(Stateful):
    size: int
    limit: int
    width: int
    def places(self, keys: Iterable[int | np.uint32]) -> NDArray[np.intp]: ...
    def joined(self, other: Coordinates) -> Coordinates: ...
    def known_keys(self) -> NDArray[np.uint32]: ...
