import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import streamcore as sc
from reference.moments import two_pass
from streamcore.stats import Covariance, Moments

UNWINDOWED = [{}, {"half_life": 7}, {"timed": True}, {"half_life": 2.5, "timed": True}]
FORMS = [*UNWINDOWED, {"window": 8}, {"window": 5}, {"window": 9, "timed": True}]
each_form = pytest.mark.parametrize("form", FORMS, ids=str)
RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(150, 3)) @ RANDOM.normal(size=(3, 3)) + 5
WEIGHTS = RANDOM.uniform(2, 4, 150)
TIMES = np.cumsum(RANDOM.integers(0, 3, 150) * np.linspace(3, 0.1, 150)) - 50


def feed(summary, part=slice(None)):
    rows = ROWS[part] if isinstance(summary, Covariance) else ROWS[part, 0]
    summary.update_many(rows, WEIGHTS[part], TIMES[part] if summary.timed else None)
    return summary


@pytest.mark.parametrize(("offset", "tolerance"), [(0, 1e-13), (1e9, 1e-6)])
def test_the_textbook_stream(data, offset, tolerance):
    expected = json.loads((data / "textbook/expected.json").read_text())["welford"]
    values = offset + np.loadtxt(data / "textbook/welford_stream.csv.gz", skiprows=1)
    moments, pair = Moments(), Covariance()
    moments.update_many(values)
    pair.update_many(np.column_stack([values, -values]))
    assert moments.weight == expected["n"]
    assert moments.mean - offset == pytest.approx(expected["mean"], rel=tolerance)
    assert moments.variance == pytest.approx(expected["sample_variance"], rel=tolerance)
    assert -pair.covariance[0, 1] == pytest.approx(expected["sample_variance"], rel=tolerance)


def test_covariance_of_electricity_equals_pandas(data):
    frame = pd.read_csv(data / "electricity.csv.zip").drop(columns="class")
    summary = Covariance(8)
    summary.update_many(frame)
    assert_allclose(summary.covariance, frame.cov(), atol=1e-12)
    assert_allclose(summary.correlation, frame.corr(), atol=1e-10)


@each_form
def test_each_step_equals_two_passes_and_a_batch(form):
    moments, matrix = Moments(**form), Covariance(3, **form)
    times = TIMES if moments.timed else np.arange(150.0)
    for end, (row, weight, time) in enumerate(zip(ROWS, WEIGHTS, times, strict=True), 1):
        moments.update(row[0], weight, time if moments.timed else None)
        matrix.update(row if end % 2 else row.tolist(), weight, time if moments.timed else None)
        total, mean, covariance = two_pass(
            ROWS[:end], WEIGHTS[:end], times[:end], moments.window, moments.half_life
        )
        assert_allclose([matrix.weight, *matrix.mean], [total, *mean])
        assert_allclose(matrix.covariance, covariance, atol=1e-12)
        assert_allclose([moments.mean, moments.variance], [mean[0], covariance[0, 0]], atol=1e-12)
    assert moments == feed(Moments(**form))
    assert matrix == feed(Covariance(3, **form))


@given(st.lists(st.floats(-1e6, 1e6) | st.none() | st.just(np.nan)), st.sampled_from([None, 1, 4]))
def test_missing_values_and_zero_weights_change_nothing(values, window):
    batch, single = Moments(window), Moments(window)
    batch.update_many(values)
    for value in values:
        single.update(3.0, weight=0)
        if value is not None and not np.isnan(value):
            single.update(value)
    assert batch == single


def test_a_row_with_a_gap_is_skipped_whole():
    pair = Covariance()
    pair.update([1, None])
    pair.update_many([[np.nan, 2]])
    assert pair == Covariance()


def test_a_weight_counts_as_copies():
    moments = Moments()
    moments.update_many([1, 4], [3, 2])
    copies = np.array([1, 1, 1, 4, 4])
    assert_allclose([moments.std, moments.population_variance], [copies.std(ddof=1), copies.var()])


