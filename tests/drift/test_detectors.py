import pickle
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamcore as sc
from reference.detectors import ddm_states, page_hinkley_states
from streamcore.drift import ADWIN, DDM, PageHinkley

each_detector = pytest.mark.parametrize("make", [ADWIN, DDM, PageHinkley])
RATES = np.repeat([0.2, 0.7, 0.1, 0.6], 700)
ERRORS = 1.0 * (np.random.default_rng(0).random(len(RATES)) < RATES)


def states(detector, values):
    return [detector.update(value) or detector.state for value in values]


def test_ddm_follows_the_reference():
    found = states(DDM(), ERRORS)
    assert found == list(ddm_states(ERRORS.tolist()))
    assert set(found) == {"stable", "warning", "drift"}


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize(("mode", "signs"), [("up", [1]), ("down", [-1]), ("both", [1, -1])])
def test_page_hinkley_follows_the_reference(mode, signs, scale):
    found = states(PageHinkley(mode=mode), scale * ERRORS)
    assert found == list(page_hinkley_states(scale * ERRORS, 0.05, 30, signs))
    assert set(found) == {"stable", "warning", "drift"}


@each_detector
@pytest.mark.parametrize("value", [0, 0.1, 0.3, 1])
def test_silent_on_a_constant_stream(make, value):
    assert set(states(make(), [value] * 20_000)) == {"stable"}


@each_detector
def test_a_clean_start_survives_one_error_but_not_many(make):
    detector = make()
    assert len(detector.update_many([0] * 5000 + [1] + [0] * 100)) == 0
    assert len(detector.update_many([1] * 200)) == detector.n_detections == 1
    assert detector.direction == 1


@pytest.mark.parametrize("rate", [0.01, 0.2, 0.5])
def test_ddm_gives_few_false_alarms_per_million(rate):
    streams = np.random.default_rng(1).random((10, 300_000)) < rate
    assert sum(len(DDM().update_many(stream)) for stream in streams) / 3 <= 1


@each_detector
def test_a_batch_equals_single_values_with_gaps_between(make):
    gappy = [item for value in ERRORS for item in (value, None, np.nan)]
    single, batch, plain = make(), make(), make()
    fired = [i for i, value in enumerate(gappy) if single.update(value) or single.drift_detected]
    assert fired == batch.update_many(gappy).tolist() == (3 * plain.update_many(ERRORS)).tolist()
    assert single == batch == plain != make()


@each_detector
@settings(max_examples=15)
@given(cut=st.integers(0, len(ERRORS)))
def test_resuming_equals_the_unbroken_run(make, tmp_path_factory, cut):
    whole, first, path = make(), make(), tmp_path_factory.mktemp("saved") / "detector.sc"
    fired = whole.update_many(ERRORS)
    first.update_many(ERRORS[:cut])
    first.save(path)
    for resumed in sc.load(path), pickle.loads(pickle.dumps(first)):
        assert (cut + resumed.update_many(ERRORS[cut:])).tolist() == fired[fired >= cut].tolist()
        assert resumed == whole


@each_detector
def test_reset_forgets_everything(make):
    detector = make()
    detector.update_many(iter(ERRORS))
    detector.reset()
    assert detector == make()
    assert np.isnan(detector.mean)


@each_detector
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([0, 1, np.inf], r"values\[2\] must be"),
        ([0, None, "1"], r"values\[2\] must be a number"),
        (["0", "1"], "must hold numbers"),
        ([1j], "must hold numbers"),
        ([[0, 1]], "1-dimensional"),
    ],
)
def test_bad_values_are_named_and_change_nothing(make, values, message):
    detector = make()
    with pytest.raises((ValueError, TypeError), match=message):
        detector.update_many(values)
    with pytest.raises((ValueError, TypeError)):
        detector.update(values[-1])
    assert detector == make()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: DDM().update(2), "between 0 and 1 for DDM, not 2"),
        (lambda: ADWIN(delta=0), "delta must be"),
        (lambda: ADWIN(warning_delta=1e-9), "warning_delta must be"),
        (lambda: ADWIN(clock=0), "clock must be"),
        (lambda: DDM(drift_threshold=1.5), "drift_threshold must be"),
        (lambda: PageHinkley(mode="upp"), "did you mean 'up'"),
    ],
)
def test_out_of_range_is_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@each_detector
def test_update_runs_no_python_frame(make):
    detector, events = make(), []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    detector.update(0.0)
    sys.setprofile(None)
    assert "call" not in events
