import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import stream

import streamcore as sc

POLICIES = ["corrected", "wait", "instant"]
INLINE = {"label": "sold", "time": "ts", "label_time": "sold_at", "window": "1h", "bits": 12}
JOINED = {"time": "ts", "on": "request_id", "label_time": "sold_at", "window": "1h", "bits": 12}


class Spy:
    def __init__(self):
        self.events = []

    def predict_one(self, x):
        self.events.append(("predict", x["i"]))
        return 0.0

    def learn_one(self, x, y):
        self.events[-1] = ("learn", x["i"])  # Learning begins with a prediction of its own.


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1, max_size=40),
    st.integers(0, 9),
    st.booleans(),
)
def test_waiting_orders_events_as_rivers_simulate_qa(steps, rows, by_time):
    times = np.cumsum([gap for gap, _ in steps]).tolist()
    log = [
        ({"i": i, "t": t, "at": t + lag}, 0.5)
        for i, (t, (_, lag)) in enumerate(zip(times, steps, strict=True))
    ]
    ours = {"time": "t", "label_time": "at"} if by_time else {"delay": rows}
    theirs = ("t", lambda x, y: x["at"] - x["t"]) if by_time else (None, rows)
    sc.replay(log, model=(spy := Spy()), flush=True, **ours)
    assert spy.events == [
        ("predict" if y is None else "learn", i) for i, _, y in stream.simulate_qa(log, *theirs)
    ]


@given(
    st.integers(1200, 2900),
    st.integers(0, 2**31),
    st.sampled_from(["corrected", "wait"]),
    st.sampled_from(["auto", "adagrad"]),
)
def test_labels_that_arrive_later_change_no_earlier_prediction(
    clicks, tmp_path_factory, row, seed, policy, optimizer
):
    log, random, path = (
        clicks[:3000],
        np.random.default_rng(seed),
        tmp_path_factory.getbasetemp() / "p.csv",
    )
    now = log["ts"][row]
    changed = ~(log["sold_at"] <= now) & (random.random(3000) < 0.5)
    sold = random.random(3000) < 0.5
    other = log.assign(
        sold=np.where(changed, sold, log["sold"]),
        sold_at=np.where(
            changed,
            np.where(
                sold, np.maximum(now + 1, log["ts"]) + random.integers(999, size=3000), np.nan
            ),
            log["sold_at"],
        ),
    )
    served = []
    for each in log, other:
        sc.replay(each, delay_policy=policy, optimizer=optimizer, predictions=path, **INLINE)
        served.append(path.read_text().split())
    assert served[0][: row + 2] == served[1][: row + 2]


@pytest.mark.parametrize("policy", POLICIES)
def test_served_predictions_are_scored_once_their_window_has_closed(clicks, replayed, policy):
    run, served = replayed(clicks, delay_policy=policy, **INLINE)
    closed = (clicks["ts"] + 3600 <= clicks["ts"].max()).to_numpy()
    y = (clicks["sold_at"] - clicks["ts"] <= 3600).to_numpy()
    assert (run.scored, run.pending) == (closed.sum(), (~closed).sum())
    assert run.metrics["log_loss"] == pytest.approx(
        -np.log(np.where(y, served, 1 - served))[closed].mean()
    )
    assert run.labels["late"] == clicks["sold"].sum() - y.sum()
    assert sc.replay(clicks, delay_policy=policy, flush=True, **INLINE).scored == 6000
    assert sc.replay(clicks, delay_policy=policy, as_of="2026-03-08T00:00Z", **INLINE).pending == 0


def two_logs(clicks):
    sales = clicks.loc[clicks["sold"] == 1, ["request_id", "sold_at"]].sort_values(
        "sold_at", kind="stable"
    )
    return clicks.drop(columns=["sold", "sold_at"]), sales


