import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamcore as sc
from _streamcore.core.batch import BadRow, Batch
from streamcore import checks, ensemble

LOGISTIC = sc.linear.LogisticRegression(bits=6)
LINEAR = sc.linear.LinearRegression(bits=6)
# Settings under which members are replaced within a few hundred rows.
HASTY = {"window": 120, "period": 70, "n_models": 4, "detector": sc.drift.ADWIN(0.9, clock=4)}
NAMES = [name for name in ensemble.MODELS if "forest" not in name]
ADAPTIVE = [name for name in NAMES if not name.startswith("bagging")]


def wrapped(name, classifier=LOGISTIC, regressor=LINEAR, **wanted):
    cls = ensemble.MODELS[name]
    params = {key: value for key, value in wanted.items() if key in cls.parameter_names()}
    return cls(regressor if name.endswith("regressor") else classifier, **params)


def turning(name, rows, at, seed=0):
    """A plane whose first two columns change their sign at a row."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    y = np.where(np.arange(rows) < at, 1, -1) * (X[:, 0] + X[:, 1]) + X[:, 2] / 2
    y += random.normal(0, 0.2, rows)
    return X, y if name.endswith("regressor") else (y > 0).astype(float)


def prequential(model, X, y, weights=None, step=None):
    """The predictions made before learning, and the refused rows."""
    weights = np.ones(len(y)) if weights is None else weights
    batch, out, start, refused = Batch.over(X), np.zeros((len(y), model._width())), 0, []
    while start < len(y):
        stop = min(start + (step or len(y)), len(y))
        try:
            model._run(batch, y, weights, out, start, stop)
        except BadRow as error:
            refused.append(error.row)
            out[error.row], stop = 0, error.row + 1
        start = stop
    return out, refused


@pytest.mark.parametrize("name", NAMES)
def test_conforms_while_members_are_replaced(name):
    for check in checks.CHECKS:
        if check is not checks.one_huge_value_does_not_ruin_the_model:
            check(wrapped(name, **HASTY))


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=4)
@given(seed=st.integers(0, 99), step=st.integers(32, 3000))
def test_threads_and_blocks_give_the_bits_of_single_rows(name, seed, step):
    X, y = turning(name, 3000, 1500, seed)
    weights = np.random.default_rng(seed).choice([-1, 0, 0.5, 1, 1, 1, 1, 2], 3000)
    y[::11] = math.nan
    by_row = wrapped(name, **HASTY | {"period": 600})
    expected, _ = prequential(by_row, X, y, weights, step=1)
    for threads, rows in (1, step), (3, None):
        model = by_row.clone()
        model.threads = threads
        assert np.array_equal(prequential(model, X, y, weights, rows)[0], expected)
        assert model == by_row


@pytest.mark.parametrize("name", [name for name in NAMES if name.endswith("regressor")])
def test_refused_rows_are_the_same_on_any_number_of_threads(name):
    fragile = sc.linear.LinearRegression(sc.optim.OGD(learning_rate=0.01), bits=6)
    X, y = turning(name, 3000, 3000)
    X[300::200] = 1e308 * np.random.default_rng(0).uniform(0.3, 1.7, (14, 3))
    by_row, threaded = (wrapped(name, regressor=fragile, n_models=4) for _ in range(2))
    threaded.threads = 3
    (expected, refused), (out, also) = (
        prequential(by_row, X, y, step=1),
        prequential(threaded, X, y),
    )
    assert refused == also != []
    assert np.array_equal(out, expected)
    assert threaded == by_row
    before = threaded.copy()
    with pytest.raises(BadRow, match="overflows"):
        threaded.learn_one({0: 1.7e308, 1: 1.7e308}, 1.0)
    assert threaded == before


@pytest.mark.parametrize("name", ADAPTIVE)
def test_recovers_from_an_abrupt_drift_where_the_plain_model_lags(name):
    X, y = turning(name, 24_000, 20_000)
    slow = sc.optim.OGD(learning_rate=sc.optim.InverseSqrt(0.1))
    bases = LOGISTIC.clone(optimizer=slow), LINEAR.clone(optimizer=sc.optim.AdaGrad(0.05))
    model = wrapped(name, *bases, window=2000)

    def error(each):
        last = prequential(each, X, y)[0][:, -1]
        return np.mean(np.abs((last if name.endswith("regressor") else last > 0.5) - y)[22_000:])

    assert error(model) < 0.5 * error(model.model.clone())


@pytest.mark.parametrize("name", ["retrain", "retrain-regressor"])
def test_without_drift_retraining_is_the_plain_model(name):
    X, y = turning(name, 50_000, 50_000)
    model = wrapped(name)
    assert np.array_equal(prequential(model, X, y)[0], prequential(model.model.clone(), X, y)[0])
    assert model.n_replacements == 0


def test_the_replacement_has_learned_the_rows_since_the_warning():
    X, y = turning("retrain", 4000, 3000)
    base = LOGISTIC.clone(optimizer="adagrad")
    model, warned = ensemble.RetrainClassifier(base, detector="ddm"), 0
    for row in range(4000):
        warned = warned if model.is_warming_up else row
        model.learn_one(dict(enumerate(X[row])), y[row])
        if model.n_replacements:
            break
    base.learn_many(X[warned : row + 1], y[warned : row + 1])
    assert 3000 < row < 4000 - 1
    assert row - warned > 10
    assert np.array_equal(model.predict_proba_many(X), base.predict_proba_many(X))


@given(rows=st.integers(1, 200), step=st.integers(1, 20), stages=st.integers(2, 5))
def test_a_sliding_window_equals_a_model_trained_on_its_rows(rows, step, stages):
    X, y = turning("regressor", rows, rows // 2)
    model, alone = ensemble.SlidingWindowRegressor(LINEAR, step * stages, stages), LINEAR.clone()
    first = max(rows // step - stages + 1, 0) * step
    model.learn_many(X, y)
    alone.learn_many(X[first:], y[first:])
    assert np.array_equal(model.predict_many(X), alone.predict_many(X))


@pytest.mark.parametrize("mean", [0.3, 1, 6, 100])
def test_each_member_takes_a_poisson_number_of_copies(mean):
    # With a tiny step towards a far label, the prediction counts the copies.
    counter = LINEAR.clone(optimizer=sc.optim.OGD(learning_rate=1e-9), fit_intercept=False)
    model = ensemble.BaggingRegressor(counter, n_models=4, mean_copies=mean)
    out, _ = prequential(model, np.ones((20_000, 1)), np.full(20_000, 1e9))
    copies = np.diff(out[:, 0])
    assert copies.mean() == pytest.approx(mean, rel=0.03)
    assert copies.var() == pytest.approx(mean / 4, rel=0.05)


def test_the_pool_gives_its_weight_to_the_member_that_began_after_the_drift():
    model = ensemble.WeightedPoolRegressor(LINEAR.clone(optimizer="adagrad"), 5, period=500)
    model.learn_many(*turning("regressor", 10_450, 10_000))
    assert max(model.member_weights) > 0.5
    assert sum(model.member_weights) == pytest.approx(1)


def test_a_replacement_knows_the_columns_of_a_cross():
    model = ensemble.SlidingWindowClassifier(LOGISTIC.clone(bits=10, cross=["a*:b*"]), window=200)
    for row in range(1000):
        model.learn_one({"a1": str(row % 2), "b1": str(row // 2 % 2)}, row % 4 in (1, 2))
    assert model.predict_proba_one({"a1": "1", "b1": "0"})[True] > 0.8


def test_a_wrapper_follows_its_model_and_takes_it_by_name(data):
    settings = {"model": "logistic", "n_models": 2}
    run = sc.replay(data / "electricity.csv.zip", label="class", model="bagging", set=settings)
    assert (run.model.number_style, run.model.two_classes) == ("buckets", True)
    assert run.metrics["accuracy"] > 0.7


def test_the_thread_count_is_not_state():
    model = wrapped("bagging")
    model.threads = 2
    assert model == wrapped("bagging")
    assert model.copy().threads is None


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"model": "linear"}, "classifiers"),
        ({"model": "logistc"}, "did you mean"),
        ({"model": object()}, "classifiers"),
        ({"n_models": 10**6}, "n_models"),
        ({"mean_copies": 0}, "mean_copies"),
        ({"detector": "adwn"}, "did you mean"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        ensemble.LeveragingBaggingClassifier(**{"model": LOGISTIC} | params)


@pytest.mark.parametrize("name", [name for name in ADAPTIVE if not name.endswith("regressor")])
def test_wrapped_trees_recover_where_the_plain_tree_lags(name):
    X, y = sc.streams.Hyperplane(37_000, drift=sc.streams.Abrupt(30_000), seed=1).arrays()

    def accuracy(model):
        model.adopt_labels([0, 1])
        return np.mean((prequential(model, X, y.astype(float))[0].argmax(1) == y)[33_000:])

    assert accuracy(ensemble.MODELS[name]()) > accuracy(sc.tree.HoeffdingTreeClassifier()) + 0.15


@pytest.mark.parametrize("name", [name for name in NAMES if not name.endswith("regressor")])
def test_classes_that_arrive_within_a_block_give_the_bits_of_single_rows(name):
    X, _ = turning(name, 3000, 3000)
    y = np.minimum(np.abs(3 * X[:, 0]) // 1, np.arange(3000) // 400)
    by_row, threaded = (wrapped(name, "hoeffding-tree", **HASTY | {"period": 600}) for _ in "ab")
    threaded.threads = 3
    for model in by_row, threaded:
        model.adopt_labels(list(range(8)))
    out, _ = prequential(threaded, X, y)
    assert np.array_equal(out, prequential(by_row, X, y, step=1)[0])
    assert np.allclose(out[1:].sum(axis=1), 1)
    assert threaded == by_row
