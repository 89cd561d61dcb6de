"""What every player has in common: rounds, late feedback and the count of delay."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from numpy.typing import ArrayLike

from _streamcore.convex.player import PlayerKernel
from _streamcore.convex.strategy import Strategy
from streamcore.convex.bounds import Course
from streamcore.convex.domains import ConvexDomain, Domain, Floats, check_size
from streamcore.optim.schedules import Schedule, as_schedule
from streamcore.storage.state import Persistent


class Move(NamedTuple):
    """One round's play. Keep it until its feedback comes, then pass it to `Player.update`."""

    round: int
    point: Floats
    learner: int = 0


def rate_terms(name: str, rate: float | Schedule | None) -> dict[str, float] | None:
    """A checked schedule for a `Strategy`, where None asks for the doubling trick."""
    if rate is None:
        return None
    if not isinstance(rate, Schedule):
        check_size(name, rate)
    terms = as_schedule(rate).terms()
    check_size(name, max(terms["scale"], terms["floor"]))
    check_size(name, terms["scale"])
    return terms


def check_domain(domain: object, kind: type[Domain], needed: str) -> None:
    if not isinstance(domain, kind):
        raise TypeError(f"the domain must be {needed}, not {domain!r}")


class Player(Persistent, PlayerKernel):
    """Picks a point each round, and learns from feedback whenever it comes.

    >>> from streamcore.convex import OGD, Ball
    >>> player = OGD(Ball(2), learning_rate=0.5)
    >>> first, second = player.play(), player.play()
    >>> player.update(second, [1.0, 0.0])
    >>> player.play().point, player.waiting, player.total_delay
    (array([-0.5,  0. ]), 2, 5)
    """

    domain: Domain
    _strategy: Strategy

    def __init__(self, strategy: Strategy, pool_limit: int = 0) -> None:
        PlayerKernel.__init__(self, strategy, pool_limit)
        self._strategy = strategy

    def play(self) -> Move:
        """Begin a round, using all the feedback that has come since the last one began."""
        return Move(*self._play())

    def update(self, move: Move, gradient: ArrayLike, strength: float = 0.0) -> None:
        """Give, once, the gradient of that round's cost at `move.point`.

        The gradient of a linear cost is the cost vector. If the cost is known to be strongly
        convex, pass its `strength`, with which leaders follow the curve and not just the slope.
        """
        if not isinstance(move, Move):
            raise TypeError(f"update needs the Move that play returned, not {move!r}")
        if strength != 0:
            check_size("strength", strength)
            check_domain(self.domain, ConvexDomain, "convex when costs have a strength")
        self._update(move.round, move.point, move.learner, gradient, strength)

    @property
    def rounds(self) -> int:
        """T, the number of rounds begun."""
        return self._tally()["rounds"]

    @property
    def waiting(self) -> int:
        """The number of rounds whose feedback has not come."""
        return self._tally()["waiting"]

    @property
    def total_delay(self) -> int:
        """D so far: each round counts 1, and 1 more for every round begun while it waited."""
        return self._tally()["total_delay"]

    @property
    def oracle_calls(self) -> int:
        """How often the player has minimised a linear cost over its domain."""
        return self._tally()["oracle_calls"]

    def _bound(self, course: Course) -> Floats | None:
        """The regret bound after each round, if there is one for such a run."""
        return None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        self._claim()
        try:
            yield
        finally:
            self._release()

    _writing = _reading
