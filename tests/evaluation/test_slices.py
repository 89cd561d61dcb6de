import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss, roc_auc_score

import streamcore as sc

LATE = {"time": "ts", "label_time": "sold_at", "window": "6h", "flush": True}


def assert_is_group(row, y, p, weight=None):
    assert (row["rows"], row["positives"]) == (len(y), y.sum())
    assert row["log_loss"] == pytest.approx(log_loss(y, p, labels=[0, 1], sample_weight=weight))
    if 0 < y.sum() < len(y):
        tolerance = 0.002 + 0.5 / (y.sum() * (len(y) - y.sum())) ** 0.5
        assert row["auc"] == pytest.approx(roc_auc_score(y, p, sample_weight=weight), abs=tolerance)
        expected = np.average(p, weights=weight) / np.average(y, weights=weight)
        assert row["calibration"] == pytest.approx(expected)
    else:
        assert row["auc"] is None


@pytest.mark.parametrize("late", [{"time": "ts"}, LATE, LATE | {"delay_policy": "wait"}])
def test_slices_equal_a_group_by_of_the_served_predictions(clicks, replayed, late):
    run, p = replayed(clicks, label="sold", by="country,device", every="2h", **late)
    y = clicks.sold.to_numpy() * ~("window" in late and clicks.sold_at > clicks.ts + 21600)
    y = np.asarray(y != 0)
    assert {row["column"] for row in run.tables["segments"]} == {"country", "device"}
    for row in run.tables["segments"]:
        chosen = (clicks[row["column"]].fillna("") == row["value"]).to_numpy()
        assert_is_group(row, y[chosen], p[chosen])
    assert sum(row["rows"] for row in run.tables["windows"]) == len(clicks)
    for row in run.tables["windows"]:
        start, end = (pd.Timestamp(row[side]).timestamp() for side in ("start", "end"))
        assert (start % 7200, end - start) == (0, 7200)
        chosen = clicks.ts.between(start, end, "left").to_numpy()
        assert_is_group(row, y[chosen], p[chosen])


def test_weights_reach_the_slices(clicks, replayed):
    log = clicks.assign(w=1.0 + np.arange(len(clicks)) % 3)
    run, p = replayed(log, label="sold", weight="w", every=2500)
    assert [row["start"] for row in run.tables["windows"]] == [0, 2500, 5000]
    assert_is_group(run.tables["windows"][1], *(a[2500:5000] for a in (log.sold, p, log.w)))


def test_slicing_changes_no_prediction(clicks):
    plain, sliced = (
        sc.replay(clicks, label="sold", **o) for o in ({}, {"by": "site", "every": 50})
    )
    assert plain.model == sliced.model
    assert plain.metrics == sliced.metrics


def test_every_container_and_order_gives_the_same_segments(clicks, tmp_path):
    log = clicks.assign(flag=clicks.price > 20, city=["Zürich", "Zu\u0308rich", None] * 2000)
    log.to_csv(tmp_path / "log.csv", index=False)
    log.to_parquet(tmp_path / "log.parquet")
    log.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    options = {"label": "sold", "time": "ts", "by": ["VISITS", "flag", "city", "sold"]}
    expected = sc.replay(log, **options).tables["segments"]
    assert {"", "3", "true", "Zürich"} <= {row["value"] for row in expected}
    for data in [*tmp_path.glob("log.*"), log.to_dict("records")]:
        assert sc.replay(data, **options).tables["segments"] == expected, data
    assert sc.replay(log, sort=True, threads=1, **options).tables["segments"] == expected


def test_a_dropped_column_can_be_a_segment(clicks):
    run = sc.replay(clicks, label="sold", drop="device", by="device")
    assert run.segments["value"].to_pylist() == ["phone", "desk", "tablet"]


def test_a_model_without_a_schema_still_learns_from_the_segment_column():
    rows = [({"site": site}, site == "news") for site in ["news", "shop"] * 100]
    for data in rows, pd.DataFrame([x | {"label": y} for x, y in rows]):
        models = [sc.linear.LogisticRegression() for _ in range(2)]
        for model, by in zip(models, [None, "site"], strict=True):
            model.learn_one({"site": "blog"}, True)
            run = sc.replay(data, label="label", model=model, by=by)
        assert models[0] == models[1]
        assert run.segments["rows"].to_pylist() == [100, 100]


def test_values_beyond_the_limit_share_one_segment():
    log = pd.DataFrame({"user": [f"u{i % 30_000}" for i in range(60_000)], "y": [0, 1, 0] * 20_000})
    log["x"] = log.y.map(str).shift(1)
    table = sc.replay(log, label="y", by="user").tables["segments"]
    assert len(table) == 4096
    assert (table[-1]["value"], table[-1]["rows"]) == (None, 60_000 - 2 * 4095)
    assert {row["value"] for row in table[:-1]} == {f"u{i}" for i in range(4095)}


