from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import Ridge

import streamcore as sc
from reference.dense import newton_step, ridge

RLS, Newton = sc.linear.RecursiveLeastSquares, sc.linear.OnlineNewtonStep


def prequential(model, X, y):
    shares = []
    for row, label in zip(X.tolist(), y.tolist(), strict=True):
        shares.append(model.predict_proba_one(x := dict(enumerate(row)))[True])
        model.learn_one(x, label)
    return np.array(shares)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("rows", "d"), [(3, 10), (500, 10), (500, 200)])
def test_least_squares_equals_batch_ridge(random, rows, d, fit_intercept):
    X = random.normal(2, 1, (rows, d)) * (random.random((rows, d)) < 0.7)
    y, weights = X @ random.normal(size=d) + random.normal(5, 1, rows), random.random(rows) + 0.1
    model = RLS(0.7, fit_intercept=fit_intercept)
    model.learn_many(X, y, weights)
    batch = Ridge(0.7, fit_intercept=fit_intercept, solver="svd").fit(X, y, weights)
    np.testing.assert_allclose(model.weights_of(range(d)), batch.coef_, rtol=0, atol=1e-9)
    assert model.intercept == pytest.approx(batch.intercept_, abs=1e-9)


def test_least_squares_takes_timestamps_beside_small_features(random):
    X = np.column_stack([1.7e9 + 60 * np.arange(2000), random.normal(0, 1e-3, 2000)])
    y = 1e-4 * (X[:, 0] - 1.7e9) + 500 * X[:, 1] + random.normal(0, 0.1, 2000)
    model = RLS(1e-6)
    model.learn_many(X, y)
    expected = Ridge(1e-6, solver="svd").fit(X, y).predict(X)
    np.testing.assert_allclose(model.predict_many(X), expected, atol=1e-6)


def test_forgetting_weighs_rows_exponentially(random):
    X, y = random.normal(size=(1500, 4)), random.normal(size=1500)
    model = RLS(forgetting=0.98)
    model.learn_many(X, y)
    expected = ridge(X, y, 0, 0.98 ** np.arange(1500)[::-1])
    np.testing.assert_allclose([*model.weights, model.intercept], expected, atol=1e-9)


@pytest.mark.parametrize("idle", [[0, 0, 0], [1, 0, 0], [1, 2, 3]], ids=str)
def test_forgetting_survives_a_million_idle_rows(random, idle):
    model, X = RLS(forgetting=0.99), random.normal(size=(1000, 3))
    model.learn_many(X, X @ [1, 2, 3])
    rows = np.tile(np.array(idle, float), (1_000_000, 1))
    model.learn_many(rows, rows @ [1, 2, 3] + random.normal(0, 0.01, len(rows)))
    np.testing.assert_allclose(model.weights, [1, 2, 3], atol=0.02)
    model.learn_many(X, X @ [-3, 0, 1])
    np.testing.assert_allclose(model.weights, [-3, 0, 1], atol=0.01)


def test_weights_are_found_by_name_and_category():
    model = RLS(1e-9, fit_intercept=False)
    model.learn_many([{"area": 2.0}, {"area": 1.0, "city": "Oslo"}], [6.0, 10.0])
    assert model.weights_of(["area", ("city", "Oslo"), "other"]) == pytest.approx([3, 7, 0])
    with pytest.raises(ValueError, match="have names"):
        _ = model.weights


def test_the_newton_step_follows_its_formula(random):
    X = random.normal(size=(300, 6))
    y = X @ random.normal(0, 2, 6) + random.normal(size=300) > 0
    shares = prequential(Newton(0.5, 0.3, 2.0, fit_intercept=False), X, y)
    assert shares.max() == pytest.approx(1 / (1 + np.exp(-2)))  # The projection took part.
    np.testing.assert_allclose(shares, newton_step(X, y, 0.5, 0.3, 2.0), atol=1e-10)


@pytest.mark.parametrize("curvature", [1 / 32, 0.5], ids=["guaranteed", "default"])
def test_the_newton_step_has_logarithmic_regret(random, curvature):
    X = random.normal(size=(64_000, 3))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    y = random.random(len(X)) < 1 / (1 + np.exp(-X @ [1, -1, 0.5]))
    shares = prequential(Newton(1, curvature, 2, fit_intercept=False), X, y)
    losses, signed = -np.log(np.where(y, shares, 1 - shares)), X * (2 * y - 1)[:, None]
    regrets = []
    for T in 1000, 8000, 64_000:
        best = minimize(lambda w, T=T: np.logaddexp(0, -signed[:T] @ w).sum(), np.zeros(3))
        assert np.linalg.norm(best.x) <= 2
        regrets.append(losses[:T].sum() - best.fun)
        assert (
            0 < regrets[-1] <= best.x @ best.x / 2 + 1.5 / curvature * np.log1p(curvature * T / 3)
        )
    assert regrets[2] < 4 * regrets[0]  # Under √T growth it would be 8 times.


def test_the_newton_step_learns_a9a_untuned(data):
    assert sc.replay(data / "a9a.libsvm.gz", model="newton").metrics["log_loss"] < 0.335


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_least_squares_gives_the_same_bits_whenever_it_is_asked(random, fit_intercept):
    X, y = random.normal(size=(900, 15)), random.normal(size=900)
    X[np.arange(900)[:, None] < 50 * np.arange(15)] = 0  # Features appear within blocks.
    eager, lazy = RLS(fit_intercept=fit_intercept), RLS(fit_intercept=fit_intercept)
    for rows in np.split(np.arange(900), [5, 256, 300, 560, 777]):
        for row in rows:
            eager.predict_one(x := dict(enumerate(X[row])))
            eager.learn_one(x, y[row])
        lazy.learn_many(X[rows], y[rows])
        assert eager == lazy
        with ThreadPoolExecutor(3) as pool:
            for predictions in pool.map(lazy.predict_many, [X] * 3):
                assert np.array_equal(predictions, eager.predict_many(X))


@pytest.mark.parametrize(("scale", "l2"), [(1, 1e-12), (1e6, 1e-12), (1e12, 1)])
def test_least_squares_takes_collinear_features_with_hardly_a_penalty(random, scale, l2):
    base = random.normal(size=(3000, 3))
    X = scale * np.column_stack([base, base @ random.normal(size=(3, 20)), base])
    y, model = base @ [1, 2, 3], RLS(l2)
    model.learn_many(X, y + random.normal(0, 0.1, 3000))
    np.testing.assert_allclose(model.predict_many(X), y, atol=0.05)


@pytest.mark.parametrize("duration", [1, 100, 1e4])
def test_least_squares_finds_a_duration_between_two_timestamps(random, duration):
    start, share = 1.7e9 + 3e7 * np.sort(random.random(9000)), random.random(9000)
    late = random.normal(size=(9000, 6)) * (np.arange(9000) > 5000)[:, None]
    X = np.column_stack([start, start + duration * share, late])
    y = share + late[:, 0] + random.normal(0, 0.1, 9000)
    model, resumed = RLS(), RLS()
    model.learn_many(X, y)
    expected = Ridge(solver="svd").fit(X, y).predict(X)
    np.testing.assert_allclose(model.predict_many(X), expected, atol=1e-5)
    for rows in np.array_split(np.arange(9000), 7):
        resumed.learn_many(X[rows], y[rows])
        resumed.predict_many(X[:1])
        resumed = resumed.copy()
    assert resumed == model
