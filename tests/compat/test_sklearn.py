import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import streamcore as sc
from streamcore.compat import to_sklearn

# These keep sums, so neither the order of rows nor how a weight is split up matters to them.
ORDER_FREE = (
    sc.linear.RecursiveLeastSquares,
    sc.naive_bayes.GaussianNB,
    sc.naive_bayes.MultinomialNB,
    sc.naive_bayes.BernoulliNB,
    sc.decomposition.IncrementalPCA,
    sc.compose.StandardScaler,
)
ORDER_MATTERS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "the check shuffles the rows, and an online learner depends on their order",
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_check_estimator_passes(model):
    exempt = {} if isinstance(model, ORDER_FREE) else ORDER_MATTERS
    results = check_estimator(to_sklearn(model), expected_failed_checks=exempt)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_grid_search_reaches_nested_parameters_through_a_pipeline():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    model = sc.linear.LogisticRegression("ftrl", bits=8)
    steps = make_pipeline(
        StandardScaler(), to_sklearn(sc.decomposition.IncrementalPCA(5)), to_sklearn(model)
    )
    grid = {"sklearnclassifier__model__optimizer__l1": [1e6, 0.1]}
    search = GridSearchCV(steps, grid, cv=3).fit(X, y)
    assert search.best_estimator_[-1].model_.optimizer.l1 == 0.1
    assert search.best_score_ > 0.93
    assert model == sc.linear.LogisticRegression("ftrl", bits=8)


def test_partial_fit_in_pieces_equals_fit_even_when_a_class_comes_late():
    X, y = datasets.load_iris(return_X_y=True)
    y = np.array(["b", "a", "A"])[y]
    whole, pieces = (to_sklearn(sc.naive_bayes.GaussianNB()) for _ in range(2))
    for start in range(0, 150, 30):
        pieces.partial_fit(X[start : start + 30], y[start : start + 30])
    assert pieces.classes_.tolist() == ["A", "a", "b"]
    np.testing.assert_allclose(pieces.predict_proba(X), whole.fit(X, y).predict_proba(X))


@pytest.mark.parametrize("labels", [("up", "down"), (1, 0), (1, -1), ("yes", "no")], ids=str)
def test_partial_fit_goes_on_from_a_trained_model(labels):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y, model = np.where(X[:, 0] > 0, *labels), sc.linear.OnlineNewtonStep()
    model.learn_many(X[:190], y[:190])
    estimator = to_sklearn(model).partial_fit(X[190:], y[190:])
    model.learn_many(X[190:], y[190:])
    assert estimator.model_ == model
    assert estimator.classes_.tolist() == sorted(labels)
    assert estimator.score(X, y) > 0.9


def test_strings_in_a_frame_are_categories():
    frame = pd.DataFrame({"site": ["news", "shop"] * 30, "visits": 1.0})
    estimator = to_sklearn(sc.linear.LogisticRegression(bits=8)).fit(frame, frame.site == "shop")
    assert estimator.score(frame, frame.site == "shop") == 1


def test_neither_library_is_needed_until_its_adapter_is():
    script = """
import sys, streamcore as sc
sys.modules["sklearn"] = sys.modules["river"] = None
assert dict(sc.registry.entries("MODELS"))
sc.compat.to_sklearn(sc.linear.RecursiveLeastSquares())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ImportError: to_sklearn needs scikit-learn" in result.stderr
