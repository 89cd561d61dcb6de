import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference import convex as reference
from streamcore import convex
from streamcore.convex import simulate
from streamcore.optim import InverseSqrt, StronglyConvex

T = 8192
ROUNDS = np.arange(T)
DELAYS = {
    "fixed": lambda k, rng: np.full(T, k),
    "random": lambda k, rng: rng.integers(0, 2 * k + 1, T),
    "bursts": lambda k, rng: 2 * k - ROUNDS % (2 * k + 1),
    "blackout": lambda k, rng: np.maximum(int(np.sqrt(2 * k * T)) - ROUNDS, 0),
    "lost": lambda k, rng: np.where(rng.random(T) < 2 * k / T, convex.NEVER, 0),
}


def biased_costs(rng, norm):
    costs = rng.normal([0.6, -0.4, 0.1], 1, (T, 3))
    return costs / np.linalg.norm(costs, norm, axis=1, keepdims=True)


def test_the_textbook_regrets(data):
    expected = json.loads((data / "textbook/expected.json").read_text())["regret"]
    player = convex.OGD(convex.Ball(5), learning_rate=InverseSqrt(1.0))
    for rounds, regret in zip(expected["T"], expected["regret"], strict=True):
        path = data / f"textbook/regret_gradients_T{rounds}.csv.gz"
        costs = np.loadtxt(path, delimiter=",", skiprows=1)
        assert simulate(player, costs).regret == pytest.approx(regret, abs=1e-9, rel=0)


@pytest.mark.parametrize("pattern", DELAYS)
@pytest.mark.parametrize("lag", [0, 10, 100])
def test_ogd_stays_within_the_papers_bound(pattern, lag):
    rng = np.random.default_rng(lag)
    delays, ball = DELAYS[pattern](lag, rng), convex.Ball(3, radius=0.5)
    total = reference.total_delay(delays)
    rate = 1 / np.sqrt(T + total)
    pushing_back = convex.Adversary(lambda t, x: [1 if x[0] >= 0 else -1, 0, 0], T)
    for costs in biased_costs(rng, 2), pushing_back:
        run = simulate(convex.OGD(ball, rate), costs, delays)
        assert run.regret <= run.bound <= 1 / (2 * rate) + rate * (T / 2 + 2 * total)
        assert simulate(convex.OGD(ball), costs, delays).regret <= 2 * np.sqrt(total)


@pytest.mark.parametrize("pattern", DELAYS)
@pytest.mark.parametrize("kind", [convex.OGD, convex.PerturbedLeader, convex.LazyLeader])
@pytest.mark.parametrize("tuned", [True, False], ids=["tuned", "doubling"])
def test_regret_on_biased_costs_stays_under_the_root_of_the_total_delay(kind, pattern, tuned):
    """These costs are easy: regret starts far below √D, so its level is held, not its slope."""
    for lag in 0, 4, 16, 64, 256:
        delays = DELAYS[pattern](lag, np.random.default_rng(lag))
        total = np.minimum(delays + 1, T - ROUNDS).sum()
        rate, runs = 1 / np.sqrt(total) if tuned else None, []
        for seed in range(8):
            extra = {} if kind is convex.OGD else {"seed": seed}
            player = kind(convex.Simplex(3), rate, **extra)
            runs.append(simulate(player, biased_costs(np.random.default_rng(seed), 1), delays))
        regret = np.mean([run.regret for run in runs])
        assert regret <= min(np.sqrt(total), np.mean([run.bound for run in runs]))