def same(run, other):
    return run.model._learner.arrays["cells"].tobytes() == other.model._learner.arrays[
        "cells"
    ].tobytes() and (run.metrics, run.pending) == (other.metrics, other.pending)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_joined_log_equals_the_same_labels_inline(clicks, policy):
    clicks = clicks.assign(
        sold_at=clicks["sold_at"]
        .where(clicks.index % 5 > 0, clicks["ts"])
        .where(clicks["sold"] == 1)
    )
    shown, sales = two_logs(clicks)
    joined = sc.replay(shown, conversions=sales, delay_policy=policy, **JOINED)
    assert same(joined, sc.replay(clicks, delay_policy=policy, **INLINE))
    assert joined.labels["orphan"] == 0


@pytest.mark.parametrize("policy", POLICIES)
def test_days_with_labels_pending_equal_one_run(clicks, tmp_path, policy):
    model = tmp_path / "m.sc"
    sc.replay(clicks[:1500], delay_policy=policy, save=model, **INLINE)
    for start, stop in (1500, 1510), (1510, 4000), (4000, 6000):
        run = sc.replay(clicks[start:stop], resume=model, save=model)
        assert run.pending
    assert (
        same(run, whole := sc.replay(clicks, delay_policy=policy, **INLINE))
        and run.model == whole.model
    )


@pytest.mark.parametrize("policy", ["corrected", "wait"])
@pytest.mark.parametrize("split_by", ["sold_at", "ts"])
def test_days_of_both_logs_equal_one_run(clicks, tmp_path, policy, split_by):
    (shown, sales), model = two_logs(clicks), tmp_path / "m.sc"
    edges = [0, clicks["ts"][2000], clicks["ts"][4000], np.inf]
    for day, settings in enumerate(
        [JOINED | {"delay_policy": policy}, {"resume": model}, {"resume": model}]
    ):
        rows, sold = (
            log[clicks.loc[log.index, by].between(*edges[day : day + 2], "left")]
            for log, by in [(shown, "ts"), (sales, split_by)]
        )
        run = sc.replay(rows, conversions=sold, save=model, **settings)
    whole = sc.replay(shown, conversions=sales, delay_policy=policy, **JOINED)
    assert same(run, whole) and run.labels == whole.labels


def test_duplicate_late_and_orphan_conversions_are_counted(write):
    shown = write(
        "shown.csv", "id,ts,site\n" + "".join(f"r{i},2026-03-01 {i:02}:00,a\n" for i in range(9))
    )
    sales = write(
        "sales.csv",
        "ID;when\nr0;2026-03-01T01:30+01:00\nr0;2026-03-01T00:40Z\nr1;2026-03-01T02:00Z\n"
        "nobody;2026-03-01T03:00Z\nr2;2026-03-01T05:00Z\nr8;2026-03-01T08:30Z\n",
    )
    run = sc.replay(shown, time="ts", conversions=sales, on="id", label_time="when", window="1h")
    assert run.labels == {"late": 1, "duplicate": 1, "orphan": 1, "ahead": 1}
    assert run.model.history.scores.arrays["class weights"][:2].tolist() == [6, 2]


@pytest.mark.parametrize("policy", ["corrected", "wait"])
def test_live_use_equals_replay(clicks, replayed, tmp_path, policy):
    shown, sales = two_logs(clicks)
    run, expected = replayed(shown, conversions=sales, delay_policy=policy, **JOINED)
    now = shown["ts"][1999]
    model = sc.replay(
        shown[:2000], conversions=sales[sales["sold_at"] <= now], delay_policy=policy, **JOINED
    ).model
    events = [(x["ts"], 1, x["request_id"], x) for x in shown[2000:].to_dict("records")]
    events += [
        (t, 0, key, None)
        for key, t in sales.itertuples(index=False)
        if now < t <= shown["ts"].max()
    ]
    live, served = sc.Live(model), []
    for step, (t, _, key, x) in enumerate(sorted(events, key=lambda event: event[:3])):
        served += [live.predict(key, x, t)[True]] if x else [live.label(key, time=t)][:0]
        if step == 2000:
            live.model.save(tmp_path / "m.sc")
            live = sc.Live(sc.load(tmp_path / "m.sc"))
    np.testing.assert_array_equal(served, expected[2000:])
    assert (live.metrics, live.pending) == (run.metrics, run.pending)


