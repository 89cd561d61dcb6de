"""Players that need nothing from their domain but its cheapest point."""

import numpy as np

from _streamcore.convex.strategy import Strategy
from streamcore.convex import bounds
from streamcore.convex.bounds import Course
from streamcore.convex.domains import ConvexDomain, Domain, Floats
from streamcore.convex.player import Player, check_domain, rate_terms
from streamcore.errors import check_number
from streamcore.optim.schedules import Schedule

_ANY_DOMAIN = "a Ball, Box, Simplex or L1Ball, or a function wrapped in an Oracle"


class FollowTheLeader(Player):
    """Plays the best point for the feedback received so far (Hannan 1957).

    Its regret is logarithmic on strongly convex costs. On linear ones it can be linear:

    >>> from streamcore.convex import Simplex, simulate
    >>> simulate(FollowTheLeader(Simplex(2)), [[0.5, 0]] + [[0, 1], [1, 0]] * 500).regret
    500.5
    """

    def __init__(self, domain: Domain) -> None:
        check_domain(domain, Domain, _ANY_DOMAIN)
        super().__init__(Strategy("leader", domain._kernel))

    def _bound(self, course: Course) -> Floats | None:
        if not course.strength or not isinstance(self.domain, ConvexDomain):
            return None
        gradient = bounds.with_curvature(course, self.domain.diameter).gradient
        return gradient**2 / course.strength * np.cumsum(course.waiting / course.rounds)


class PerturbedLeader(Player):
    """Follow the perturbed leader (Kalai and Vempala 2005; Quanrud and Khashabi 2015).

    Plays the best point for the costs received plus fresh noise, uniform on [0, 1/ε]ⁿ. The
    `domain` may be an `Oracle`. `epsilon` is a number or a schedule; None is the doubling trick,
    ε ≈ 1 / √(D ‖c‖₁ ‖c‖∞) for the largest costs so far. `seed` fixes the noise.

    >>> from streamcore.convex import Simplex, simulate
    >>> costs = [[0.5, 0]] + [[0, 1], [1, 0]] * 500
    >>> simulate(PerturbedLeader(Simplex(2)), costs).regret < 75
    True
    """

    _method = "perturbed"

    def __init__(
        self, domain: Domain, epsilon: float | Schedule | None = None, seed: int = 0
    ) -> None:
        check_domain(domain, Domain, _ANY_DOMAIN)
        check_number("seed", seed, at_least=0, below=2**64, whole=True)
        terms = rate_terms("epsilon", epsilon)
        super().__init__(Strategy(self._method, domain._kernel, terms, seed=seed))

    def _bound(self, course: Course) -> Floats | None:
        diameter = self.domain.l1_diameter
        if diameter is None or not course.linear or course.reactive:
            return None
        # A whole step is charged for the current round, where gradient players are charged half.
        course = course._replace(waiting=course.waiting + 0.5)
        return bounds.regularized(course, diameter, diameter, factor=diameter)


class LazyLeader(PerturbedLeader):
    """Follow the lazy leader (Kalai and Vempala 2005). The parameters are `PerturbedLeader`'s.

    Each round's point has the same distribution as the perturbed leader's, but it changes, and
    the oracle is called, in only about √T rounds. Its guarantee is for costs that do not react to
    its play. A schedule for `epsilon` moves the grid every round, and so gives up the saving.

    >>> from streamcore.convex import Simplex, simulate
    >>> run = simulate(LazyLeader(Simplex(2), epsilon=0.01), [[0, 1], [1, 0]] * 500)
    >>> run.player.oracle_calls
    11
    """

    _method = "grid"
