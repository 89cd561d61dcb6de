import pickle

import numpy as np
import pytest

import streamcore as sc
from reference import convex as reference
from streamcore import convex
from streamcore.convex import simulate
from streamcore.optim import Constant, InverseSqrt, StronglyConvex

rates = pytest.mark.parametrize("rate", [Constant(0.2), InverseSqrt(0.7), StronglyConvex(2)])


def points(player, costs, delays=None):
    return simulate(player, costs, delays, keep_points=True).points


@rates
@pytest.mark.parametrize(
    ("kind", "method"), [(convex.OGD, "greedy"), (convex.LazyProjection, "lazy")]
)
def test_gradients_are_taken_where_they_were_played(kind, method, domain, rate, game):
    centers, delays = game
    expected = reference.play(method, domain, rate, lambda t, x: 2 * (x - centers[t]), delays)
    played = points(kind(domain, rate), convex.Quadratic(centers, 2), delays)
    np.testing.assert_allclose(played, expected, atol=1e-10)


@rates
@pytest.mark.parametrize(
    ("kind", "geometry", "method"),
    [
        (convex.MirrorDescent, "entropic", "exponentiated"),
        (convex.MirrorDescent, "euclidean", "greedy"),
        (convex.RegularizedLeader, "entropic", "hedge"),
        (convex.RegularizedLeader, "euclidean", "lazy"),
    ],
)
def test_each_geometry_equals_its_definition(kind, geometry, method, rate, game):
    (costs, delays), simplex = game, convex.Simplex(4)
    expected = reference.play(method, simplex, rate, lambda t, x: costs[t], delays)
    played = points(kind(simplex, rate, geometry), costs, delays)
    np.testing.assert_allclose(played, expected, atol=1e-12)


@pytest.mark.parametrize("dimension", [*range(1, 9), 33])
def test_every_unrolled_dimension_equals_the_reference(dimension, game):
    costs, ball = np.random.default_rng(0).normal(size=(80, dimension)), convex.Ball(dimension)
    expected = reference.play("greedy", ball, InverseSqrt(), lambda t, x: costs[t], game[1])
    played = points(convex.OGD(ball, InverseSqrt()), costs, game[1])
    np.testing.assert_allclose(played, expected, atol=1e-12)


def test_leaders_minimise_the_quadratics_that_have_landed(domain, game):
    centers, delays = game
    plain = points(convex.FollowTheLeader(domain), convex.Quadratic(centers, 3), delays)
    damped = points(convex.RegularizedLeader(domain, 0.5), convex.Quadratic(centers, 3), delays)
    for t in range(10, 80):
        known = centers[np.arange(80) + delays < t]
        np.testing.assert_allclose(plain[t], domain.project(known.mean(axis=0)), atol=1e-12)
        pulled = (2 * damped[0] + 3 * known.sum(axis=0)) / (2 + 3 * len(known))
        np.testing.assert_allclose(damped[t], domain.project(pulled), atol=1e-12)


def test_the_doubling_trick_uses_the_next_power_of_two_above_t_plus_d():
    player = convex.OGD(convex.Ball(1))
    moves = [player.play() for _ in range(4)]  # T + D = 4 + 10
    player.update(moves[1], [5.0])
    assert player.play().point == pytest.approx(-5 * 2 / (5 * np.sqrt(16)))


def test_defaults_do_not_depend_on_the_scale_of_the_costs(player, game):
    costs, delays = game
    if player.params.get("learning_rate"):
        player = player.clone(learning_rate=None)
    np.testing.assert_allclose(
        points(player, costs * 2.0**30, delays), points(player, costs, delays), atol=1e-12
    )


def test_a_weight_that_underflows_recovers():
    costs = [[1, 0]] * 1000 + [[0, 1]] * 1100
    assert points(convex.MirrorDescent(convex.Simplex(2), 1.0), costs)[-1, 0] > 0.99


@pytest.mark.parametrize("kind", [convex.PerturbedLeader, convex.LazyLeader])
def test_the_oracle_sees_the_landed_costs_plus_uniform_noise(kind):
    seen = []
    oracle = convex.Oracle(200, lambda cost: seen.append(cost) or np.zeros(200))
    for seed in range(20):
        player = kind(oracle, epsilon=0.25, seed=seed)
        player.update(player.play(), np.full(200, 10.3))
        player.play()
    noise = np.sort(np.ravel(seen[1::2]) - 10.3)
    assert 0 <= noise[0] < noise[-1] <= 4
    np.testing.assert_allclose(noise, np.linspace(0, 4, 4000), atol=0.13)


