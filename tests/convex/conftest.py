import numpy as np
import pytest

from streamcore import convex

DOMAINS = [
    convex.Ball(4, 1.5),
    convex.Box(4, [-1, 0, 0.5, 2], [1, 0.3, 2, 2]),
    convex.Simplex(4),
    convex.L1Ball(4, 0.7),
]
PLAYERS = [
    convex.OGD(DOMAINS[0]),
    convex.LazyProjection(DOMAINS[1]),
    convex.MirrorDescent(DOMAINS[2]),
    convex.MirrorDescent(DOMAINS[2], 0.05),
    convex.RegularizedLeader(DOMAINS[3]),
    convex.FollowTheLeader(DOMAINS[0]),
    convex.PerturbedLeader(DOMAINS[2], seed=3),
    convex.LazyLeader(DOMAINS[1], seed=4),
    convex.Pool(convex.OGD(DOMAINS[0])),
    convex.Pool(convex.PerturbedLeader(DOMAINS[2])),
]


@pytest.fixture(params=DOMAINS, ids=lambda domain: type(domain).__name__)
def domain(request):
    return request.param


@pytest.fixture(params=PLAYERS, ids=lambda player: type(player).__name__)
def player(request):
    return request.param.clone()


@pytest.fixture
def game():
    """Biased costs, and feedback that is immediate, late, out of order or lost."""
    rng = np.random.default_rng(0)
    return rng.normal(0.2, 1, (80, 4)), rng.choice([0, 0, 1, 2, 7, 8, 30, convex.NEVER], 80)
