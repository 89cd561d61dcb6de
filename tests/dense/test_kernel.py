import numpy as np
import pytest

import streamcore as sc
from reference.dense import kernel_descent
from streamcore.kernel import RBF, KernelClassifier, KernelRegressor, Linear, Polynomial

KERNELS = [
    (RBF(0.7), lambda a, b: np.exp(-0.7 * np.sum((a - b) ** 2))),
    (Polynomial(3, 0.1, 0.5), lambda a, b: (0.1 * a @ b + 0.5) ** 3),
]
SLOPES = {
    "squared": lambda m, y: m - y,
    "huber": lambda m, y: np.clip(m - y, -1.345, 1.345),
    "quantile": lambda m, y: np.sign(m - y) / 2,
    "insensitive": lambda m, y: np.sign(m - y) * (abs(m - y) > 0.1),
    "poisson": lambda m, y: np.exp(m) - y,
    "log": lambda m, y: 1 / (1 + np.exp(-m)) - y,
    "hinge": lambda m, y: (1 - 2 * y) * ((2 * y - 1) * m < 1),
    "perceptron": lambda m, y: (1 - 2 * y) * ((2 * y - 1) * m <= 0),
}


@pytest.mark.parametrize("loss", SLOPES)
@pytest.mark.parametrize(("kernel", "formula"), KERNELS, ids=["rbf", "polynomial"])
def test_the_recursion_follows_its_formula(random, kernel, formula, loss):
    X, classifies = random.normal(size=(90, 3)), loss in ("log", "hinge", "perceptron")
    y = (X[:, 0] * X[:, 1] > 0) * 1.0 if classifies else np.abs(X[:, 0] * 2)
    cls = KernelClassifier if classifies else KernelRegressor
    model = cls(kernel, loss, learning_rate=0.05, l2=0.1, budget=None)
    model.learn_many(X, y)
    margins = kernel_descent(X, y, formula, SLOPES[loss], 0.05, 0.1)
    if classifies:
        ours, expected = model.predict_proba_many(X)[:, 1], 1 / (1 + np.exp(-margins))
    else:
        ours, expected = model.predict_many(X), np.exp(margins) if loss == "poisson" else margins
    np.testing.assert_allclose(ours, expected, atol=1e-11)


def test_the_linear_kernel_equals_sgd(random):
    X, rate = random.normal(size=(600, 7)), sc.optim.InverseSqrt(0.3)
    y = X @ random.normal(size=7) > 0
    dual = KernelClassifier(Linear(), learning_rate=rate, budget=None)
    primal = sc.linear.LogisticRegression(sc.optim.OGD(rate), bits=4, fit_intercept=False)
    for model in dual, primal:
        model.learn_many(X, y)
    np.testing.assert_allclose(dual.predict_proba_many(X), primal.predict_proba_many(X), atol=1e-12)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e5])
def test_the_defaults_learn_a_ring_at_any_scale_within_the_budget(random, scale):
    X, model = random.normal(size=(6000, 2)), KernelClassifier()
    y = np.linalg.norm(X, axis=1) > 1.2
    model.learn_many(scale * X[:5000], y[:5000])
    assert model.n_support_vectors == 256
    assert np.mean(model.predict_many(scale * X[5000:]) == y[5000:]) > 0.96


def test_a_full_budget_still_learns_a_new_region(random):
    model, X = KernelClassifier(RBF(1.0), budget=32), random.normal(size=(3000, 2))
    y = X[:, 0] > 0
    model.learn_many(X, y)
    model.learn_many(X + 50, ~y)
    assert np.mean(model.predict_many(X + 50) == ~y) > 0.9


def test_divergence_is_an_error_and_not_nan():
    model = KernelRegressor("linear", learning_rate=10.0)
    with pytest.raises(sc.InputError, match="lower the learning rate"):
        model.learn_many(np.full((500, 1), 10.0), np.ones(500))


def test_a_negative_count_is_refused():
    with pytest.raises(ValueError, match="below 0"):
        KernelRegressor(loss="poisson").learn_one({0: 1.0}, -1.0)


def test_it_learns_a9a_untuned(data):
    assert sc.replay(data / "a9a.libsvm.gz", model="kernel").metrics["accuracy"] > 0.83
