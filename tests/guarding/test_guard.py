import pickle

import numpy as np
import pandas as pd
import pytest

import streamcore as sc

HOURLY = {"label": "sold", "time": "ts", "every": "1h", "bits": 14}
LATE = {"label_time": "sold_at", "window": "3h"}
START = 1_772_323_200


def day(seed, rows=120_000):
    return pd.DataFrame(sc.streams.click_log(rows, seed, hours=24, mean_delay=600))


@pytest.fixture(scope="module")
def log():
    return day(0)


def forced(log, start, end, share=0.6, label=1):
    hours = (log.ts - START) / 3600
    hit = hours.between(start, end, "left") & (np.random.default_rng(1).random(len(log)) < share)
    sold_at = log.sold_at.mask(hit, log.ts + 60 if label else np.nan)
    return log.assign(sold=log.sold.mask(hit, label), sold_at=sold_at)


def loss(run, start, end=None):
    windows = run.tables["windows"][start:end]
    return np.average([w["log_loss"] for w in windows], weights=[w["rows"] for w in windows])


def spans(run):
    return [(i["kind"], i["start"][11:16], i["end"][11:16]) for i in run.incidents]


@pytest.mark.parametrize("optimizer", ["auto", "adagrad", "ftrl"])
def test_a_poisoned_hour_is_flagged_alone_and_undone(log, optimizer):
    clean = sc.replay(log, optimizer=optimizer, **HOURLY)
    warned, undone = (
        sc.replay(forced(log, 15, 16), optimizer=optimizer, guard=guard, **HOURLY)
        for guard in ("warn", "rollback")
    )
    assert spans(warned) == spans(undone) == [("bad window", "15:00", "16:00")]
    assert loss(undone, 16, 22) < 1.01 * loss(clean, 16, 22) < loss(warned, 16, 22)
    assert loss(undone, 15, 16) == loss(warned, 15, 16), "metrics are never rewound"
    assert undone.rows == undone.scored == len(log)


def test_a_rollback_restores_the_last_checkpoint_that_passed_a_window(log):
    hours = (log.ts - START) // 3600
    run = sc.replay(forced(log, 15, 16)[hours <= 15], guard="rollback", **HOURLY)
    assert run.model == sc.replay(log[hours < 14], **HOURLY).model
    assert "rolled back to 2026-03-01T14:00:00Z" in run.incidents[0]["message"]


def test_a_guard_that_only_warns_changes_nothing(log):
    for options in HOURLY, HOURLY | LATE | {"cross": "site:device"}:
        runs = [sc.replay(forced(log, 9, 10), guard=g, **options) for g in ("warn", "off")]
        assert runs[0].incidents
        assert (runs[0].model, runs[0].metrics) == (runs[1].model, runs[1].metrics)


@pytest.mark.parametrize("seed", range(20))
def test_clean_logs_raise_no_incident(seed):
    options = HOURLY | [{}, LATE, {"optimizer": "ftrl"}, {"every": 1000}][seed % 4]
    run = sc.replay(day(100 + seed, 50_000), guard="warn", **options)
    assert run.model.history.guard.facts["judged"] > 20
    assert run.incidents == []


@pytest.mark.parametrize("optimizer", ["auto", "adagrad"])
def test_a_lasting_change_is_accepted_and_costs_little(log, optimizer):
    changed = log.assign(sold=log.sold.mask(log.ts >= START + 10.5 * 3600, 1 - log.sold))
    changed = changed.drop(columns="sold_at")
    guarded, plain = (
        sc.replay(changed, optimizer=optimizer, guard=g, **HOURLY) for g in ("rollback", "off")
    )
    assert spans(guarded) == [("lasting change", "10:00", "13:00")]
    assert loss(guarded, 13) == loss(plain, 13)
    assert guarded.model == plain.model
    assert guarded.metrics["log_loss"] < 1.01 * plain.metrics["log_loss"]


@pytest.mark.parametrize(
    ("poison", "span"),
    [
        ((15.5, 16.5), ("15:00", "17:00")),
        ((14.5, 16.3), ("14:00", "17:00")),
        ((15, 16, 1, 0), ("15:00", "16:00")),
    ],
    ids=["across two windows", "across three", "an outage"],
)
def test_other_poisons_are_undone(log, poison, span):
    run = sc.replay(forced(log, *poison), guard="rollback", **HOURLY)
    assert spans(run) == [("bad window", *span)]
    assert loss(run, 17) < 1.02 * loss(sc.replay(log, **HOURLY), 17)


@pytest.mark.parametrize(("policy", "start"), [("corrected", "12:00"), ("wait", "15:00")])
def test_late_labels_are_judged_when_they_are_learned(log, policy, start):
    options = HOURLY | LATE | {"delay_policy": policy}
    clean = sc.replay(log, **options)
    run = sc.replay(forced(log, 12, 13), guard="rollback", **options)
    assert [span[1] for span in spans(run)] == [start]
    assert (run.pending, run.scored) == (clean.pending, clean.scored)
    assert loss(run, 16) < 1.03 * loss(clean, 16)