@pytest.mark.parametrize("kind", [convex.OGD, convex.PerturbedLeader])
@pytest.mark.parametrize("tuned", [True, False], ids=["tuned", "doubling"])
def test_regret_grows_as_the_root_of_the_total_delay_on_the_hardest_costs(kind, tuned):
    """One coin toss per delay: no player can use its feedback, so regret is of order √D."""
    rng, lags, regrets = np.random.default_rng(0), np.array([1, 4, 16, 64, 256]), []
    for lag in lags:
        games = (np.eye(2)[rng.integers(2, size=T // lag).repeat(lag)] for _ in range(60))
        player = kind(convex.Simplex(2), 1 / np.sqrt(T * lag) if tuned else None)
        runs = [simulate(player, costs, lag - 1) for costs in games]
        regrets.append(np.mean([run.regret for run in runs]))
    assert 0.43 < np.polyfit(np.log(lags), np.log(regrets), 1)[0] < 0.57


@settings(max_examples=300)
@given(
    st.sampled_from(
        [convex.OGD, convex.LazyProjection, convex.MirrorDescent, convex.RegularizedLeader]
    ),
    st.sampled_from([convex.Ball, convex.Box, convex.Simplex, convex.L1Ball]),
    st.sampled_from([None, 0.01, 0.3, InverseSqrt(0.5), StronglyConvex(0.5)]),
    st.sampled_from(["linear", "quadratic", "adversary"]),
    st.booleans(),
    st.integers(0, 2**32),
)
def test_the_curve_never_crosses_its_bound(kind, shape, rate, family, pooled, seed):
    rng = np.random.default_rng(seed)
    n, rounds = int(rng.integers(1, 5)), int(rng.integers(1, 300))
    rows = rng.normal(rng.normal(size=n), rng.random(), (rounds, n))
    costs = {
        "linear": rows,
        "quadratic": convex.Quadratic(rows, 0.5),
        "adversary": convex.Adversary(lambda t, x: np.sign(x - 0.3), rounds),
    }[family]
    delays = rng.choice([0, 1, 5, 40, convex.NEVER][: rng.integers(1, 6)], rounds)
    player = kind(shape(n), rate)
    run = simulate(convex.Pool(player) if pooled else player, costs, delays)
    if run.bound is None:
        assert (kind, shape) == (convex.MirrorDescent, convex.Simplex)
    else:
        assert (run.curve <= run.bound_curve + 1e-9).all()


def test_the_undelayed_bound_is_at_most_zinkevichs():
    costs = biased_costs(np.random.default_rng(0), 2)
    run = simulate(convex.OGD(convex.Ball(3), InverseSqrt(2.0)), costs)
    assert run.regret <= run.bound <= 1.5 * 2 * np.sqrt(T)


def test_strongly_convex_costs_give_logarithmic_regret():
    ball, strength = convex.Ball(3), 0.7
    costs = convex.Quadratic(biased_costs(np.random.default_rng(0), 2), strength)
    run = simulate(convex.OGD(ball, StronglyConvex(strength)), costs)
    assert run.regret <= run.bound <= (2 * strength) ** 2 * (1 + np.log(T)) / (2 * strength)
    for delay in 0, 20:
        run = simulate(convex.FollowTheLeader(ball), costs, delay)
        assert (run.curve <= run.bound_curve).all()
        assert run.regret < (delay + 1) * np.log(T)


def test_noise_rescues_the_leader_from_alternating_costs():
    costs, experts = np.array([[0.5, 0], *[[0, 1], [1, 0]] * 5000][:10_000]), convex.Simplex(2)
    assert simulate(convex.FollowTheLeader(experts), costs).regret == pytest.approx(5000, abs=1)
    runs = [simulate(convex.PerturbedLeader(experts, 0.01, seed), costs) for seed in range(200)]
    assert np.mean([run.regret for run in runs]) == pytest.approx(50, abs=12)


def test_random_leaders_claim_no_bound_against_an_adversary_that_sees_the_draw():
    experts, watcher = convex.Simplex(2), convex.Adversary(lambda t, x: x, 2000)
    for kind in convex.PerturbedLeader, convex.LazyLeader:
        run = simulate(kind(experts), watcher)
        assert run.regret >= 1000
        assert run.bound is None
