import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import streamcore as sc
from reference import linear as reference
from streamcore.optim import FTRL, OGD, AdaGrad, InverseSqrt, InverseTime, StronglyConvex

PAIRS = {
    "ogd": (OGD(0.05), lambda n: reference.OGD(n, lambda t: 0.05)),
    "ogd floor": (
        OGD(InverseTime(0.2, floor=0.01), l2=0.1),
        lambda n: reference.OGD(n, lambda t: max(0.2 / t, 0.01), 0.1),
    ),
    "ogd strongly convex": (
        OGD(StronglyConvex(9), l2=9),
        lambda n: reference.OGD(n, lambda t: 1 / (9 * t), 9),
    ),
    "ogd rescaling": (OGD(0.05, l2=19), lambda n: reference.OGD(n, lambda t: 0.05, 19)),
    "adagrad": (AdaGrad(0.1), lambda n: reference.AdaGrad(n, lambda t: 0.1)),
    "adagrad l2": (
        AdaGrad(InverseSqrt(0.3), l2=0.2),
        lambda n: reference.AdaGrad(n, lambda t: 0.3 / t**0.5, 0.2),
    ),
    "ftrl": (FTRL(0.2, 0.7, 0.4, 0.3), lambda n: reference.FTRL(n, 0.2, 0.7, 0.4, 0.3)),
}


def rows_with_repeats(seed, rows=300):
    """Keys up to 1,000, often twice in a row."""
    random = np.random.default_rng(seed)
    starts = np.append(0, np.cumsum(random.integers(0, 12, rows)))
    keys = random.zipf(1.3, starts[-1]) % 1000
    X = sparse.csr_matrix((random.normal(0, 0.5, len(keys)), keys, starts), (rows, 1000))
    return X, random.random(rows) < 0.4, random.uniform(0.1, 2, rows)


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("bits", [4, 10])
@pytest.mark.parametrize("logistic", [True, False])
def test_each_optimizer_matches_its_reference(name, bits, logistic):
    optimizer, slow = PAIRS[name][0], PAIRS[name][1](2**bits)
    model = (sc.linear.LogisticRegression if logistic else sc.linear.LinearRegression)(
        optimizer, bits
    )
    X, y, weights = rows_with_repeats(bits)
    model.learn_many(X, y, weights)
    for row, label, weight in zip(X, y, weights, strict=True):
        x = np.bincount(row.indices % 2**bits, row.data, 2**bits)
        slow.learn(x, label, weight, reference.sigmoid if logistic else float)
    np.testing.assert_allclose([*model.weights, model.intercept], slow.w, atol=1e-11)


@given(
    st.integers(0, 10**6), st.integers(1, 6), st.sampled_from(["auto", "ogd", "adagrad", "ftrl"])
)
def test_entries_that_share_a_slot_act_as_their_sum(seed, bits, optimizer):
    X, y, _ = rows_with_repeats(seed, 30)
    X.data = np.round(X.data * 8) / 8  # These add up exactly in any order.
    dense = np.array([np.bincount(row.indices % 2**bits, row.data, 2**bits) for row in X])
    hashed, summed = (sc.linear.LogisticRegression(optimizer, bits) for _ in "12")
    hashed.learn_many(X, y)
    summed.learn_many(dense, y)
    np.testing.assert_allclose(hashed.predict_proba_many(X), summed.predict_proba_many(dense))


def test_the_textbooks_logistic_demo(data):
    table = np.loadtxt(data / "textbook/logistic_Xy.csv.gz", delimiter=",", skiprows=1)
    expected = json.loads((data / "textbook/expected.json").read_text())["logistic"]
    model = sc.linear.LogisticRegression(OGD(InverseSqrt(0.5)), bits=4)
    run = sc.replay((table[500:, :3], table[500:, 3]), model=model)
    assert run.metrics["log_loss"] == pytest.approx(expected["prequential_mean_logloss"], abs=1e-10)
    theta = [model.intercept, *model.weights[:3]]
    np.testing.assert_allclose(theta, expected["theta_online"], rtol=0, atol=1e-10)


def test_l1_gives_exact_zeros_to_useless_features():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 16))
    model = sc.linear.LogisticRegression(FTRL(0.1, l1=60), bits=4)
    model.learn_many(X, X[:, 0] - X[:, 1] + random.logistic(size=3000) > 0)
    assert np.flatnonzero(model.weights).tolist() == [0, 1]


def test_ogd_stays_within_zinkevichs_regret_bound():
    random = np.random.default_rng(1)
    X = random.uniform(-0.5, 0.5, (4000, 4))
    y = X @ [2, -1, 0, 1] + random.logistic(size=4000) > 0
    best = np.array([2, -1, 0, 1.0])
    model = sc.linear.LogisticRegression(OGD(1 / 4000**0.5), bits=2, fit_intercept=False)
    regret = 4000 * sc.replay((X, y), model=model).metrics["log_loss"]
    regret -= np.logaddexp(0, -(2 * y - 1) * (X @ best)).sum()
    assert 0 < regret < (best @ best + 1) / 2 * 4000**0.5


def test_counters_and_accumulators_keep_growing():
    model = sc.linear.LogisticRegression(AdaGrad(), bits=2)
    state = model.snapshot()
    state.arrays["learner/weights/steps"][0] = 2**31 - 1
    state.arrays["learner/weights/cells"][:, 1] = 2**24
    model.restore(state)
    model.learn_one({0: 1.0}, True)
    after = model.snapshot().arrays
    assert after["learner/weights/steps"][0] == 2**31
    assert after["learner/weights/cells"][0, 1] == 2**24 + 0.25


def test_a_row_that_overflows_is_refused_and_changes_nothing():
    model = sc.linear.LogisticRegression(AdaGrad(), bits=4)
    with pytest.raises(ValueError, match="overflows"):
        model.learn_one({0: 1e300}, True)
    assert not model.weights.any() and model.intercept == 0


def test_results_are_bit_identical_without_avx2(clicks, tmp_path):
    clicks.to_csv(log := tmp_path / "log.csv", index=False)
    code = f"""
import hashlib, streamcore as sc
for optimizer in "auto", "ogd", "adagrad", "ftrl":
    run = sc.replay({str(log)!r}, label="sold", optimizer=optimizer, cross="*:*", bits=12)
    print(hashlib.sha1(run.model.weights).hexdigest(), run.metrics)
"""
    outputs = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | switch)
        for switch in ({}, {"STREAMCORE_NO_AVX2": "1"})
    }
    assert len(outputs) == 1
