import pickle
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference.agrawal import in_group_a
from streamcore.drift import ADWIN
from streamcore.streams import SEA, Abrupt, Agrawal, Gradual, Hyperplane, Recurring

each_stream = pytest.mark.parametrize("make", [SEA, Hyperplane, Agrawal])


@each_stream
def test_rows_columns_and_arrays_agree(make):
    stream = make(5000, Recurring(1000, width=300), noise=0.1, seed=3)
    (columns, labels), (X, y), rows = stream.columns(), stream.arrays(), list(stream)
    assert len(stream) == len(rows) == 5000
    assert [label for _, label in rows] == labels.tolist() == y.tolist()
    assert [list(x.values()) for x, _ in rows] == X.tolist()
    assert all([x[name] for x, _ in rows] == column.tolist() for name, column in columns.items())
    assert {type(value) for value in rows[0][0].values()} <= {float, str}
    assert list(pickle.loads(pickle.dumps(stream))) == rows != list(stream.clone(seed=4))


@each_stream
@settings(max_examples=8)
@given(rows=st.integers(1, 9000), seed=st.integers(0, 2**70))
def test_a_shorter_stream_is_a_prefix(make, rows, seed):
    short = make(rows, Gradual(4000, 2000), noise=0.2, seed=seed)
    assert list(short) == list(islice(short.clone(n_rows=10**12), rows))


@each_stream
def test_noise_flips_its_share_of_labels_and_nothing_else(make):
    (X, y), (same, noisy) = make(20_000).arrays(), make(20_000, noise=0.1).arrays()
    assert (same == X).all()
    assert np.mean(y != noisy) == pytest.approx(0.1, abs=0.01)


@each_stream
def test_a_model_of_the_first_concept_starts_failing_at_the_drift(make):
    errors = make(9000).arrays()[1] != make(9000, Abrupt(6000)).arrays()[1]
    assert not errors[:6000].any()
    assert 6000 <= ADWIN().update_many(errors)[0] < 6300


def test_sea_labels_follow_each_rows_concept():
    stream = SEA(9000, Recurring(1000, width=500))
    X, y = stream.arrays()
    assert (y == (X[:, 0] + X[:, 1] <= np.array([8, 9, 7, 9.5])[stream.row_concepts()])).all()


def test_gradual_drift_rises_linearly():
    shares = SEA(60_000, Gradual(30_000, 40_000)).row_concepts().reshape(6, -1).mean(axis=1)
    assert shares == pytest.approx([0, 0.125, 0.375, 0.625, 0.875, 1], abs=0.02)


@pytest.mark.parametrize("function", range(10))
def test_agrawal_follows_the_reference(function):
    assert all(y == in_group_a(x, function) for x, y in Agrawal(3000, concepts=[function]))


def test_perturbation_moves_numbers_a_little_and_keeps_labels():
    (plain, y), (moved, same) = Agrawal(5000).columns(), Agrawal(5000, perturbation=0.1).columns()
    assert (y == same).all()
    assert 12_000 < np.abs(plain["salary"] - moved["salary"]).max() <= 13_000
    assert (moved["age"].min(), moved["age"].max()) == (20, 80)
    assert ((plain["commission"] == 0) == (moved["commission"] == 0)).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: SEA(concepts=[4]), "a concept must be"),
        (lambda: SEA(drift=Abrupt(5), concepts=[1]), "two to drift"),
        (lambda: SEA(drift="abrupt"), "drift must be"),
        (lambda: SEA(10**12).arrays(), r"use batches\(\)"),
        (lambda: Abrupt([5, 3]), "increasing order"),
        (lambda: Abrupt(0.5), "at must be a whole number"),
        (lambda: Recurring(0), "every must be"),
    ],
)
def test_bad_settings_are_explained(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
