import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import streamcore as sc
from _streamcore.serving.sampling import Sampler
from streamcore.models.base import Regressor


@given(st.integers(1, 300), st.integers(1, 100), st.integers(1, 400))
def test_each_row_is_either_in_the_bounded_sample_or_taught(rows, most_rows, most_entries):
    pupil = sc.linear.LinearRegression("ogd", bits=9, fit_intercept=False)
    sampler = Sampler(pupil._learner, 1, most_rows, most_entries)
    recorder = Regressor(sampler)
    for row in range(rows):
        recorder.learn_one({row: 1.0}, row + 1.0)
    sample = sampler.sample()
    kept = sample.entries()[1].tolist()
    assert len(kept) == min(rows, most_rows, most_entries) and kept == sorted(kept)
    assert (sample.info["label"] - 1).tolist() == kept
    assert sorted(kept + np.flatnonzero(pupil.weights).tolist()) == list(range(rows))


def test_the_sample_is_spread_evenly_over_the_log():
    sampler = Sampler(None, 1, 5000, 10**6)
    Regressor(sampler).learn_many(np.ones((100_000, 1)), np.arange(100_000))
    tenths = np.bincount(sampler.sample().info["label"].astype(int) // 10_000)
    assert np.abs(tenths - 500).max() < 4 * 500**0.5