def test_live_regression_waits_for_each_label():
    live = sc.Live(sc.linear.LinearRegression(bits=4))
    assert [live.predict(key, {"x": 1.0}) for key in "ab"] == [0, 0]
    with pytest.raises(ValueError, match="still waits"):
        live.predict("a", {})
    live.label("b", 7.0)
    assert (live.pending, live.metrics["rmse"], live.predict("b", {"x": 1.0})) == (1, 7, 7)
    with pytest.raises(ValueError, match="goes back"):
        live.advance("2001-01-01")


@pytest.fixture(scope="module")
def week():
    return pd.DataFrame(sc.streams.click_log(200_000, seed=5, mean_delay=1500))


def test_the_default_policy_closes_most_of_the_gap_and_is_calibrated(week):
    options = INLINE | {"window": "6h", "bits": 16}
    default, wait, instant = (
        sc.replay(week, delay_policy=p, **options).metrics for p in (None, "wait", "instant")
    )
    assert (
        wait["log_loss"] - default["log_loss"] > 0.85 * (wait["log_loss"] - instant["log_loss"]) > 0
    )
    assert default["calibration"] == pytest.approx(1, abs=0.02)


def test_waiting_is_calibrated_as_soon_as_the_first_windows_close(week, replayed):
    _, served = replayed(week, delay_policy="wait", **INLINE | {"window": "6h"})
    early = (week["ts"] - week["ts"][0]).between(7 * 3600, 12 * 3600)
    assert served[early].mean() == pytest.approx(week["sold"][early].mean(), rel=0.1)


@pytest.mark.parametrize("optimizer", ["auto", "adagrad"])
def test_conversions_that_land_after_traffic_stops_leave_the_model_calibrated(week, optimizer):
    model = sc.replay(week, flush=True, optimizer=optimizer, **INLINE | {"window": "6h"}).model
    assert model.predict_proba_many(week[-30_000:])[:, 1].mean() == pytest.approx(
        week["sold"][-30_000:].mean(), rel=0.1
    )


@pytest.mark.parametrize(
    ("spell", "options"),
    [
        (lambda t: t, {}),
        (lambda t: t.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), {}),
        (lambda t: t.dt.tz_localize("UTC").dt.tz_convert("America/Denver").astype(str), {}),
        (lambda t: (t - pd.Timestamp(0)).dt.total_seconds() * 1000, {}),
        (lambda t: t.dt.strftime("%d %b %Y %H:%M:%S UTC"), {}),
        (lambda t: t.dt.strftime("%d.%m.%Y %H:%M:%S"), {}),
        (lambda t: t.dt.strftime("%m/%d/%Y %I:%M:%S %p"), {"time_format": "month-first"}),
        (lambda t: t.dt.strftime("%Y%m%d%H%M%S"), {"time_format": "%Y%m%d%H%M%S"}),
    ],
)
def test_times_may_be_spelled_any_usual_way(clicks, spell, options):
    log = clicks[:1500]
    spelled = log.assign(
        **{
            name: spell(pd.to_datetime(log[name], unit="s")).where(log[name].notna())
            for name in ("ts", "sold_at")
        }
    )
    assert same(sc.replay(spelled, **INLINE, **options), sc.replay(log, **INLINE))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("5,,0\n4,,0", {}, r"line 3, column 'ts': the time goes back .* --sort"),
        ("5,,0\n6,5,1", {}, r"line 3, column 'at': the label's time, .* is before"),
        ("5,,1", {}, "line 2, column 'at': the row has a label but no time"),
        ("5,,0", {"window": None}, "give a --window"),
        (",,0", {}, "line 2, column 'ts': the value is missing"),
        ("01/02/2026,,0", {}, "day or the month first"),
        ("2026-01-02 10:00 CST,,0", {}, "zone CST is ambiguous"),
        ("20260102,,0", {}, "may be packed dates"),
        ("5,,0", {"window": 60}, "needs a unit"),
        ("5,,0", {"window": "6 parsecs"}, "a duration such as"),
        ("5,,0", {"time": None}, "needs --time"),
        ("5,6,0.5", {"delay_policy": "corrected", "model": "linear"}, "two-class model"),
    ],
)
def test_times_that_make_no_sense_are_explained(write, rows, options, message):
    log = write("log.csv", "site,ts,at,y\n" + "".join(f"a,{row}\n" for row in rows.split("\n")))
    with pytest.raises(ValueError, match=message):
        sc.replay(log, **{"label": "y", "time": "ts", "label_time": "at", "window": "1h"} | options)


