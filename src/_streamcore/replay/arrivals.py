"""A running estimate of how long conversions take."""

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.state import Stateful

#: Ages as shares of the window, four bins to the octave. delay.pyx bins by the same bits.
EDGES = np.append(np.ldexp(1 + np.arange(64) % 4 / 4, np.arange(64) // 4 - 16), 1.0)
EDGES[0] = 0

MEMORY_IN_WINDOWS = 4
FEWEST_REMEMBERED = 200
# A bin is measured once this share of the rows has been old enough for it.
MATURE_SHARE = 0.25


class ArrivalAges(Stateful):
    """Conversions by age, each over the rows that have reached that age.

    Young rows cannot have shown a long delay yet, so counting conversions alone would
    underestimate it. Before the first window has passed, the ages that nobody has reached are
    filled in by an exponential tail (as in Chapelle 2014).
    """

    def __init__(self, window: float) -> None:
        self.window = window
        self.arrays = {name: np.zeros(len(EDGES) - 1) for name in ("counts", "exposure", "reached")}
        self.arrays["shown"] = np.zeros((0, 2))  # time, and the rows' weight up to then

    def quantiles(self, now: float, shown: float, count: int) -> NDArray[np.float64]:
        """The delays that split conversions into `count` equal parts, one from each's middle."""
        counts, exposure, reached = (self.arrays[n] for n in ("counts", "exposure", "reached"))
        past = np.vstack([self.arrays["shown"], (now, shown)])
        since = past[-1, 0] - past[max(len(past) - 2, 0), 0]
        past = self.arrays["shown"] = past[
            max(np.searchsorted(past[:, 0], now - self.window) - 1, 0) :
        ]
        middles = (EDGES[1:] + EDGES[:-1]) / 2 * self.window
        now_reached = np.interp(now - middles, past[:, 0], past[:, 1], left=0)
        exposure += np.maximum(now_reached - reached, 0)
        reached[:] = now_reached
        if not counts.any() or not exposure[0]:
            return np.zeros(count)

        rates = counts / np.maximum(exposure, MATURE_SHARE * exposure[0])
        if (young := exposure < MATURE_SHARE * exposure[0]).any():
            rates[young] = np.maximum(_exponential_rates(counts, exposure), rates)[young]
        keep = max(
            np.exp(-since / self.window / MEMORY_IN_WINDOWS), FEWEST_REMEMBERED / counts.sum()
        )
        counts *= min(keep, 1)
        exposure *= min(keep, 1)
        shares = np.append(0, np.cumsum(rates)) / rates.sum()
        return np.asarray(np.interp((np.arange(count) + 0.5) / count, shares, EDGES) * self.window)


def _exponential_rates(
    counts: NDArray[np.float64], exposure: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Each bin's rate under the exponential that fits the oldest ages seen."""
    oldest = EDGES[1:][exposure > 0].max()
    used = (exposure > 0) & (EDGES[1:] > oldest / 32)
    means = np.geomspace(oldest / 16, 2, 64)[:, None]
    shapes = -np.diff(np.exp(-EDGES / means))
    expected = (shapes * exposure)[:, used].sum(axis=1)
    total = counts[used].sum()
    fit = (np.log(shapes[:, used]) * counts[used]).sum(axis=1) - total * np.log(expected)
    # No more than every row can convert.
    fit[1:][(total / expected * shapes.sum(axis=1))[1:] > 1] = -np.inf
    # While the data cannot tell the means apart, a short one does the least harm.
    belief = np.cumsum(np.exp(fit - fit.max()) / means[:, 0])
    median = np.searchsorted(belief, belief[-1] / 2)
    return np.asarray(shapes[median] * total / expected[median])
