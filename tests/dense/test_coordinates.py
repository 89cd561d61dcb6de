import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import streamcore as sc

NAMES = "rls newton kernel gaussian-nb multinomial-nb bernoulli-nb k-means pca dictionary scaler"
every_model = pytest.mark.parametrize("name", NAMES.split())


def new(name):
    return sc.registry.find("model", name)()


@every_model
@given(seed=st.integers(0, 1000), width=st.integers(1, 80), density=st.sampled_from([0.1, 0.7, 1]))
def test_dense_and_sparse_rows_give_the_same_bits_however_they_are_cut(name, seed, width, density):
    random = np.random.default_rng(seed)
    X = random.random((40, width)) * (random.random((40, width)) < density)
    y, weights, cut = random.integers(2, size=40), random.choice([0.5, 1, 3], 40), seed % 40
    whole, pieces = new(name), new(name)
    whole.learn_many(X, y, weights)
    for rows in slice(cut), slice(cut, None):
        pieces.learn_many(sparse.csr_array(X[rows]), y[rows], weights[rows])
    assert whole == pieces


@pytest.mark.parametrize("name", [name for name in NAMES.split() if name != "multinomial-nb"])
def test_the_order_of_a_dict_changes_nothing(name, random):
    forwards, backwards = new(name), new(name)
    for t in range(50):
        x = {f"x{j}": random.random() for j in random.permutation(5 + t // 4)}
        forwards.learn_one(x, t % 2)
        backwards.learn_one(dict(reversed(x.items())), t % 2)
    assert forwards == backwards


@every_model
def test_a_repeated_key_adds_up(name):
    repeated = sparse.csr_array(([1.0, 4.0, 2.0, 1.0], [0, 1, 0, 1], [0, 3, 4]), shape=(2, 2))
    one, other = new(name), new(name)
    one.learn_many(repeated, [0, 1])
    other.learn_many([[3, 4], [0, 1]], [0, 1])
    assert one == other


@pytest.mark.parametrize(
    ("name", "limit"), [("rls", 2048), ("pca", 2048), ("kernel", 8192), ("scaler", 1024)]
)
def test_too_many_features_are_refused_and_leave_no_trace(name, limit):
    model = new(name)
    model.learn_many([[1.0], [2.0]], [0, 1])
    before = model.copy()
    with pytest.raises(sc.InputError, match=f"row 0: .*100,000 features.*at most {limit:,}"):
        model.learn_many(np.ones((1, 100_000)), [1])
    assert model == before
    model.learn_many(np.ones((1, limit)), [1])
    assert model.n_features == limit


@every_model
def test_a_value_may_grow_large_but_not_leap(name):
    model = new(name)
    model.learn_many([[1.0], [1e13], [1e20]], [0, 1, 0])
    before = model.copy()
    for value, message in (1e29, "would erase"), (1e60, "within ±1e\\+50"):
        with pytest.raises(ValueError, match=message):
            model.learn_one({0: value, 1: 1.0}, 1)
    assert model == before


def test_a_state_that_numbers_a_feature_twice_is_refused():
    model = new("rls")
    model.learn_many([[1.0, 2.0]], [1.0])
    state = model.snapshot()
    state.arrays["learner/coordinates/keys"][1] = 0
    with pytest.raises(ValueError, match="two coordinates"):
        model.restore(state)


SCRIPT = f"""
import numpy as np, streamcore as sc, sys
X = np.random.default_rng(0).random((1100, 37))
for name in {NAMES.split()}:
    model = sc.registry.find("model", name)()
    model.learn_many(X, X[:, 0] > 0.5)
    for array in model.snapshot().arrays.values():
        sys.stdout.buffer.write(array.tobytes())
"""


def test_results_do_not_depend_on_avx2():
    def digest(**extra):
        output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=os.environ | extra)
        return hashlib.sha256(output).hexdigest()

    assert digest() == digest(STREAMCORE_NO_AVX2="1")


@pytest.mark.parametrize("name", ["rls", "multinomial-nb", "bernoulli-nb"])
def test_a_missing_value_is_like_an_absent_one_beside_a_new_feature(name):
    missing, absent = new(name), new(name)
    missing.learn_one({"a": 1.0, "b": None}, 1)
    absent.learn_one({"a": 1.0}, 1)
    assert missing == absent


@every_model
def test_rows_of_an_array_equal_single_rows_whatever_stands_among_them(name, random):
    X, y, weights = random.random((700, 9)), random.integers(2, size=700) * 1.0, np.ones(700)
    X[300, 2], X[450, 1], X[600, 0], X[:200, 8] = np.nan, 3e7, -0.0, 0
    weights[[310, 320, 330]] = 0, 2.5, 1e7
    whole, single = new(name), new(name)
    whole.learn_many(X, y, weights)
    for row, label, weight in zip(X.tolist(), y.tolist(), weights.tolist(), strict=True):
        single.learn_one(dict(enumerate(row)), label, weight)
    assert whole == single