@pytest.mark.parametrize("outlier", [1e9, 1e300])
def test_a_window_is_exact_once_an_outlier_has_left(outlier):
    values = [outlier, 0.1, 0.2, 0.3, 0, 0, 0]
    moments, pair = Moments(window=3), Covariance(window=3)
    moments.update_many(values)
    pair.update_many(np.column_stack([values, values]))
    assert (moments.mean, moments.variance) == (0, 0)
    assert not pair.covariance.any()


def test_events_with_equal_times_all_count():
    moments = Moments(window=10, timed=True)
    moments.update_many(np.arange(100), times=np.zeros(100))
    assert (moments.weight, moments.mean) == (100, 49.5)
    moments.update(7, time=10)
    assert (moments.weight, moments.mean) == (1, 7)


def test_too_few_values_give_nan():
    moments = Moments()
    assert np.isnan([moments.mean, moments.variance, *Covariance().correlation.flat]).all()
    moments.update(1e300)
    assert (moments.mean, moments.population_variance) == (1e300, 0)
    assert np.isnan(moments.variance)


@pytest.mark.parametrize("form", UNWINDOWED, ids=str)
@pytest.mark.parametrize("cut", [0, 1, 140, 150])
def test_merged_shards_equal_one_pass(form, cut):
    whole = feed(Covariance(3, **form))
    merged = feed(whole.clone(), slice(cut))
    merged.merge(feed(whole.clone(), slice(cut, None)))
    assert_allclose([merged.weight, *merged.mean], [whole.weight, *whole.mean])
    assert_allclose(merged.covariance, whole.covariance)


def test_merging_with_itself_doubles_the_weight():
    moments = Moments()
    moments.update_many([1, 3])
    moments.merge(moments)
    assert (moments.weight, moments.mean, moments.population_variance) == (4, 2, 1)


@each_form
@pytest.mark.parametrize("cut", [0, 3, 77])
def test_resuming_equals_the_unbroken_run(form, cut, tmp_path):
    for first in Moments(**form), Covariance(3, **form):
        feed(first, slice(cut)).save(tmp_path / "summary.sc")
        for resumed in sc.load(tmp_path / "summary.sc"), pickle.loads(pickle.dumps(first)):
            assert feed(resumed, slice(cut, None)) == feed(first.clone())


@pytest.mark.parametrize("marks", [[-1, 0, 0], [0, 3, 2], [0, 0, 99], [2**63 - 1] * 3])
def test_marks_outside_the_window_are_refused(marks):
    moments = feed(Moments(window=8))
    state = moments.snapshot()
    state.arrays["window/marks"][:] = marks
    with pytest.raises(ValueError, match="marks"):
        moments.restore(state)


@pytest.mark.parametrize(
    ("summary", "misuse", "message"),
    [
        (Moments(), lambda s: s.update(np.inf), "must be finite"),
        (Moments(), lambda s: s.update_many([1, -np.inf]), "row 1: a value"),
        (Moments(), lambda s: s.update(1, np.nan), "a weight"),
        (Moments(), lambda s: s.update_many([1, 2], [1, -1]), "row 1: a weight"),
        (Moments(), lambda s: s.update_many([1, 2], [1]), "2 rows but 1 weights"),
        (Moments(), lambda s: s.update(1, time=3), "need timed=True"),
        (Moments(timed=True), lambda s: s.update(1), "needs a time"),
        (Moments(timed=True), lambda s: s.update_many([1, 2], times=[5, 4]), "row 1: a time"),
        (Moments(), lambda s: s.merge(Moments(half_life=3)), "must be equal"),
        (Moments(3), lambda s: s.merge(s), "windows cannot"),
        (Moments(3), lambda s: s.clone(half_life=3), "not both"),
        (Covariance(), lambda s: s.update([1, 2, 3]), "n_columns is 2"),
        (Covariance(), lambda s: s.update_many([[1, 2], [3, np.inf]]), "row 1: a value"),
        (Covariance(), lambda s: s.clone(n_columns=10**6), "at most 4,096"),
        (Covariance(1000), lambda s: s.clone(window=10**6), "at most 256"),
    ],
)
def test_misuse_is_explained_and_changes_nothing(summary, misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse(summary)
    assert summary == summary.clone()
