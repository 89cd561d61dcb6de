"""When a stream moves on to its next concept."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from streamcore.errors import check_number
from streamcore.storage.parameters import Configured

MAX_ROWS = 2**50


class Drift(Configured):
    """The rows at which concepts change, and over how many rows each change is spread."""

    def __init__(self, width: int) -> None:
        check_number("width", width, at_least=0, at_most=MAX_ROWS, whole=True)
        self._width = width

    def changes_before(
        self, rows: NDArray[np.int64], luck: NDArray[np.float64]
    ) -> NDArray[np.int64]:
        """How many changes each row has undergone, given a uniform number for each."""
        # A random shift makes the new concept's share rise linearly across the width.
        return self._count(rows + self._width * (luck - 0.5))

    def _count(self, positions: NDArray[np.float64]) -> NDArray[np.int64]:
        raise NotImplementedError


class Gradual(Drift):
    """The next concept takes over a growing share of the `width` rows centred on each of `at`.

    >>> from streamcore.streams import SEA
    >>> concepts = SEA(1000, drift=Gradual(at=500, width=200)).row_concepts()
    >>> set(concepts[:400].tolist()), set(concepts[400:600].tolist()), set(concepts[600:].tolist())
    ({0}, {0, 1}, {1})
    """

    def __init__(self, at: int | Sequence[int], width: int) -> None:
        super().__init__(width)
        self._rows = np.atleast_1d(at).tolist()
        for row in self._rows:
            check_number("at", row, at_least=0, at_most=MAX_ROWS, whole=True)
        if any(later <= earlier for earlier, later in pairwise(self._rows)):
            raise ValueError(f"at must be in increasing order, not {at!r}")

    def _count(self, positions: NDArray[np.float64]) -> NDArray[np.int64]:
        return np.searchsorted(self._rows, positions, side="right")


class Abrupt(Gradual):
    """The next concept starts at each row of `at`, counted from 0.

    >>> from streamcore.streams import SEA
    >>> SEA(6, drift=Abrupt(at=[2, 5])).row_concepts()
    array([0, 0, 1, 1, 1, 2])
    """

    def __init__(self, at: int | Sequence[int]) -> None:
        super().__init__(at, 0)


class Recurring(Drift):
    """The concepts take turns of `every` rows without end. A `width` makes each change gradual.

    >>> from streamcore.streams import SEA
    >>> SEA(6, drift=Recurring(every=2), concepts=[3, 0]).row_concepts()
    array([3, 3, 0, 0, 3, 3])
    """

    def __init__(self, every: int, width: int = 0) -> None:
        super().__init__(width)
        check_number("every", every, at_least=1, at_most=MAX_ROWS, whole=True)
        self._every = every

    def _count(self, positions: NDArray[np.float64]) -> NDArray[np.int64]:
        return np.maximum(positions, 0).astype(np.int64) // self._every
