import math

import numpy as np
import pytest
from sklearn import datasets
from sklearn import naive_bayes as batch

import streamcore as sc


def assert_agree(name, X, y, weights=None, tolerance=1e-9, **theirs):
    model = getattr(sc.naive_bayes, name)(*[1e-30] * bool(theirs))
    model.learn_many(X, y, weights)
    expected = getattr(batch, name)(**theirs).fit(X, y, weights).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba_many(X), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB"])
def test_counts_agree_with_the_batch_fit(name, digits, random):
    X, y = digits
    assert_agree(name, 16 * X[:, X.any(axis=0)], y, random.random(len(y)) + 0.1)


def test_gaussians_agree_with_the_batch_fit(random):
    X, y = datasets.load_wine(return_X_y=True)
    X[:20, 3] = 0  # A feature that appears late was zero until then.
    assert_agree("GaussianNB", X, y, random.random(len(y)) + 0.1, var_smoothing=0)
    assert_agree("GaussianNB", *datasets.load_iris(return_X_y=True), tolerance=1e-6)


@pytest.mark.parametrize("name", sc.naive_bayes.__all__)
def test_2000_features_do_not_underflow(name, random):
    X, y = random.poisson(1.0, (300, 2000)) * 30.0, random.integers(3, size=300)
    assert_agree(name, X, y, tolerance=1e-6)


def test_a_missing_value_is_left_out(random):
    X, y = random.normal(size=(200, 2)), random.integers(2, size=200)
    both, first = sc.naive_bayes.GaussianNB(), sc.naive_bayes.GaussianNB()
    X[::3, 0] = math.nan
    both.learn_many(X, y)
    first.learn_many(X[:, :1], y)
    assert both.predict_proba_one({0: 0.4, 1: None}) == first.predict_proba_one({0: 0.4})
    densities = [
        np.mean(y == c) * np.exp(-((0.4 - np.nanmean(v)) ** 2) / 2 / np.nanvar(v)) / np.nanstd(v)
        for c, v in enumerate([X[y == 0, 0], X[y == 1, 0]])
    ]
    assert first.predict_proba_one({0: 0.4})[1] == pytest.approx(densities[1] / sum(densities))


def test_a_negative_count_is_refused_and_leaves_no_trace():
    model = sc.naive_bayes.MultinomialNB()
    model.learn_many([[1, 2]], ["a"])
    before = model.copy()
    with pytest.raises(sc.InputError, match="row 0: a count cannot be negative"):
        model.learn_many([[1, -2]], ["a"])
    assert model == before


def test_bernoulli_learns_a9a(data):
    assert sc.replay(data / "a9a.libsvm.gz", model="bernoulli-nb").metrics["accuracy"] > 0.79