def test_the_lazy_leader_calls_its_oracle_about_root_t_times():
    costs = np.random.default_rng(0).random((40_000, 5))
    assert simulate(convex.LazyLeader(convex.Simplex(5)), costs).player.oracle_calls < 3 * 200


def test_a_pool_at_a_fixed_delay_is_interleaved_undelayed_learners(game):
    alone = convex.OGD(convex.Ball(4), InverseSqrt())
    pooled = points(convex.Pool(alone), game[0], 2)
    for first in range(3):
        np.testing.assert_array_equal(pooled[first::3], points(alone, game[0][first::3]))


def test_a_full_pool_refuses_and_goes_on_after_feedback():
    pool = convex.Pool(convex.OGD(convex.Ball(1)), max_learners=3)
    moves = [pool.play() for _ in range(3)]
    with pytest.raises(ValueError, match="max_learners"):
        pool.play()
    pool.update(moves[1], [1])
    with pytest.raises(ValueError, match="already had its feedback"):
        pool.update(moves[1], [1])
    assert pool.play().learner == 1


def test_live_play_equals_simulate(player, game):
    run = simulate(player, *game, keep_points=True)
    assert player.rounds == 0
    moves = reference.play_live(player, *game)
    np.testing.assert_array_equal([move.point for move in moves], run.points)
    assert player == run.player
    assert player.total_delay == run.total_delay == reference.total_delay(game[1])


@pytest.mark.parametrize("stop", [0, 1, 37])
def test_saving_with_feedback_pending_equals_the_unbroken_run(player, game, stop, tmp_path):
    unbroken = simulate(player, *game).player
    moves = reference.play_live(player, *game, stop=stop)
    player.save(tmp_path / "player.sc")
    for resumed in sc.load(tmp_path / "player.sc"), pickle.loads(pickle.dumps(player)):
        reference.play_live(resumed, *game, start=stop, moves=moves)
        assert resumed == unbroken


def test_a_cost_changes_no_play_before_it_lands(player, game):
    costs, delays = game
    before = points(player, costs, delays)
    costs[np.arange(80) + delays >= 40] *= -50
    np.testing.assert_array_equal(points(player, costs, delays)[:41], before[:41])


def test_bad_feedback_leaves_the_state_unchanged(player):
    move = player.play()
    before = player.copy()
    for bad_move, gradient in [
        (move, [1, 2, 3]),
        (move, [1, 2, 3, np.nan]),
        (move, [1, 2, 3, 1e300]),
        (move._replace(round=5), [1, 2, 3, 4]),
        (move._replace(learner=5), [1, 2, 3, 4]),
    ]:
        with pytest.raises(ValueError, match=r"gradient|no such move"):
            player.update(bad_move, gradient)
    assert player == before


@pytest.mark.parametrize(
    "kind", [convex.FollowTheLeader, convex.PerturbedLeader, convex.LazyLeader]
)
def test_an_oracle_that_fails_or_reenters_leaves_the_state_unchanged(kind):
    player = kind(convex.Oracle(2, lambda cost: trouble()))
    for trouble in player.play, lambda: player.restore(player.clone().snapshot()):  # noqa: B007
        with pytest.raises(RuntimeError, match="in use"):
            player.play()
        assert player == player.clone()


@pytest.mark.parametrize(
    ("name", "at", "value"),
    [("idle", 0, 99), ("tally", 3, 99), ("tally", 4, -1), ("seats", (1, 0), 99), ("serving", 0, 7)],
)
def test_an_inconsistent_state_is_refused(name, at, value):
    pool = convex.Pool(convex.OGD(convex.Ball(1)))
    pool.update([pool.play(), pool.play()][0], [1])
    state = pool.snapshot()
    state.arrays[name][at] = value
    with pytest.raises(ValueError, match="inconsistent"):
        pool.restore(state)


def test_a_player_refuses_a_domain_that_it_cannot_use():
    with pytest.raises(TypeError, match="Ball, Box"):
        convex.OGD(convex.Oracle(2, np.sign))
    with pytest.raises(TypeError, match="Simplex"):
        convex.MirrorDescent(convex.Ball(2), mirror="entropic")
    with pytest.raises(TypeError, match="wrapped in an Oracle"):
        convex.PerturbedLeader(np.sign)
