"""Players that follow gradients over a convex domain."""

import math

from _streamcore.convex.strategy import Strategy
from streamcore.convex import bounds
from streamcore.convex.bounds import Course
from streamcore.convex.domains import ConvexDomain, Floats, Simplex
from streamcore.convex.player import Player, check_domain, rate_terms
from streamcore.errors import check_choice
from streamcore.optim.schedules import Schedule

GEOMETRIES = ("euclidean", "entropic")


class GradientPlayer(Player):
    """Chooses the scale of the doubling trick, and the bound, that suit its rule's geometry."""

    domain: ConvexDomain

    def __init__(
        self, method: str, domain: ConvexDomain, learning_rate: float | Schedule | None
    ) -> None:
        if method in ("exponentiated", "hedge"):
            check_domain(domain, Simplex, "a Simplex in the entropic geometry")
            self._spread, self._width = math.log(domain.dimension), 2.0
        else:
            check_domain(domain, ConvexDomain, "a Ball, Box, Simplex or L1Ball")
            self._spread, self._width = domain.diameter**2 / 2, domain.diameter
        self._method, self._terms = method, rate_terms("learning_rate", learning_rate)
        super().__init__(Strategy(method, domain._kernel, self._terms, math.sqrt(2 * self._spread)))

    def _bound(self, course: Course) -> Floats | None:
        method, terms = self._method, self._terms
        if method == "regularized":
            course = bounds.with_curvature(course, self._width)
        if method == "exponentiated" and terms and terms["power"]:
            return None
        inverse_time = method == "greedy" and terms and terms["power"] == 1
        # (1/μ)·μ may round to just under 1.
        if inverse_time and course.rates[0] * course.strength >= 1 - 1e-15:
            return bounds.drift(course)
        return bounds.regularized(course, self._spread, self._width)


class OGD(GradientPlayer):
    """Projected online gradient descent (Zinkevich 2003; with delays, Quanrud and Khashabi 2015).

    The gradients that land in a round are summed, and the step is projected once.

    `learning_rate` is a number or a schedule over rounds. `optim.StronglyConvex(μ)` gives
    logarithmic regret on μ-strongly convex costs. None is the doubling trick, which needs to know
    neither the total delay nor the size of the gradients.

    >>> from streamcore.convex import Ball, simulate
    >>> simulate(OGD(Ball(2), learning_rate=0.5), [[1, 0]] * 100).regret
    1.5
    """

    def __init__(self, domain: ConvexDomain, learning_rate: float | Schedule | None = None) -> None:
        super().__init__("greedy", domain, learning_rate)


class LazyProjection(GradientPlayer):
    """Dual averaging (Nesterov 2009): plays Π(start - η Σ g), over all the gradients received.

    Unlike `OGD`, it remembers how far outside the domain the gradients have pushed it.
    `learning_rate` is as in `OGD`.

    >>> from streamcore.convex import Box, simulate
    >>> run = simulate(LazyProjection(Box(1), 1.0), [[3], [-1], [-1]], keep_points=True)
    >>> run.points.ravel()
    array([0., 0., 0.])
    """

    def __init__(self, domain: ConvexDomain, learning_rate: float | Schedule | None = None) -> None:
        super().__init__("lazy", domain, learning_rate)


class MirrorDescent(GradientPlayer):
    """Online mirror descent (Beck and Teboulle 2003). `learning_rate` is as in `OGD`.

    The 'euclidean' `mirror` is `OGD`. The 'entropic' one, on a `Simplex`, is exponentiated
    gradient, whose regret grows with the root of the logarithm of the dimension. Left out, it is
    entropic on a simplex and Euclidean elsewhere. Under the doubling trick, a new entropic rate
    also applies to past gradients, because without that a falling rate has no guarantee.

    >>> from streamcore.convex import Simplex
    >>> player = MirrorDescent(Simplex(2), learning_rate=math.log(3))
    >>> player.update(player.play(), [0, 1])
    >>> player.play().point
    array([0.75, 0.25])
    """

    def __init__(
        self,
        domain: ConvexDomain,
        learning_rate: float | Schedule | None = None,
        mirror: str | None = None,
    ) -> None:
        if mirror is None:
            mirror = "entropic" if isinstance(domain, Simplex) else "euclidean"
        check_choice("mirror", mirror, GEOMETRIES)
        entropic = "hedge" if learning_rate is None else "exponentiated"
        method = entropic if mirror == "entropic" else "greedy"
        super().__init__(method, domain, learning_rate)


class RegularizedLeader(GradientPlayer):
    """Follow the regularized leader (Shalev-Shwartz 2011): minimises past costs plus R(x) / η.

    The 'euclidean' `regularizer` is ‖x - start‖² / 2. It keeps the curvature of strongly convex
    costs, and on linear ones it equals `LazyProjection`. The 'entropic' one, on a `Simplex`, is
    Hedge. `learning_rate` is as in `OGD`.

    >>> from streamcore.convex import Ball
    >>> player = RegularizedLeader(Ball(1), learning_rate=1.0)
    >>> player.update(player.play(), [-1.0], strength=1.0)  # the cost (x - 1)² / 2
    >>> player.play().point
    array([0.5])
    """

    def __init__(
        self,
        domain: ConvexDomain,
        learning_rate: float | Schedule | None = None,
        regularizer: str = "euclidean",
    ) -> None:
        check_choice("regularizer", regularizer, GEOMETRIES)
        method = "hedge" if regularizer == "entropic" else "regularized"
        super().__init__(method, domain, learning_rate)
