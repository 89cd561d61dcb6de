import numpy as np
import pytest

from streamcore import convex
from streamcore.convex import simulate


@pytest.mark.parametrize("quadratic", [False, True])
def test_the_curve_is_the_regret_of_each_prefix(domain, game, quadratic):
    rows, delays = game
    costs = convex.Quadratic(rows, 2) if quadratic else rows
    run = simulate(convex.OGD(domain), costs, delays, keep_points=True)

    def total(x, t):
        return np.sum((x - rows[:t]) ** 2 if quadratic else x * rows[:t])

    for t in range(1, 81):
        best = domain.project(rows[:t].mean(0)) if quadratic else domain.minimize(rows[:t].sum(0))
        assert run.curve[t - 1] == pytest.approx(total(run.points[:t], t) - total(best, t))
    np.testing.assert_allclose(run.best, best)
    assert run.losses.sum() == pytest.approx(total(run.points, 80))


def test_python_functions_equal_the_compiled_costs(domain, game):
    rows, delays = game
    targets = rows @ [1, -1, 0.5, 0]
    pairs = [
        (rows, [lambda x, c=c: (c @ x, c) for c in rows]),
        (convex.Quadratic(rows), [lambda x, c=c: ((x - c) @ (x - c) / 2, x - c) for c in rows]),
        (
            convex.SquaredError(rows, targets),
            [
                lambda x, a=a, y=y: ((a @ x - y) ** 2 / 2, (a @ x - y) * a)
                for a, y in zip(rows, targets, strict=True)
            ],
        ),
    ]
    for pair in pairs:
        compiled, called = (simulate(convex.OGD(domain), costs, delays) for costs in pair)
        np.testing.assert_allclose(called.losses, compiled.losses, atol=1e-10)
        assert called.regret == pytest.approx(compiled.regret, abs=1e-6)
        assert called.tolerance < 1e-5


def test_the_search_finds_the_median_of_absolute_costs_and_says_how_close_it_is(game):
    rows = game[0][:21]
    costs = [lambda x, c=c: (np.abs(x - c).sum(), np.sign(x - c)) for c in rows]
    player = convex.OGD(convex.Ball(4, 3))
    searched, exact = simulate(player, costs), simulate(player, costs, best=np.median(rows, axis=0))
    assert -1e-9 <= exact.regret - searched.regret <= min(searched.tolerance + 1e-9, 1e-3)


def test_least_squares_on_bike_rentals_finds_the_batch_fit(data):
    pandas = pytest.importorskip("pandas")
    table = pandas.read_csv(data / "bike_hours.csv.gz").select_dtypes("number").dropna()
    table = table.loc[:, table.std() > 0]
    table = ((table - table.mean()) / table.std()).to_numpy()
    features, targets = table[:, :4], table[:, -1]
    run = simulate(convex.OGD(convex.Ball(4, 2)), convex.SquaredError(features, targets), 24)
    np.testing.assert_allclose(run.best, np.linalg.lstsq(features, targets)[0], atol=1e-5)
    assert run.regret <= run.bound


def test_an_oracle_equals_the_domain_that_it_solves(game):
    experts = convex.Simplex(4)
    for kind in convex.PerturbedLeader, convex.LazyLeader:
        given = simulate(kind(convex.Oracle(4, experts.minimize, l1_diameter=2)), *game)
        built_in = simulate(kind(experts), *game)
        assert (given.regret, given.bound) == (built_in.regret, built_in.bound)


def test_a_run_goes_on_from_a_used_player_but_claims_no_bound(player, game):
    costs = game[0]
    rest = simulate(simulate(player, costs[:30]).player, costs[30:])
    assert rest.player == simulate(player, costs).player
    assert rest.bound is None


def test_spellings_of_delays_and_costs_agree(game):
    player, costs = convex.OGD(convex.Ball(4)), game[0]
    regret = simulate(player, costs, 3).regret
    assert simulate(player, costs.tolist(), [3.0] * 80).regret == regret
    assert simulate(player, np.asfortranarray(costs), np.full(80, 3, np.uint8)).regret == regret
    assert simulate(player, iter(costs), 3).regret == regret
    for never in convex.NEVER, 2**63 - 1, 80:
        run = simulate(player, costs, never)
        assert (run.player.waiting, run.total_delay) == (80, 80 * 81 // 2)


def test_costs_of_zero_give_no_regret(player):
    run = simulate(player, np.zeros((5, 4)), 1)
    assert run.regret == 0
    assert run.bound in (0, None)


@pytest.mark.parametrize(
    ("costs", "delays", "message"),
    [
        ([[1, 0], [np.nan, 0]], None, "round 1: .*finite"),
        ([[1, 0, 0]], None, "3 columns"),
        ([1, 0], None, "shape"),
        ([], None, "some rounds"),
        ([[1, 0], [1]], None, "array of numbers"),
        ([[1, 0]] * 2, [0, -1], "round 1: a delay"),
        ([[1, 0]] * 2, [0.5, 1], "round 0: a delay"),
        ([[1, 0]] * 2, [0, np.nan], "round 1: a delay"),
        ([[1, 0]] * 2, [0], "2 rounds"),
        ([[1, 0]] * 2, "3", "whole numbers"),
        ([lambda x: 1.0], None, r"round 0: .*\(value, gradient\)"),
        ([lambda x: (np.inf, x)], None, "round 0: .*finite"),
        (convex.SquaredError([[1, 0]], [1, 2]), None, "2 targets"),
        (convex.Adversary(lambda t, x: [1], 3), None, "round 0: the adversary"),
    ],
)
def test_bad_input_is_named(costs, delays, message):
    with pytest.raises(ValueError, match=message):
        simulate(convex.OGD(convex.Ball(2)), costs, delays)
