"""Recovery from drift, and accuracy on real data."""

import numpy as np
import pandas as pd
import pytest

import streamcore as sc
from streamcore.ensemble import AdaptiveRandomForestClassifier as Forest
from streamcore.tree import (
    CVFDTClassifier,
    HoeffdingAdaptiveTreeClassifier,
    HoeffdingTreeClassifier,
)

ADAPTIVE = [HoeffdingAdaptiveTreeClassifier(), CVFDTClassifier(window=10_000), Forest(n_trees=5)]


def accuracy_after_drift(model):
    """Learn one rule on 60,000 rows and another on 15,000, and test on the second."""
    X = np.random.default_rng(0).random((80_000, 5))
    old, new = X[:, 0] + X[:, 1] > 1, (X[:, 2] > 0.5) & (X[:, 3] > 0.3)
    model.learn_many(X[:75_000], np.r_[old[:60_000], new[60_000:75_000]])
    return np.mean(model.predict_many(X[75_000:]) == new[75_000:])


@pytest.mark.parametrize("model", ADAPTIVE, ids=repr)
def test_adaptive_models_recover_from_an_abrupt_drift_while_the_plain_tree_lags(model):
    model = model.clone()
    assert (
        accuracy_after_drift(model) > 0.95 > 0.9 > accuracy_after_drift(HoeffdingTreeClassifier())
    )
    assert model.n_replacements > 0


@pytest.mark.parametrize("model", ADAPTIVE, ids=repr)
def test_adaptive_models_lose_little_on_a_stationary_stream(model):
    X, y = sc.streams.SEA(60_000, noise=0.1).arrays()
    errors = []
    for each in model.clone(), HoeffdingTreeClassifier():
        each.learn_many(X[:50_000], y[:50_000])
        errors.append(np.mean(each.predict_many(X[50_000:]) != y[50_000:]))
    assert errors[0] < errors[1] + 0.01


def test_threads_change_nothing_in_a_forest_but_its_seed_does():
    X, y = sc.streams.SEA(8000, sc.streams.Abrupt([4000]), concepts=(2, 3)).arrays()
    alone, threaded, other = Forest(seed=1), Forest(seed=1), Forest(seed=2)
    alone.threads, threaded.threads = 1, 4
    for forest in alone, threaded, other:
        forest.learn_many(X, y)
    assert alone == threaded
    assert not np.array_equal(alone.predict_proba_many(X), other.predict_proba_many(X))


@pytest.mark.parametrize(
    ("models", "better_peer"),
    [
        ([HoeffdingTreeClassifier()], 0.8029),
        ([HoeffdingAdaptiveTreeClassifier()], 0.8353),
        ([Forest(seed=seed) for seed in range(5)], 0.8913),
    ],
)
def test_accuracy_on_electricity_is_within_half_a_point_of_the_peers(data, models, better_peer):
    frame = pd.read_csv(data / "electricity.csv.zip")
    runs = [sc.replay(frame, label="class", model=model) for model in models]
    assert np.mean([run.metrics["accuracy"] for run in runs]) >= better_peer - 0.005


@pytest.mark.parametrize("max_features", [0.6, "all"])
def test_the_order_of_keys_changes_nothing_in_a_forest(max_features):
    rows, y = zip(*sc.streams.Agrawal(3000), strict=True)
    forward, backward = (Forest(n_trees=3, max_features=max_features) for _ in "ab")
    forward.learn_many(list(rows), y)
    backward.learn_many([dict(reversed(x.items())) for x in rows], y)
    asked = list(rows[:200])
    np.testing.assert_array_equal(
        forward.predict_proba_many(asked), backward.predict_proba_many(asked)
    )


def test_a_tree_beats_the_base_rate_on_census_data(data):
    run = sc.replay(data / "a9a.libsvm.gz", model="hoeffding-tree")
    assert run.metrics["log_loss"] < 0.45  # The base rate gives 0.55.


def test_the_regressor_explains_most_of_the_variance_of_bike_rentals(data):
    frame = pd.read_csv(data / "bike_hours.csv.gz").drop(columns=["casual", "registered"])
    run = sc.replay(frame, label="cnt", model="regression-tree")
    assert run.metrics["rmse"] < 0.6 * frame["cnt"].std()
