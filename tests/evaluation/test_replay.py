import numpy as np
import pandas as pd
import pytest
from river import evaluate, linear_model, metrics, preprocessing, tree

import streamcore as sc


def test_downsampled_negatives_are_corrected_in_training_metrics_and_serving():
    log = pd.DataFrame(sc.streams.click_log(150_000, seed=2))
    kept = log[(log["sold"] == 1) | (np.random.default_rng(0).random(len(log)) < 0.2)]
    whole, sampled = sc.replay(log, label="sold"), sc.replay(kept, label="sold", negatives_kept=0.2)
    assert sampled.metrics["log_loss"] == pytest.approx(whole.metrics["log_loss"], rel=0.03)
    assert sampled.metrics["calibration"] == pytest.approx(1, abs=0.03)
    served = sampled.model.predict_proba_many(log[-40_000:])[:, 1]
    assert served.mean() == pytest.approx(log["sold"][-40_000:].mean(), rel=0.08)


def test_rows_without_a_label_or_a_weight_are_only_predicted(clicks, replayed):
    log = clicks.assign(w=1.0)
    extra = pd.concat([log[:50].assign(sold=np.nan), log[:50].assign(w=0.0)])
    run, served = replayed(pd.concat([log[:3000], extra, log[3000:]]), label="sold", weight="w")
    plain = sc.replay(log, label="sold", weight="w")
    assert (run.rows, run.scored, run.model, run.metrics) == (
        6100,
        6000,
        plain.model,
        plain.metrics,
    )
    assert not np.isnan(served).any()


def test_a_model_that_learned_from_dicts_reads_files_by_type(write):
    rows = [({"Site": "ab"[i % 2], "visits": float(i % 7)}, i % 2) for i in range(200)]
    by_hand, replayed = sc.linear.LogisticRegression(bits=8), sc.linear.LogisticRegression(bits=8)
    for x, y in rows:
        by_hand.learn_one(x, y)
    replayed.learn_one(*rows[0])
    log = write(
        "log.csv",
        "Site,visits,y\n" + "".join(f"{x['Site']},{x['visits']},{y}\n" for x, y in rows[1:]),
    )
    assert sc.replay(log, label="y", model=replayed).model == by_hand


@pytest.mark.parametrize(
    ("peer", "metric", "name"),
    [
        (
            preprocessing.StandardScaler() | linear_model.LogisticRegression(),
            metrics.LogLoss(),
            "log_loss",
        ),
        (preprocessing.StandardScaler() | linear_model.LinearRegression(), metrics.RMSE(), "rmse"),
        (tree.HoeffdingTreeRegressor(), metrics.MAE(), "mae"),
    ],
)
def test_a_river_model_scores_as_in_river(write, peer, metric, name):
    X = np.random.default_rng(0).normal(size=(500, 2)) * 50
    y = X[:, 0] > X[:, 1] if name == "log_loss" else X.sum(axis=1)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    rows = list(zip(frame[["a", "b"]].to_dict("records"), y.tolist(), strict=True))
    expected = evaluate.progressive_val_score(rows, peer.clone(), metric).get()
    assert sc.replay(rows, model=peer.clone()).metrics[name] == pytest.approx(expected)
    log = write("log.csv", frame.to_csv(index=False))
    assert sc.replay(log, label="y", model=peer.clone()).metrics[name] == pytest.approx(expected)


def test_a_subclasss_own_learn_one_is_called(clicks):
    class Counting(sc.linear.LogisticRegression):
        seen = ()

        def learn_one(self, x, y):
            self.seen += (x["site"],)
            super().learn_one(x, y)

    run = sc.replay(clicks[:300], label="sold", model=Counting(bits=8))
    assert run.model.seen == tuple(clicks["site"][:300]) and run.model.weights.any()


def test_an_output_never_overwrites_an_input(write, tmp_path):
    log = write("log.csv", "a,y\nx,1\nz,0\n")
    for option in "save", "predictions", "rejects":
        with pytest.raises(ValueError, match="would overwrite"):
            sc.replay(log, label="y", **{option: log})
    with pytest.raises(ValueError, match="folder"):
        sc.replay(log, label="y", save=tmp_path / "absent/m.sc")
    assert log.read_text() == "a,y\nx,1\nz,0\n"


