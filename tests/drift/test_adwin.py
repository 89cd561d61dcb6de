import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference.detectors import SlowADWIN
from streamcore.drift import ADWIN


def follow_reference(values, delta, clock):
    """Compares at every step, and returns the states that occurred."""
    fast, slow = ADWIN(delta, 5 * delta, clock), SlowADWIN(delta, 5 * delta, clock)
    states = set()
    for value in values:
        fast.update(value)
        slow.update(value)
        assert (fast.state, fast.width) == (slow.state, len(slow.window))
        window = np.array(slow.window)
        assert fast.mean == pytest.approx(window.mean(), rel=1e-12, abs=1e-12)
        assert fast.variance == pytest.approx(window.var(), rel=1e-6, abs=1e-12)
        states.add(fast.state)
    return states


@pytest.mark.parametrize(
    ("clock", "offset", "scale"), [(1, 0, 1), (16, 0, 1), (7, 0, 50), (16, 1e9, 1)]
)
def test_window_and_alarms_equal_a_direct_scan(clock, offset, scale):
    means = np.repeat([0.2, 0.8, 0.4, 0.1, 0.35], 200 if clock == 1 else 600)
    values = offset + scale * np.random.default_rng(clock).normal(means, 0.2)
    assert follow_reference(values, 0.002, clock) == {"stable", "warning", "drift"}


@settings(max_examples=20)
@given(st.lists(st.tuples(st.floats(-3, 3), st.integers(1, 80)), max_size=5), st.integers(1, 9))
def test_any_staircase_follows_the_reference(steps, clock):
    means = np.array([mean for mean, length in steps for _ in range(length)])
    follow_reference(np.random.default_rng(0).normal(means, 0.1), 0.05, clock)


def test_follows_the_reference_on_electricity(data):
    demand = pd.read_csv(data / "electricity.csv.zip", nrows=3000)["nswdemand"]
    assert "drift" in follow_reference(demand, 0.002, 16)


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, n: random.random(n) < 0.01,
        lambda random, n: random.random(n) < 0.2,
        lambda random, n: random.random(n) < 0.5,
        lambda random, n: random.normal(1e9, 1000, n),
    ],
)
def test_at_most_one_false_alarm_per_million(draw):
    assert len(ADWIN().update_many(draw(np.random.default_rng(0), 4_000_000))) <= 4


@pytest.mark.parametrize(("before", "after"), [(0.2, 0.5), (0.5, 0.2), (0.0, 1.0)])
def test_alarms_stop_soon_after_a_step_and_keep_the_new_part(before, after):
    for seed in range(10):
        detector, change = ADWIN(), 10_000 + seed
        rates = np.repeat([before, after], [change, 20_000])
        fired = detector.update_many(np.random.default_rng(seed).random(len(rates)) < rates)
        assert 1 <= len(fired) <= 2
        assert change <= fired[0] <= fired[-1] < change + 300
        assert detector.direction == np.sign(after - before)
        assert detector.width == pytest.approx(20_000, rel=0.01)


@pytest.mark.parametrize("outlier", [1e3, -1e6, 1e300])
def test_one_outlier_neither_raises_an_alarm_nor_hides_a_change(outlier):
    values = 1.0 * (np.random.default_rng(0).random(12_000) < np.repeat([0.2, 0.5], [10_000, 2000]))
    values[5000] = outlier
    assert 10_000 <= ADWIN().update_many(values)[0] < 10_200


def test_a_huge_value_leaves_no_trace_once_dropped():
    detector = ADWIN()
    detector.update_many([1e300] * 320 + [0.25] * 1000)
    assert (detector.mean, detector.variance, detector.width) == (0.25, 0, 1000)


def test_memory_is_fixed_and_the_empty_window_is_zero_bytes():
    detector = ADWIN()
    assert detector.arrays["window"].tobytes() == bytes(2000)
    detector.update_many(np.ones(1_000_000))
    assert (detector.width, detector.nbytes) == (1_000_000, ADWIN().nbytes)


def test_a_full_histogram_sheds_its_oldest_buckets():
    detector = ADWIN(clock=64)
    full = 5 * 64 * (2**24 - 1)
    state = detector.snapshot()
    window = state.arrays["window"]
    window[24:32].view(np.float64)[0] = full  # closed.weight
    window[50], window[56:80] = 24, 5  # depth, filled
    detector.restore(state)
    detector.update_many(np.zeros(65))
    assert detector.width == full + 65 - 64 * 2**24 > 2**31
    assert detector.copy() == detector


@pytest.mark.parametrize("byte", range(80))
def test_a_damaged_header_is_refused_or_harmless(byte):
    detector = ADWIN()
    detector.update_many(np.linspace(0, 0.01, 1000))
    before, state = detector.copy(), detector.snapshot()
    state.arrays["window"][byte] ^= 0xFF
    try:
        detector.restore(state)
    except ValueError:
        assert detector == before
    else:
        assert byte not in [49, 50, *range(56, 80)]
        detector.update_many(np.ones(1000))
        assert detector.width <= 2000
