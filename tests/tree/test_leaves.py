"""Leaves and splits against the reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference.trees import best_split, categorical_bayes, entropy, gaussian_bayes, gini
from streamcore.tree import CVFDTClassifier, HoeffdingTreeClassifier, HoeffdingTreeRegressor

seeds = st.integers(0, 10_000)
STALE = 0.06  # Naive Bayes may use variances that lack the last sixteenth of a class.


def blobs(seed, rows=600, columns=5, classes=3, gaps=0.1):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    X = random.normal(size=(classes, columns))[y] + random.normal(size=(rows, columns))
    X = X * random.lognormal(0, 3, columns) + 100
    X[random.random(X.shape) < gaps] = np.nan
    return X, y


def root_of(model):
    return model._tree.node(model._tree.root)


@given(seeds, st.integers(1, 9))
def test_naive_bayes_matches_gaussians_fitted_to_the_rows(seed, columns):
    X, y = blobs(seed, columns=columns)
    model = HoeffdingTreeClassifier(leaves="naive_bayes", max_depth=0)
    model.learn_many(X, y)
    expected = [gaussian_bayes(X, y, x) for x in X[:8]]
    np.testing.assert_allclose(model.predict_proba_many(X[:8]), expected, atol=STALE)


@given(seeds, st.integers(1, 9), st.integers(2, 3))
def test_naive_bayes_is_exact_once_its_variances_are_fresh(seed, columns, classes):
    X, y = blobs(seed, columns=columns, classes=classes)
    weights = np.where(np.arange(len(y)) < len(y) - classes, 1, 30)
    model = HoeffdingTreeClassifier(leaves="naive_bayes", max_depth=0)
    model.learn_many(X, y, weights)
    expected = [gaussian_bayes(X.repeat(weights, axis=0), y.repeat(weights), x) for x in X[:8]]
    np.testing.assert_allclose(model.predict_proba_many(X[:8]), expected, atol=2e-3)


def test_copies_of_a_weak_feature_do_not_make_a_leaf_overconfident():
    random = np.random.default_rng(0)
    y = random.random(20_000) < 0.2
    X = np.repeat(random.normal(0.7 * y)[:, None], 30, axis=1)
    losses = {}
    for leaves in "adaptive", "majority", "naive_bayes":
        model = HoeffdingTreeClassifier(leaves=leaves, max_depth=0)
        model.learn_many(X[:10_000], y[:10_000].astype(int))
        right = np.where(y, *model.predict_proba_many(X).T[::-1])
        losses[leaves] = -np.log(right[10_000:]).mean()
    assert losses["adaptive"] < losses["majority"] + 0.02 < losses["naive_bayes"] / 2


@given(seeds)
def test_naive_bayes_matches_counts_of_categories(seed):
    random = np.random.default_rng(seed)
    y = np.arange(150) % 3
    rows = [{name: f"v{random.integers(label + 9)}" for name in "abc"} for label in y]
    model = HoeffdingTreeClassifier(leaves="naive_bayes", max_depth=0)
    model.learn_many(rows, y)
    asked = [*rows[:3], {"a": "unseen", "b": "v1"}, {}]
    expected = [categorical_bayes(rows, y, x) for x in asked]
    np.testing.assert_allclose(model.predict_proba_many(asked), expected, rtol=1e-9)


@pytest.mark.parametrize(("criterion", "impurity"), [("information_gain", entropy), ("gini", gini)])
@pytest.mark.parametrize("seed", range(8))
def test_the_split_is_the_best_of_a_direct_search(seed, criterion, impurity):
    X, y = blobs(seed)
    model = HoeffdingTreeClassifier(grace_period=len(y), tie_threshold=1, criterion=criterion)
    model.learn_many(X, y)
    _, column, threshold = best_split(X, y, impurity)
    assert (root_of(model)["feature"], root_of(model)["threshold"]) == (
        column,
        pytest.approx(threshold),
    )


def test_twin_features_split_only_once_the_bound_falls_below_the_tie_threshold():
    X = np.repeat(np.random.default_rng(0).random((3400, 1)), 2, axis=1)
    model = HoeffdingTreeClassifier(delta=1e-7, grace_period=1)
    model.learn_many(X[:3223], X[:3223, 0] > 0.5)
    assert model.n_leaves == 1
    model.learn_many(X[3223:3225], X[3223:3225, 0] > 0.5)
    assert model.n_leaves == 2


@pytest.mark.parametrize("cls", [HoeffdingTreeClassifier, HoeffdingTreeRegressor])
def test_features_that_gain_nothing_are_never_split_on(cls):
    model = cls()
    model.learn_many([{"x": i // 2 % 5, "c": f"v{i // 2 % 3}"} for i in range(9000)], [0, 1] * 4500)
    assert model.n_leaves == 1


@given(seeds)
def test_a_weight_counts_as_so_many_rows(seed):
    X, y = blobs(seed, rows=60)
    weights = np.random.default_rng(seed).integers(1, 4, 60)
    weighted, repeated = (HoeffdingTreeClassifier(leaves="naive_bayes", max_depth=0) for _ in "ab")
    weighted.learn_many(X, y, weights)
    repeated.learn_many(X.repeat(weights, axis=0), y.repeat(weights))
    for model in weighted, repeated:  # A heavy row of each class brings its variances up to date.
        model.learn_many(X[:3], y[:3], np.full(3, 10))
    np.testing.assert_allclose(
        weighted.predict_proba_many(X), repeated.predict_proba_many(X), atol=1e-6
    )


@given(seeds, st.integers(300, 900))
def test_a_cvfdt_leaf_knows_exactly_its_window(seed, window):
    X, y = blobs(seed, rows=1500)
    X[:300] = X[:300][::-1]
    model = CVFDTClassifier(window=window, leaves="naive_bayes", max_depth=0)
    model.learn_many(X, y)
    assert root_of(model)["tally"] == np.bincount(y[-window:]).tolist()
    expected = [gaussian_bayes(X[-window:], y[-window:], x) for x in X[:8]]
    np.testing.assert_allclose(model.predict_proba_many(X[:8]), expected, atol=STALE)


def test_cvfdt_forgets_categories_too():
    rows = [{"a": f"v{i % 7}", "b": f"v{i // 100}"} for i in range(500)]
    y = np.arange(500) % 7 // 3
    model = CVFDTClassifier(window=150, leaves="naive_bayes", max_depth=0)
    model.learn_many(rows, y)
    expected = [categorical_bayes(rows[-150:], y[-150:], x) for x in rows[::50]]
    np.testing.assert_allclose(model.predict_proba_many(rows[::50]), expected, rtol=1e-9)


@given(seeds)
def test_a_regression_split_leaves_the_least_variance(seed):
    random = np.random.default_rng(seed)
    X = random.integers(20, size=(400, 3)).astype(float)
    y = 1e9 + 5 * np.sin(X[:, seed % 3] / 6) + random.normal(size=400)
    model = HoeffdingTreeRegressor(grace_period=400, tie_threshold=1, leaves="mean")
    model.learn_many(X, y)
    sides = [X[:, column] <= edge for column in range(3) for edge in range(19)]
    best = min(sides, key=lambda s: y[s].var() * s.sum() + y[~s].var() * (~s).sum())
    expected = np.where(best, y[best].mean(), y[~best].mean())
    np.testing.assert_allclose(model.predict_many(X), expected, rtol=0, atol=1e-4)


def test_a_linear_leaf_fits_a_plane_at_any_scale():
    X = np.random.default_rng(0).random((3000, 3)) * [1e-6, 1, 1e9]
    y = X @ [1e6, -2, 3e-9]
    model = HoeffdingTreeRegressor(max_depth=0)
    model.learn_many(X, y)
    assert np.std(model.predict_many(X) - y) < 0.05 * y.std()


def test_naive_bayes_on_thousands_of_features_does_not_underflow():
    X, y = blobs(0, rows=90, columns=2000)
    model = HoeffdingTreeClassifier(leaves="naive_bayes")
    model.learn_many(X, y)
    assert (model.predict_many(X) == y).all()


def test_a_flag_divides_the_classes_exactly():
    random = np.random.default_rng(0)
    flag = random.random(1000) < 0.1
    y = random.random(1000) < np.where(flag, 0.9, 0.2)
    model = HoeffdingTreeClassifier(grace_period=1000)
    model.learn_many(flag[:, None], y)
    tallies = [sorted(model._tree.node(child)["tally"]) for child in root_of(model)["children"]]
    np.testing.assert_allclose(tallies, [sorted(np.bincount(y[side])) for side in (~flag, flag)])