def test_predict_keeps_one_line_per_row(write, tmp_path):
    sc.replay(write("log.tsv", "1\ta\t3\n0\tb\t4\n" * 20), label=0, save=tmp_path / "m.sc")
    requests = write("requests.tsv", "a\t3\n\t\nb\tfour\nb\t4\n")
    with pytest.raises(sc.InputError, match="line 3"):
        sc.predict(tmp_path / "m.sc", requests)
    with pytest.warns(UserWarning, match="skipped"):
        sc.predict(tmp_path / "m.sc", requests, tmp_path / "p.csv", on_bad_row="skip")
    yes, unknown, bad, no = pd.read_csv(tmp_path / "p.csv")["prediction"]
    assert yes > unknown > no and np.isnan(bad)


def test_further_passes_are_learned_but_not_scored(clicks):
    options = {"label": "sold", "optimizer": "adagrad", "bits": 14}
    once, thrice = sc.replay(clicks, **options), sc.replay(clicks, passes=3, **options)
    shuffled = sc.replay(clicks, passes=3, shuffle=True, **options)
    assert once.metrics == thrice.metrics == shuffled.metrics
    for _ in range(2):
        once.model.learn_many(clicks, clicks["sold"])
    assert once.model == thrice.model != shuffled.model


def test_the_monitor_names_a_shifted_column_also_across_a_resume(tmp_path):
    random = np.random.default_rng(0)
    log = pd.DataFrame(
        {"age": random.normal(size=30_000), "land": random.choice(["a", "b"], 30_000)}
    )
    log["y"] = log["age"] + random.logistic(size=30_000) > 0
    assert sc.replay(log, label="y", monitor=True).incidents == []
    log.loc[20_000:, "land"] = "c"
    (incident,) = sc.replay(log, label="y", monitor=True).incidents
    assert (incident["kind"], incident["columns"]) == ("covariate shift", ["land"])
    sc.replay(log[:20_500], label="y", monitor=True, save=tmp_path / "m.sc")
    assert sc.replay(log[20_500:], resume=tmp_path / "m.sc").incidents == [incident]


@pytest.mark.parametrize(
    ("log", "label", "requests", "rows"),
    [
        ("1,a|b\n0,c|d\n1,a|d\n0,c\n" * 40, 0, "a|b\nc|d\n", [{1: "a|b"}, {1: "c|d"}]),
        ("y,t\n" + "1,a; b\n0,c\n" * 40, "y", 't\na; b\n""\nc\n', [{"t": "a; b"}, {}, {"t": "c"}]),
        (
            "1,US,8.5\n0,DE,1.5\n" * 40,
            0,
            "US,8.5,\nDE,1.5,\n",
            [{1: "US", 2: 8.5}, {1: "DE", 2: 1.5}],
        ),
        ("1,US,8.5\n0,DE,1.5\n" * 40, 0, "1,US,\n0,DE,\n", [{1: "US"}, {1: "DE"}]),
    ],
    ids=["tags", "one column", "trailing separator", "blank last column"],
)
def test_predict_reads_narrow_and_headerless_files_as_trained(write, log, label, requests, rows):
    model = sc.replay(write("log.csv", log), label=label).model
    expected = [model.predict_proba_one(x)[True] for x in rows]
    assert sc.predict(model, write("requests.csv", requests)).tolist() == expected


def test_an_integer_label_is_a_columns_name_before_it_is_a_position():
    frame = pd.DataFrame({1: ["a", "b", "c"] * 20, 0: [1, 0, 0] * 20})
    assert sc.replay(frame, label=0).schema["0"].role == "label"


def test_a_repeated_header_is_a_bad_row_and_not_a_class(write):
    with pytest.raises(sc.InputError, match="line 42, column 'kind': 'kind' is a third label"):
        sc.replay(write("log.csv", ("land,kind\n" + "us,ham\nde,spam\n" * 20) * 2), label="kind")


def test_durations_intervals_and_periods_read_alike_in_frames_and_dicts():
    k = np.arange(300) * 7 % 11
    columns = {"took": pd.to_timedelta(k, unit="s"), "band": pd.cut(k, 3), "y": k > 4}
    frame = pd.DataFrame(columns | {"month": pd.period_range("2020-01", periods=11, freq="M")[k]})
    run = sc.replay(frame, label="y")
    assert len(run.schema.features) == 3
    expected = [run.model.predict_proba_one(x)[True] for x in frame.to_dict("records")]
    assert run.model.predict_proba_many(frame)[:, 1].tolist() == expected
