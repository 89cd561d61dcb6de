"""The black-box reduction from delayed feedback to immediate feedback."""

import numpy as np

from streamcore.convex.bounds import Course
from streamcore.convex.domains import Floats
from streamcore.convex.player import Player
from streamcore.errors import check_number

DEFAULT_BYTES = 1 << 30


class Pool(Player):
    """Copies of a player, none of which ever sees a delay (Joulani, György and Szepesvári 2013).

    A copy that has played waits for its feedback. Each round goes to the copy that was freed
    last, or to a new one. Copies take the parameters of `player`, not what it has learned. Needing
    more than `max_learners` is an error; left out, that is as many as fit in 1 GiB.

    >>> from streamcore.convex import OGD, Ball, simulate
    >>> simulate(Pool(OGD(Ball(2))), [[1, 0]] * 100, delays=4).player.learners
    5
    """

    player: Player

    def __init__(self, player: Player, max_learners: int | None = None) -> None:
        if not isinstance(player, Player) or isinstance(player, Pool):
            raise TypeError(f"a pool is made of a single player, such as OGD, not {player!r}")
        self.player = self.params["player"] = player.clone()
        self.domain = player.domain
        strategy = player.clone()._strategy
        if max_learners is None:
            max_learners = max(1, DEFAULT_BYTES // (8 * strategy.width))
        check_number("max_learners", max_learners, at_least=1, at_most=2**31, whole=True)
        super().__init__(strategy, max_learners)

    @property
    def learners(self) -> int:
        """The number of copies, which is the most rounds that have waited at once."""
        return self._tally()["seats_used"]

    def _bound(self, course: Course) -> Floats | None:
        """The sum of the copies' bounds, each on its own rounds."""
        growth = np.empty(len(course.rates))
        order = np.argsort(course.learners, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(course.learners[order])) + 1):
            alone = course._replace(rates=course.rates[own], waiting=np.ones(len(own)))
            if (bound := self.player._bound(alone)) is None:
                return None
            growth[own] = np.diff(bound, prepend=0)
        return np.cumsum(growth)
