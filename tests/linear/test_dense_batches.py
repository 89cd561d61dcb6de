"""A dense batch is learned in place and in blocks. No bit may depend on that."""

import numpy as np
import pytest
from scipy import sparse

import streamcore as sc
from streamcore import linear
from streamcore.errors import InputError
from streamcore.optim import FTRL, OGD, AdaGrad, ImplicitSGD

MODELS = [
    linear.LinearSVM(bits=8),
    linear.HuberRegression(bits=8),
    linear.PoissonRegression(bits=8),
    linear.SoftmaxRegression(bits=8),
    linear.Perceptron(bits=8),
    linear.Perceptron(bits=2),
    linear.PassiveAggressiveClassifier(bits=8, average=True),
    linear.PassiveAggressiveRegressor(bits=8),
    linear.LinearSVM(OGD(0.1, l2=0.5), bits=8, average=True),
    linear.LinearSVM(FTRL(l1=0.1), bits=8, average=True),
    linear.LinearSVM("adam", bits=8),
    linear.LinearSVM("ogd", bits=8, batch_size=3),
    linear.LogisticRegression(AdaGrad(l2=0.01), bits=8),
    linear.LogisticRegression("rmsprop", bits=8, fit_intercept=False),
    linear.LinearRegression(ImplicitSGD(0.1, l2=0.1), bits=8),
    sc.factorization.FMClassifier(bits=8),
]


def sample(width, rows=1400):
    """Long runs of full rows, between which a value, a label or a weight is 0 or missing."""
    random = np.random.default_rng(width)
    X = random.normal(1, 2, (rows, width))
    y = 1.0 * (X[:, 0] + random.normal(size=rows) > 1)
    weights = random.uniform(0.5, 2, rows)
    for array, odd in (X[:, -1], 0), (X[:, 0], np.nan), (y, np.nan), (weights, 0):
        array[random.integers(rows, size=4)] = odd
    return X, y, weights


def state(part):
    arrays = {name: array.tobytes() for name, array in part.arrays.items()}
    return arrays, {name: state(child) for name, child in part.children.items()}


@pytest.mark.parametrize("width", [1, 7, 38])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_dense_sparse_and_single_rows_leave_the_same_state(model, width):
    X, y, weights = sample(width)
    dense, from_sparse, by_row = (model.clone() for _ in range(3))
    dense.learn_many(X, y, weights)
    from_sparse.learn_many(sparse.csr_matrix(X), y, weights)
    for x, label, weight in zip(X.tolist(), y.tolist(), weights.tolist(), strict=True):
        by_row.learn_one(dict(enumerate(x)), label, weight)
    assert state(dense) == state(from_sparse) == state(by_row)
    outputs = dense._outputs_many(X[-50:]).tolist()
    assert outputs == [by_row._outputs_one(dict(enumerate(x))) for x in X[-50:].tolist()]


@pytest.mark.parametrize("row", [5, 700, 1301])
@pytest.mark.parametrize("model", [MODELS[1], MODELS[3], MODELS[6], MODELS[8]], ids=repr)
def test_a_refused_row_leaves_just_the_rows_before_it_learned(model, row):
    X, y, weights = sample(7)
    X[row], y[row], weights[row] = 50 * X[row - 1], 0, 1e308
    X[row, 0] = 50
    stopped, expected = model.clone(), model.clone()
    with pytest.raises(InputError, match=f"row {row}: .*overflows"):
        stopped.learn_many(X, y, weights)
    expected.learn_many(X[:row], y[:row], weights[:row])
    assert state(stopped) == state(expected)


def test_repeated_columns_of_a_sparse_row_add_up():
    keys, starts = np.array([0, 1, 1, 0, 2, 18]), np.array([0, 3, 6])
    X = sparse.csr_matrix((np.arange(1.0, 7), keys, starts), (2, 19))
    model, expected = (linear.LinearRegression("adagrad", bits=4) for _ in range(2))
    model.learn_many(X, [1, 2])
    expected.learn_many([[1, 5, 0], [4, 0, 11]], [1, 2])
    assert state(model) == state(expected)


@pytest.mark.parametrize("width", [255, 256, 257])
def test_predictions_hold_on_both_sides_of_the_short_row_limit(width):
    X = np.random.default_rng(0).normal(size=(20, width))
    model = linear.LinearRegression("adam", bits=9)
    model.learn_many(X, X[:, 0])
    assert model.predict_many(X) == pytest.approx(X @ model.weights[:width] + model.intercept)


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float32, ">f8", str, object])
def test_classes_are_numbered_as_weighted_rows_first_show_them(dtype):
    y = np.array([9, 7, 100, 7, 3, 100]).astype(dtype)
    model, by_row = linear.SoftmaxRegression(bits=4), linear.SoftmaxRegression(bits=4)
    weights = [0, 1, 1, 1, 1, 1]
    model.learn_many(np.eye(6), y, weights)
    for column, (label, weight) in enumerate(zip(y.tolist(), weights, strict=True)):
        by_row.learn_one({column: 1.0}, label, weight)
    assert model.facts["labels"] == by_row.facts["labels"] == y[[1, 2, 4]].tolist()
    assert state(model) == state(by_row)
