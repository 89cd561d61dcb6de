"""Losses, moving-mean and implicit optimizers, averaging, mini-batches and margin learners."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model

import streamcore as sc
from reference.family import SLOPES, descent, moving_mean_descent, with_intercept
from streamcore import checks, linear
from streamcore.optim import OGD, AdaGrad, Adam, ImplicitSGD, RMSProp

MODELS = {
    "log": linear.LogisticRegression,
    "squared": linear.LinearRegression,
    "hinge": linear.LinearSVM,
    "huber": linear.HuberRegression,
    "quantile": linear.QuantileRegression,
    "poisson": linear.PoissonRegression,
}


def sample(loss="squared", rows=300):
    random = np.random.default_rng(1)
    X = random.normal(size=(rows, 5)) * (random.random((rows, 5)) < 0.7)
    counts = random.poisson(np.exp(0.5 * X[:, 0] - 0.3 * X[:, 1])).astype(float)
    return X, 1.0 * (counts > 0) if loss in ("log", "hinge") else counts


def fitted(model, X, y):
    model.learn_many(X, y)
    return np.append(model.weights[: X.shape[1]], model.intercept)


@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize("loss", MODELS)
def test_each_loss_descends_as_the_reference(loss, batch_size):
    X, y = sample(loss)
    model = MODELS[loss](optimizer=OGD(0.03, l2=0.1), bits=4, batch_size=batch_size)
    expected = descent(X, y, SLOPES[loss], 0.03, 0.1, batch_size)[-1]
    assert fitted(model, X, y) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("l2", "batch_size"), [(0, 1), (0.1, 1), (5, 1), (20, 1), (0.1, 4)])
def test_averaging_predicts_with_the_mean_iterate(l2, batch_size):
    X, y = sample("log")
    model = linear.LogisticRegression(OGD(0.05, l2), bits=4, average=True, batch_size=batch_size)
    mean = descent(X, y, SLOPES["log"], 0.05, l2, batch_size).mean(axis=0)
    assert fitted(model, X, y) == pytest.approx(mean, abs=1e-9)
    expected = SLOPES["log"](with_intercept(X) @ mean, 0)
    assert model.predict_proba_many(X)[:, 1] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("optimizer", ["adagrad", "ftrl", "adam", "rmsprop", "implicit"])
def test_averaging_leaves_the_iterates_of_any_optimizer_alone(optimizer):
    X, y = sample(rows=60)
    plain = linear.LinearRegression(optimizer, bits=4)
    iterates = [fitted(plain, X[i : i + 1], y[i : i + 1]) for i in range(len(X))]
    assert fitted(plain.clone(average=True), X, y) == pytest.approx(np.mean(iterates, axis=0))


@pytest.mark.parametrize(
    ("optimizer", "terms"),
    [(Adam(0.01), (0.9, 0.999, True)), (RMSProp(0.01, rho=0.9), (0, 0.9, False))],
)
def test_adam_and_rmsprop_equal_the_reference(optimizer, terms):
    X, y = sample()
    expected = moving_mean_descent(X, y, 0.01, *terms)
    assert fitted(linear.LinearRegression(optimizer, bits=4), X, y) == pytest.approx(expected)


@given(
    loss=st.sampled_from(["log", "squared", "huber", "poisson"]),
    rate=st.floats(1e-3, 1e3),
    l2=st.sampled_from([0, 0.5]),
    weight=st.floats(0.1, 10),
)
def test_an_implicit_step_uses_the_gradient_at_its_end(loss, rate, l2, weight):
    X, y = sample(loss, 6)
    model = MODELS[loss](optimizer=ImplicitSGD(rate, l2), bits=4, fit_intercept=False)
    before = fitted(model, X[:5], y[:5])[:-1]
    model.learn_many(X[5:], y[5:], [weight])
    after = model.weights[:5]
    gradient = weight * SLOPES[loss](X[5] @ after, y[5]) * X[5] + l2 * after
    assert after == pytest.approx(before - rate * gradient, abs=1e-6)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_implicit_steps_are_stable_where_explicit_ones_diverge(loss):
    X, y = sample(loss, 3000)
    assert abs(fitted(MODELS[loss](ImplicitSGD(5), bits=4), X, y)).max() < 10
    try:
        size = abs(fitted(MODELS[loss](OGD(5), bits=4), X, y)).max()
    except sc.InputError:
        size = np.inf
    assert size > 1000


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("optimizer", ["ogd", "adagrad", "ftrl", "adam"])
def test_the_shortcut_for_full_dense_rows_changes_no_bit(optimizer, bits):
    X = np.random.default_rng(0).normal(0, 0.1, (50, 41))
    X[::5, 7], X[::7, 3] = 0, np.nan
    dense, padded = (linear.LinearRegression(optimizer, bits) for _ in range(2))
    dense.learn_many(X, X[:, 0])
    padded.learn_many(np.column_stack([X, np.zeros(50)]), X[:, 0])
    assert dense == padded
    if (optimizer, bits) == ("adam", 8):
        expected = moving_mean_descent(np.nan_to_num(X), X[:, 0], 0.005, 0.9, 0.999, True)
        assert dense.weights[:41] == pytest.approx(expected[:41])


def test_an_implicit_quantile_step_stops_at_the_label():
    model = linear.QuantileRegression(0.9, ImplicitSGD(1.0), bits=4)
    model.learn_one({}, 100.0)
    assert model.intercept == pytest.approx(0.9)
    model.learn_one({}, 0.85)
    assert model.intercept == pytest.approx(0.85)


@pytest.mark.parametrize("normalize", [False, True])
@given(seed=st.integers(0, 999), margin=st.floats(0.1, 0.5))
def test_the_perceptron_keeps_its_mistake_bound(normalize, seed, margin):
    X = np.random.default_rng(seed).uniform(-1, 1, (300, 3))
    X = X[abs(X @ [0.6, 0.8, 0]) >= margin]
    model, mistakes = linear.Perceptron(normalize, bits=2, fit_intercept=False), 0
    for x, sign in zip(X, np.sign(X @ [0.6, 0.8, 0]), strict=True):
        mistakes += sign * (model.weights[:3] @ x) <= 0
        model.learn_one(dict(enumerate(x)), sign)
    assert 1 <= mistakes <= (X**2).sum(axis=1).max() / margin**2


def test_margin_learners_equal_scikit_learns():
    X, y = sample("hinge")
    once = {"shuffle": False, "fit_intercept": False}
    aggressive = once | {"learning_rate": "pa1", "eta0": 0.3, "penalty": None}
    for ours, theirs in [
        (linear.Perceptron(False), linear_model.Perceptron(**once)),
        (linear.PassiveAggressiveClassifier(0.3), linear_model.SGDClassifier(**aggressive)),
    ]:
        expected = theirs.partial_fit(X, y, classes=[0, 1]).coef_[0]
        assert fitted(ours.clone(bits=4, fit_intercept=False), X, y)[:-1] == pytest.approx(expected)
    ours = linear.PassiveAggressiveRegressor(0.3, bits=4, fit_intercept=False)
    theirs = linear_model.SGDRegressor("epsilon_insensitive", **aggressive).partial_fit(X, y)
    assert fitted(ours, X, y)[:-1] == pytest.approx(theirs.coef_)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.99])
def test_the_default_finds_a_quantile_at_any_scale(quantile, scale):
    random = np.random.default_rng(0)
    X = random.normal(1000, 10, (30_000, 3))
    y = scale * (X[:, 0] + random.exponential(5, len(X)))
    model = linear.QuantileRegression(quantile, bits=4)
    weights = fitted(model, X, y)
    assert np.mean(y < model.predict_many(X)) == pytest.approx(quantile, abs=0.04)
    assert weights[0] / scale == pytest.approx(1, abs=0.15)
    assert with_intercept(X) @ weights == pytest.approx(model.predict_many(X))


@pytest.mark.parametrize("first_outlier", [0, 1, 40])
def test_the_default_huber_model_ignores_wild_labels(first_outlier):
    X, _ = sample(rows=10_000)
    y = 50 + 3 * X[:, 0] + np.random.default_rng(0).normal(size=len(X))
    y[first_outlier::50] = 1e9
    assert fitted(linear.HuberRegression(bits=4), X, y) == pytest.approx(
        [3, 0, 0, 0, 0, 50], abs=0.2
    )


@pytest.mark.parametrize("level", [-2, 1, 8])
def test_the_default_poisson_model_finds_log_rates(level):
    X, _ = sample(rows=40_000)
    y = np.random.default_rng(0).poisson(np.exp(level + 0.5 * X[:, 0]))
    expected = [0.5, 0, 0, 0, 0, level]
    assert fitted(linear.PoissonRegression(bits=4), X, y) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("optimizer", ["auto", "adagrad", "implicit"])
def test_a_negative_count_is_refused_and_leaves_no_trace(optimizer):
    model = linear.PoissonRegression(optimizer, bits=4)
    with pytest.raises(ValueError, match="-2 is below 0"):
        model.learn_one({0: 3.0}, -2.0)
    with pytest.raises(sc.InputError, match="row 1"):
        model.learn_many([[1.0], [2.0]], [1, -2])
    assert model == model.clone()


def test_the_default_svm_is_accurate_on_real_data(data):
    assert sc.replay(data / "a9a.libsvm.gz", model="svm").metrics["accuracy"] > 0.835


def test_the_default_quantile_model_covers_real_demand(data, tmp_path):
    import pandas as pd

    path, scores = data / "bike_hours.csv.gz", tmp_path / "scores.csv"
    model = linear.QuantileRegression(0.9)
    sc.replay(path, label="cnt", drop=["casual", "registered"], model=model, predictions=scores)
    covered = pd.read_csv(path).cnt < pd.read_csv(scores).prediction
    assert covered.mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"average": True},
        {"batch_size": 4},
        {"optimizer": "ogd", "batch_size": 0},
        {"optimizer": "implicit", "batch_size": 4},
        {"optimizer": AdaGrad(l2=0.1), "average": True},
    ],
)
def test_options_that_cannot_apply_are_refused(options):
    with pytest.raises(ValueError, match=r"average|batch_size"):
        linear.LinearSVM(**options)


@pytest.mark.parametrize(
    "options", [{"average": True}, {"batch_size": 16}, {"average": True, "batch_size": 3}]
)
def test_averaged_and_batched_models_conform(options):
    for check in checks.CHECKS:
        if check is not checks.one_huge_value_does_not_ruin_the_model:
            check(linear.LogisticRegression(OGD(0.1, l2=0.01), bits=8, **options))


def test_a_state_with_too_many_waiting_entries_is_refused():
    model = linear.LinearRegression("ogd", bits=4, batch_size=8)
    state = model.snapshot()
    state.arrays["learner/entries"][0] = 10**6
    with pytest.raises(ValueError, match="mini-batch"):
        model.restore(state)
