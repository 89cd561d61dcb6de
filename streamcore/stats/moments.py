"""Running means, variances and covariances."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from _streamcore.stats import summary
from _streamcore.stats.window import most_rows
from streamcore.errors import check_number
from streamcore.storage.parameters import Configured
from streamcore.storage.state import Persistent

MAX_COLUMNS = 4096


def _check_memory(columns: int, window: float | None, half_life: float | None, timed: bool) -> None:
    if window is not None and half_life is not None:
        raise ValueError("give window or half_life, not both")
    if half_life is not None:
        check_number("half_life", half_life, above=0)
    if window is not None and timed:
        check_number("window", window, above=0)
    elif window is not None:
        check_number("window", window, at_least=1, at_most=most_rows(columns), whole=True)


class _Mergeable(Persistent):
    _absorb: Callable[[Any], None]  # From the compiled class.

    def merge(self, other: Self) -> None:
        """Take in the rows that `other` has seen. Without times, they count as the later ones."""
        if not isinstance(other, Configured) or not Configured.__eq__(self, other):
            raise ValueError(f"cannot merge {other!r} into {self!r}: the parameters must be equal")
        if self.params["window"] is not None:
            raise ValueError("windows cannot be merged; use half_life to forget and still merge")
        self._absorb(other)


class Moments(_Mergeable, summary.Moments):
    """The mean and variance of a stream, in one pass and without cancellation.

    A weight of k counts as k copies of the value. NaN and None are skipped.

    window: cover only this many latest values.
    half_life: halve a value's weight whenever this many more have come.
    timed: each value comes with a time, and `window` or `half_life` is in the same unit.

    >>> moments = Moments()
    >>> moments.update_many([1e9 + 1, 1e9 + 2, None, 1e9 + 3])
    >>> moments.mean, moments.variance
    (1000000002.0, 1.0)
    >>> recent = Moments(window=60, timed=True)
    >>> recent.update_many([9, 1, 3], times=[0, 70, 70])
    >>> recent.mean
    2.0

    Welford (1962), Note on a method for calculating corrected sums of squares and products.
    """

    def __init__(
        self, window: float | None = None, half_life: float | None = None, timed: bool = False
    ) -> None:
        _check_memory(1, window, half_life, timed)
        summary.Moments.__init__(self, window, half_life, timed)


class Covariance(_Mergeable, summary.Covariance):
    """The means and the covariance matrix of a stream of rows.

    A row with a missing value is skipped whole, which keeps the matrix positive semidefinite.

    n_columns: the length of each row, up to 4,096.
    window, half_life, timed: as in `Moments`.

    >>> pair = Covariance(2)
    >>> pair.update_many([[1, 6], [2, 4], [3, 2]])
    >>> pair.covariance.tolist(), pair.correlation.tolist()
    ([[1.0, -2.0], [-2.0, 4.0]], [[1.0, -1.0], [-1.0, 1.0]])

    Chan, Golub and LeVeque (1979), Updating formulae and a pairwise algorithm for computing
    sample variances.
    """

    def __init__(
        self,
        n_columns: int = 2,
        window: float | None = None,
        half_life: float | None = None,
        timed: bool = False,
    ) -> None:
        check_number("n_columns", n_columns, at_least=1, at_most=MAX_COLUMNS, whole=True)
        _check_memory(n_columns, window, half_life, timed)
        summary.Covariance.__init__(self, n_columns, window, half_life, timed)

    @property
    def correlation(self) -> NDArray[np.float64]:
        """Pearson's correlations; NaN for a constant column."""
        covariance = self.covariance
        spread = np.sqrt(covariance.diagonal())
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(np.clip(covariance / np.outer(spread, spread), -1, 1))
