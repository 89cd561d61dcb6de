"""What the fuzzers in fuzz/ have found."""

import numpy as np
import pytest

import streamcore as sc


@pytest.mark.parametrize(
    ("owner", "array", "place", "value"),
    [
        (sc.linear.LogisticRegression("ftrl", bits=5), "learner/weights/steps", 0, 2**63 - 1),
        (sc.metrics.FadingRegression(), "rows", 0, 2**63 - 1),
        (sc.convex.OGD(sc.convex.Ball(2)), "tally", 1, 10**18),  # Each round adds it to a sum.
    ],
    ids=["steps", "scored rows", "waiting rounds"],
)
def test_a_stored_count_that_would_overflow_is_refused(owner, array, place, value):
    state = owner.snapshot()
    state.arrays[array][place] = value
    with pytest.raises(ValueError, match=r"out of range|inconsistent"):
        owner.restore(state)


def test_an_array_with_no_dimensions_is_refused_by_its_key():
    with pytest.raises(ValueError, match=r"price.*no dimensions"):
        sc.linear.LogisticRegression(bits=5).predict_one({"price": np.array(1.0)})
    with pytest.raises(sc.InputError, match=r"price.*no dimensions"):
        sc.replay([({"price": np.array(1.0)}, y) for y in (0, 1)])


def test_a_key_may_hold_half_a_surrogate_pair():
    model = sc.replay([({"\ud821": "ab"[i % 2]}, i % 2) for i in range(200)]).model
    assert [model.predict_one({"\ud821": value}) for value in "ab"] == [0, 1]


@pytest.mark.parametrize(
    "options",
    [
        {"delay": 2, "passes": None},
        {"time": "ts", "every": "1h", "guard": "warn", "by": "site", "monitor": True},
        {"time": "ts", "sort": True},
        {"passes": 2, "grid": {"bits": [4, 5]}},
        {"time": "ts", "on": "id", "window": "1h", "label": None},
    ],
)
def test_a_stretch_of_blank_lines_that_fills_a_batch_changes_nothing(write, options, tmp_path):
    def run(end):
        log = write("log.csv", f"id,ts,site,y\n1,1700000000,a,1\n2,1700000001,b,0\n{end}")
        sales = write("sales.csv", f"id,ts\n1,1700000009\n{end}") if "on" in options else None
        given = {"label": "y", "conversions": sales, "predictions": tmp_path / "out"} | options
        return sc.replay(log, **given, on_notice=lambda notice: None).model

    assert run(" ") == run("")
