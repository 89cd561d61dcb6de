import json

import numpy as np
import pandas as pd
import pytest

import streamcore as sc
from streamcore.cli.options import parse_value
from streamcore.storage.state import Persistent

LATE = {"time": "ts", "label_time": "sold_at", "window": "2h"}
OWN = ("model", "optimizer", "bits", "cross")


def alone(data, settings, **options):
    """The single run of one line of the leaderboard."""
    own = {name: settings[name] for name in OWN if settings.get(name, "none") != "none"}
    if "cross" in own:
        own["cross"] = own["cross"].split("+")
    parameters = {name: parse_value(str(v)) for name, v in settings.items() if name not in OWN}
    return sc.replay(data, set=options.pop("set", {}) | parameters, **own, **options)


FTRL_GRID = {"alpha": [0.05, 0.1, 1], "l1": [0, 1]}
SWEEPS = [
    (FTRL_GRID, {"optimizer": "ftrl"}),
    (FTRL_GRID, {"optimizer": "ftrl", "bits": 4, "cross": "site:ad", "negatives_kept": 0.5}),
    (FTRL_GRID, {"optimizer": "ftrl", "label": "price", "weight": "sold", "threads": 1}),
    ({"learning_rate": [0.01, 0.1, 1], "l2": [0, 1e-3]}, {"optimizer": "adagrad", "threads": 5}),
    # Rates so high that some slopes are exactly 0, and one that falls.
    ({"learning_rate": [0.1, 30, 1000, sc.optim.InverseSqrt(1)]}, {"optimizer": "adagrad"}),
    ({"alpha": [0.1, 1, 1000]}, {"optimizer": "ftrl", "model": "svm"}),
    ({"learning_rate": [0.01, 0.1], "fit_intercept": [True, False]}, {"optimizer": "adagrad"}),
    ({"learning_rate": [0.01, 0.1], "optimizer": ["ogd", "adam", "rmsprop", "implicit"]}, {}),
    ({"cross": ["none", "site:device", "site:device+ad:country"], "bits": [8, 12]}, {}),
    ({"model": ["logistic", "fm", "svm"]}, LATE),
    (
        {"alpha": [0.05, 1]},
        {"optimizer": "ftrl", "by": "device", "every": 500, "guard": "rollback"},
    ),
    ({"alpha": [0.05, 1]}, {"optimizer": "ftrl", "by": "device", "monitor": True, "passes": 2}),
    ({"alpha": [0.05, 1]}, {"optimizer": "ftrl", "sort": True, "every": "1h", **LATE}),
    ({"bits": [6, 10]}, {"label": "country"}),
    ({"grace_period": [50, 200]}, {"model": "hoeffding-tree"}),
]


@pytest.mark.parametrize(("grid", "options"), SWEEPS)
def test_each_setting_equals_its_own_run_bit_for_bit(clicks, tmp_path, grid, options):
    small = {} if "bits" in grid or "model" in options else {"bits": 12}
    options = {"label": "sold"} | small | options
    outputs = {"save": tmp_path / "best.sc", "predictions": tmp_path / "best.csv"}
    run = sc.replay(clicks, grid=grid, **options, **outputs)
    board = run.tables["leaderboard"]
    assert len(board) == np.prod([len(values) for values in grid.values()])
    for row in reversed(board):
        single = alone(clicks, row["settings"], predictions=tmp_path / "own.csv", **options)
        assert all(single.metrics[name] == row[name] for name in row.keys() & single.metrics)
    loss = "log_loss" if "log_loss" in run.metrics else "rmse"
    assert [row[loss] for row in board] == sorted(row[loss] for row in board)
    saved = sc.load(tmp_path / "best.sc")
    assert run.model == single.model == saved
    assert Persistent.__eq__(saved.history.scores, single.model.history.scores)
    assert run.tables == single.tables | {"leaderboard": board}
    assert (tmp_path / "best.csv").read_bytes() == (tmp_path / "own.csv").read_bytes()


def test_a_join_feeds_every_setting(clicks):
    sales = clicks.dropna(subset="sold_at").sort_values("sold_at")[["request_id", "sold_at"]]
    shown = clicks.drop(columns=["sold", "sold_at"])
    options = {"conversions": sales, "on": "request_id", **LATE}
    for row in sc.replay(shown, grid={"bits": [6, 12]}, **options).tables["leaderboard"]:
        assert row["log_loss"] == alone(shown, row["settings"], **options).metrics["log_loss"]


def test_the_saved_best_resumes_like_its_own_run(clicks, tmp_path):
    options = {"label": "sold", "optimizer": "ftrl", "bits": 12}
    path, grid = tmp_path / "best.sc", {"alpha": [0.01, 0.2]}
    sc.replay(clicks[:3000], grid=grid, save=path, checkpoint_every=1000, **options)
    whole = sc.replay(clicks, set={"alpha": 0.2}, **options)
    assert sc.replay(clicks[3000:], resume=path).model == whole.model


def test_intervals_cover_the_mean_difference_and_are_paired():
    def gap(seed):
        random = np.random.default_rng(seed)
        X = random.normal(size=(4000, 5))
        y = random.random(4000) < 1 / (1 + np.exp(-X[:, 0]))
        grid = {"learning_rate": [0.01, 0.05]}
        board = sc.replay((X, y), optimizer="ogd", bits=3, grid=grid).tables["leaderboard"]
        sign = 1 if board[1]["settings"]["learning_rate"] == 0.05 else -1
        return sign * board[1]["difference"], board[1]["high"] - board[1]["difference"]

    differences, margins = np.array([gap(seed) for seed in range(60)]).T
    assert np.mean(abs(differences - differences.mean()) < margins) >= 0.9
    unpaired = 1.96 * 0.4 * np.sqrt(2 / 4000)
    assert margins.mean() < unpaired / 3