def test_windows_beyond_the_limit_are_joined():
    X = np.random.default_rng(0).normal(size=(40_000, 2))
    table = sc.replay((X, X[:, 0] * 3), every=1).tables["windows"]
    assert [(row["start"], row["rows"]) for row in table] == [(i, 4) for i in range(0, 40_000, 4)]


def test_numbers_and_many_classes_have_their_own_columns(clicks, replayed):
    run, p = replayed(clicks, label="price", by="device")
    errors = (p - clicks.price)[clicks.device == "phone"]
    phones = run.tables["segments"][0]
    assert phones["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert phones["mae"] == pytest.approx(np.mean(abs(errors)))
    run = sc.replay(clicks, label="device", every=len(clicks))
    assert run.tables["windows"][0]["accuracy"] == pytest.approx(run.metrics["accuracy"])
    assert run.tables["windows"][0]["log_loss"] == pytest.approx(run.metrics["log_loss"])


@settings(max_examples=8)
@given(cut=st.integers(1100, 5900), every=st.sampled_from([700, "1h"]))
def test_a_resumed_run_has_the_slices_of_an_unbroken_one(clicks, tmp_path_factory, cut, every):
    path, late = tmp_path_factory.mktemp("slices") / "model.sc", LATE | {"flush": None}
    options = {"label": "sold", "by": "country", "every": every, "bits": 10, **late}
    sc.replay(clicks[:cut], save=path, **options)
    assert sc.replay(clicks[cut:], resume=path).tables == sc.replay(clicks, **options).tables


def test_a_resumed_run_may_slice_in_another_way(clicks):
    first = sc.replay(clicks[:3000], label="sold", by="country", **LATE | {"flush": None})
    assert first.pending
    second = sc.replay(clicks[3000:], resume=first.model, by="Device", flush=True)
    assert sum(second.segments["rows"].to_pylist()) == 3000
    assert not sc.replay([], resume=second.model, by="").tables["segments"]


def test_the_curve_adds_up_to_the_metrics(clicks):
    run = sc.replay(clicks, label="sold", **LATE)
    curve = run.curve.to_pandas()
    assert 256 <= len(curve) <= 512
    assert np.average(curve.log_loss, weights=curve.weight) == pytest.approx(
        run.metrics["log_loss"]
    )
    assert curve.baseline_log_loss_so_far.iloc[-1] == run.metrics["baseline_log_loss"]
    assert curve.time.is_monotonic_increasing


def test_calibration_is_by_quantile_of_the_prediction(clicks, replayed):
    run, p = replayed(clicks, label="sold")
    groups = np.argsort(p, kind="stable").reshape(20, -1)
    table = run.calibration.to_pandas()
    np.testing.assert_allclose(table.predicted, p[groups].mean(axis=1), 0.01)
    np.testing.assert_allclose(table.observed, clicks.sold.to_numpy()[groups].mean(axis=1), 0, 0.01)


def test_delays_are_counted_in_their_bins(clicks):
    waits = (clicks.sold_at - clicks.ts).dropna()
    table = sc.replay(clicks, label="sold", **LATE).tables["delays"]
    assert sum(row["labels"] for row in table) == (waits <= 21600).sum()
    for row in table[:-1]:
        assert row["labels"] == waits.between(row["at_least"], row["below"], "left").sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "contry"}, "--by names no column 'contry'; did you mean 'country'"),
        ({"every": "1h"}, "--every with a duration needs --time"),
        ({"every": "soon"}, "--every must be a number of rows, or a duration"),
        ({"by": list(range(9))}, "at most 8 columns"),
        ({"by": "site", "role": {"site": "set"}}, "'site' holds sets"),
    ],
)
def test_bad_options_name_their_cause(clicks, options, message):
    with pytest.raises(ValueError, match=message):
        sc.replay(clicks, label="sold", **options)


def test_the_terminal_shows_segments_as_text(command, write):
    write("log.csv", "site,y\n" + "\x1b[2Jnews,1\n,0\nshop,0\n" * 20)
    shown = command("replay", "log.csv", "--label", "y", "--by", "site", "--every", 30).stdout
    assert "\x1b" not in shown
    assert all(text in shown for text in ("[2Jnews", "(blank)", "row 30"))
    found = json.loads(command("replay", "log.csv", "--label=y", "--by=site", "--json").stdout)
    assert [row["rows"] for row in found["segments"]] == [20, 20, 20]