def test_sorting_equals_a_sorted_log_and_keeps_predictions_in_input_order(clicks, replayed, write):
    ordered = clicks.drop_duplicates("ts")[["ts", "site", "ad", "sold", "sold_at"]].reset_index(
        drop=True
    )
    shuffled = ordered.sample(frac=1, random_state=0)
    files = [
        write(f"{i}.csv", part.to_csv(index=False))
        for i, part in enumerate([shuffled[:3000], shuffled[3000:]])
    ]
    (run, served), (expected, in_order) = (
        replayed(files, sort=True, **INLINE),
        replayed(ordered, **INLINE),
    )
    assert same(run, expected)
    np.testing.assert_array_equal(served, in_order[shuffled.index])
    with pytest.warns(UserWarning, match="learned already"):
        assert sc.replay(files, resume=run.model).new_rows == 0


def test_as_of_stops_at_that_time_and_a_resume_goes_on(clicks):
    with pytest.warns(UserWarning, match="stopped at --as-of"):
        first = sc.replay(clicks, as_of=clicks["ts"][3000], **INLINE)
    with pytest.warns(UserWarning, match="learned already"):
        assert same(sc.replay(clicks, resume=first.model), sc.replay(clicks, **INLINE))


def test_the_memory_limit_stops_the_run_with_nothing_lost(clicks, tmp_path):
    with pytest.raises(sc.InputError, match=r"row \d+: .* raise --max-pending"):
        sc.replay(clicks, max_pending="20kB", save=tmp_path / "m.sc", **INLINE)
    with pytest.warns(UserWarning, match="learned already"):
        assert same(
            sc.replay(clicks, resume=tmp_path / "m.sc", max_pending="1GB"),
            sc.replay(clicks, **INLINE),
        )


def test_talkingdata_as_it_is(data):
    times = {"time": "click_time", "label_time": "attributed_time", "window": "6h"}
    run = sc.replay(data / "talkingdata.csv.gz", label="is_attributed", sort=True, **times)
    assert run.rows == 100_000 and run.metrics["auc"] > 0.9
    assert run.metrics["log_loss"] < run.metrics["baseline_log_loss"]


def test_flights_with_each_label_arriving_at_landing(data):
    flights = pd.read_csv(data / "flights.csv.zip", parse_dates=["time_hour"])
    flights["due"] = flights["time_hour"] + pd.to_timedelta(flights["minute"], unit="m")
    flights["landed"] = flights["due"] + pd.to_timedelta(
        (flights["dep_delay"] + flights["air_time"]).clip(0), unit="m"
    )
    options = {"label": "arr_delay", "time": "due", "drop": "dep_*,arr_time,air_time", "sort": True}
    late, leaky = (
        sc.replay(flights, label_time="landed", flush=True, **options),
        sc.replay(flights, **options),
    )
    assert (late.rows, late.scored) == (336_776, 327_346)
    assert leaky.metrics["rmse"] < late.metrics["rmse"] < late.metrics["baseline_rmse"]


@pytest.mark.parametrize("one_shot", [False, True])
def test_a_join_leaves_out_the_label_if_the_first_log_still_has_it(one_shot):
    shown = pd.DataFrame(sc.streams.click_log(5000))
    sales = shown[["request_id", "sold_at"]].dropna().sort_values("sold_at")
    sales = iter(sales.to_dict("records")) if one_shot else sales
    join = {"time": "ts", "on": "request_id", "label_time": "sold_at", "window": "6h"}
    run = sc.replay(
        shown.assign(revenue=shown.price.where(shown.sold == 1)), conversions=sales, **join
    )
    leaks = [column.name for column in run.schema.columns if "leaks" in column.why]
    assert leaks == ["sold", "sold_at", "revenue"]
    assert 0.55 < run.metrics["auc"] < 0.8