def test_equal_settings_tie(clicks):
    board = sc.replay(clicks, label="sold", grid={"bits": [19, 20]}).tables["leaderboard"]
    assert board[1]["low"] <= 0 <= board[1]["high"]


@pytest.mark.parametrize("optimizer", ["ogd", "adagrad"])
def test_a_setting_that_diverges_drops_out_alone(optimizer):
    X = np.random.default_rng(0).normal(size=(3000, 4))
    data, notices = (X, X @ [1, 2, 3, 4]), []
    grid = {"learning_rate": [0.01, 1e200, 0.1]}
    run = sc.replay(data, optimizer=optimizer, grid=grid, on_notice=notices.append)
    *finished, failed = run.tables["leaderboard"]
    assert (failed["rmse"], failed["settings"]) == (None, {"learning_rate": 1e200})
    assert "overflows" in failed["error"]
    assert "drops out at X, row" in notices[0]
    for row in finished:
        assert row["rmse"] == alone(data, row["settings"], optimizer=optimizer).metrics["rmse"]


def test_a_row_that_every_setting_refuses_is_a_bad_row():
    X = np.random.default_rng(0).normal(size=(3000, 4))
    y = X[:, 0] > 0
    X[2500] = 1e300
    options = {"optimizer": "adagrad", "on_notice": len}
    grid = {"learning_rate": [0.1, 0.5]}
    with pytest.raises(sc.InputError, match="X, row 2500"):
        sc.replay((X, 3.0 * y + X[:, 1]), grid=grid, **options)
    data, options = (X, 3.0 * y + X[:, 1].clip(-9, 9)), options | {"on_bad_row": "skip"}
    run = sc.replay(data, grid=grid, **options)
    assert run.rejected == 1
    for row in run.tables["leaderboard"]:
        assert row["rmse"] == alone(data, row["settings"], **options).metrics["rmse"]


def test_a_model_object_is_the_pattern_and_stays_untrained(clicks):
    pattern = sc.linear.LogisticRegression(sc.optim.FTRL(l2=2.0), bits=10)
    grids = [{"alpha": np.array([0.1, 0.3])}, {"l1": [1]}]
    run = sc.replay(clicks, label="sold", model=pattern, grid=grids)
    assert pattern == pattern.clone()
    assert run.model.optimizer.l2 == 2.0
    assert run.leaderboard.column_names[:3] == ["rank", "alpha", "l1"]
    assert len(run.leaderboard) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"alpha": range(1, 1001)}, "optimizer": "ftrl", "bits": 27}, "1,000 models need"),
        ({"grid": {"bits": range(1, 21), "l1": range(60)}}, "1,200 combinations"),
        ({"grid": {"alpha": [0.1]}}, "goes with --optimizer ftrl"),
        ({"grid": {"cross": ["none", "site:devise"]}}, "did you mean 'device'"),
        ({"grid": {"bits": [8]}, "bits": 9}, "bits is in the grid"),
        ({"grid": {"bits": []}}, "no values"),
        ({"grid": "bits=3"}, "must map names"),
        ({"grid": {"model": ["logistic", "hoeffding-tree"]}}, "cannot share one parse"),
        ({"grid": {"bits": [8]}, "resume": "model.sc"}, "cannot go with --resume"),
    ],
)
def test_bad_grids_are_refused_before_the_start(clicks, options, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        sc.replay(clicks, label="sold", on_progress=pytest.fail, **options)


def test_the_command_line_takes_calls_and_crosses(command, clicks, tmp_path):
    pd.DataFrame(clicks).to_csv(tmp_path / "log.csv", index=False)
    line = ["replay", "log.csv", "--label=sold", "--optimizer=ogd", "--bits=12"]
    line += ["--grid", "learning_rate=0.05, InverseSqrt(0.5)", "--grid", "cross=,site:device"]
    board = json.loads(command(*line, "--json").stdout)["leaderboard"]
    assert {row["settings"]["cross"] for row in board} == {"none", "site:device"}
    assert len(board) == 4
    assert "Behind the best (95% interval)" in command(*line).stdout


@pytest.mark.parametrize("wrapped", [False, True])
def test_quantile_models_are_ranked_by_pinball_loss(tmp_path, wrapped):
    y = np.random.default_rng(0).exponential(size=5000)
    log, out = pd.DataFrame({"site": "a", "y": y}), tmp_path / "out.csv"
    models = [sc.linear.QuantileRegression(0.9, sc.optim.AdaGrad(rate), 4) for rate in (0.005, 0.1)]
    options = {"model": "quantile", "optimizer": "adagrad", "set": {"quantile": 0.9}}
    options["grid"] = {"learning_rate": [0.005, 0.1]}
    if wrapped:
        options = {"grid": {"model": [sc.ensemble.RetrainRegressor(model) for model in models]}}
    best, other = sc.replay(log, label="y", predictions=out, **options).tables["leaderboard"]
    errors = y - pd.read_csv(out)["prediction"].to_numpy()
    assert best["pinball_loss"] == pytest.approx(np.mean(errors * (0.9 - (errors < 0))))
    assert other["difference"] == pytest.approx(other["pinball_loss"] - best["pinball_loss"])
    assert other["low"] > 0 and other["rmse"] < best["rmse"]
    with pytest.raises(ValueError, match="different quantiles"):
        sc.replay(log, label="y", model="quantile", grid={"quantile": [0.5, 0.9]})