@pytest.mark.parametrize(
    "options",
    [
        {"label": "price"},
        {"label": "device"},
        {"label": "device", "model": "adaptive-forest", "set": {"n_trees": 2}},
        {"label": "sold", "model": "hoeffding-tree"},
    ],
)
def test_any_task_and_model_can_be_guarded(log, options):
    bad = log[:20_000].drop(columns="sold_at").copy()
    if options["label"] == "device":
        bad["country"] = bad.device.where(np.arange(len(bad)) % 10 > 0, "phone")
    wrong = {"price": 500.0, "device": "tablet", "sold": 1}[options["label"]]
    bad.loc[14_000:15_999, options["label"]] = wrong
    run = sc.replay(bad[:16_000], guard="rollback", every=2000, **options)
    assert [(i["row"], i["rows"], i["rolled_back"]) for i in run.incidents] == [
        (14_000, 2000, True)
    ]
    assert run.model == sc.replay(bad[:12_000], **options).model


@pytest.mark.parametrize("late", [{}, LATE])
def test_a_run_cut_at_any_point_resumes_bit_for_bit(log, tmp_path, late):
    bad, path = forced(log, 9.5, 12)[::2], tmp_path / "model.sc"
    bad.to_csv(tmp_path / "log.csv", index=False)
    options = HOURLY | late | {"guard": "rollback", "cross": "site:device", "threads": 1}
    whole = sc.replay(bad, **options)
    assert whole.incidents

    def cut_short(rows, share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sc.replay(tmp_path / "log.csv", save=path, on_progress=cut_short, **options)
    while True:
        try:
            more = {"save": path, "on_progress": cut_short, "on_notice": len}
            run = sc.replay(tmp_path / "log.csv", resume=path, **more)
            break
        except KeyboardInterrupt:
            pass
    assert (run.model, run.metrics, run.incidents) == (whole.model, whole.metrics, whole.incidents)
    assert pickle.loads(pickle.dumps(run.model)).history.incidents == whole.incidents


def test_a_guard_added_on_resume_trusts_the_past(log):
    hours = (log.ts - START) // 3600
    first = sc.replay(log[hours < 12], **HOURLY).model
    run = sc.replay(forced(log, 12, 13)[hours == 12], resume=first.copy(), guard="rollback")
    assert len(run.incidents) == 1
    assert run.model == first


def test_a_log_too_short_to_judge_says_so(log):
    with pytest.warns(UserWarning, match="the guard has judged nothing"):
        sc.replay(log[:5000], label="sold", guard="warn")


def test_the_live_guard_does_what_replay_does(log, tmp_path):
    bad = forced(log, 9, 10)[:50_000:2]
    rows = bad[["site", "ad", "device"]].to_dict("records")
    model, other = (sc.linear.LogisticRegression(bits=12, cross="site:device") for _ in range(2))
    guard = sc.Guard(model, every="1h")
    for i, (x, y, time) in enumerate(zip(rows, bad.sold.tolist(), bad.ts.tolist(), strict=True)):
        guard.predict_proba_one(x)
        guard.learn_one(x, y, time=time)
        if i == 17_000:
            guard.save(tmp_path / "live.sc")
            guard = sc.Guard(sc.load(tmp_path / "live.sc"))
    other.learn_one({}, 0, weight=0)
    other.facts["labels"] = [False, True]
    timed = [x | {"ts": t, "sold": y} for x, t, y in zip(rows, bad.ts, bad.sold, strict=True)]
    run = sc.replay(timed, model=other, label="sold", time="ts", every="1h", guard="rollback")
    assert len(guard.incidents) == 1
    assert guard.incidents == run.incidents
    np.testing.assert_allclose(guard.weights, other.weights, atol=1e-9)


def test_live_late_labels_can_be_guarded(log):
    live = sc.Live(sc.linear.LogisticRegression(bits=12), window="1h", guard="rollback")
    for row in forced(log, 9, 10)[:60_000].itertuples():
        live.predict(row.request_id, {"site": row.site}, time=row.ts)
        if row.sold:
            live.label(row.request_id, time=row.ts)
    assert [(i["start"][11:16], i["rolled_back"]) for i in live.incidents] == [("09:00", True)]


def test_real_click_logs_raise_no_incident(data):
    options = {"label": "is_attributed", "time": "click_time", "sort": True, "every": "1h"}
    assert sc.replay(data / "talkingdata.csv.gz", guard="warn", bits=16, **options).incidents == []
    criteo = sc.replay(data / "criteo_10k.tsv.gz", label=0, guard="warn", every=500, bits=16)
    assert criteo.incidents == []


def test_a_call_that_overlaps_another_is_refused_and_does_no_harm():
    guard = sc.Guard(sc.linear.LogisticRegression(bits=8))

    class Intruder:
        def __array__(self, dtype=None, copy=None):
            with pytest.raises(RuntimeError, match="in use"):
                guard.learn_one({"site": "a"}, 1)
            return np.ones((4, 1))

    guard.learn_many(Intruder(), [1, 1, 1, 1])
    guard.learn_one({0: 1.0}, 1)
    assert guard.predict_proba_one({0: 1.0})[1] > 0.7
