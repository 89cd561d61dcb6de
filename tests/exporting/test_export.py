import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamcore as sc
from streamcore import registry

OPTIMIZERS = [name for name, _ in registry.entries("OPTIMIZERS")]
SETUPS = {name: {"model": name} for name, cls in registry.entries("MODELS") if cls.supervised}
SETUPS |= {name: {"optimizer": name, "cross": ["site:user"]} for name in OPTIMIZERS}
SETUPS |= {
    "crowded": {"bits": 4},
    "crowded ogd": {"bits": 4, "optimizer": "ogd"},
    "decaying": {"optimizer": "adagrad", "set": {"l2": 0.01}},
    "shrinking": {"optimizer": "ogd", "set": {"l2": 0.01}},
    "sparse": {"optimizer": "ftrl", "set": {"l1": 1.0}},
    "averaged": {"optimizer": "adagrad", "set": {"average": True}},
    "mini-batches": {"optimizer": "ogd", "set": {"batch_size": 7}},
    "no intercept": {"model": "svm", "set": {"fit_intercept": False}},
    "thinned": {"negatives_kept": 0.1},
    "bagged tables": {"model": "bagging", "set": {"model": sc.linear.LogisticRegression(bits=10)}},
}


def log(rows, seed=0):
    """Twenty sites and a price decide the label. Users are noise, and most come only once."""
    random = np.random.default_rng(seed)
    site, price = random.integers(20, size=rows), random.normal(size=rows)
    chance = 1 / (1 + np.exp(1 - np.linspace(-2, 2, 20)[site] - price))
    return pd.DataFrame(
        {
            "site": [f"s{s}" for s in site],
            "user": [f"u{u}" for u in random.integers(2 * rows, size=rows)],
            "price": 50 + 9 * price,
            "y": (random.random(rows) < chance).astype(int),
        }
    )


def outputs(model, frame):
    return model._outputs_many(frame).tobytes()


@pytest.fixture(scope="module")
def trained():
    return sc.replay(log(20_000), label="y", bits=16).model


@pytest.mark.parametrize("name", SETUPS)
def test_an_unpruned_export_predicts_bit_for_bit(name, tmp_path):
    options = SETUPS[name]
    if "bits" in registry.find("model", options.get("model", "logistic")).parameter_names():
        options = {"bits": 14} | options
    model, later = sc.replay(log(700), label="y", **options).model, log(300, seed=1)
    before = model.copy()
    done = sc.export(model, tmp_path / "small.sc")
    small, row = sc.load(tmp_path / "small.sc"), later.iloc[0].to_dict()
    assert done.exact and done.size == (tmp_path / "small.sc").stat().st_size
    assert outputs(small, later) == outputs(model, later)
    assert small.predict_one(row) == model.predict_one(row)
    assert small == done.model == pickle.loads(pickle.dumps(small)) and model == before
    model.learn_many(later, later["y"])
    assert small == done.model


def test_dense_arrays_and_many_classes_predict_bit_for_bit():
    X = np.random.default_rng(0).normal(size=(400, 40))
    for model, y in [
        (sc.linear.LinearRegression("ogd", bits=10), X[:, 0]),
        (sc.linear.SoftmaxRegression(bits=10), X[:, :9].argmax(axis=1)),
    ]:
        model.learn_many(X, y)
        assert outputs(sc.export(model).model, X) == outputs(model, X)


def test_predict_reads_the_offset_and_the_positive_class_as_for_the_trainer(tmp_path):
    frame = log(500).assign(prior=np.linspace(-1, 1, 500))
    frame["y"] = frame["y"].map({0: "b", 1: "a"})
    model = sc.replay(frame, label="y", offset="prior", positive="a", bits=14).model
    sc.export(model, tmp_path / "small.sc")
    assert sc.predict(tmp_path / "small.sc", frame).tolist() == sc.predict(model, frame).tolist()
    assert sc.inspect(tmp_path / "small.sc") == model.schema


def test_an_export_refuses_every_way_of_learning(trained, tmp_path):
    small, frame = sc.export(trained, tmp_path / "small.sc").model, log(50)
    for attempt in [
        lambda: small.learn_one({"site": "s1"}, 1),
        lambda: small.learn_many(frame, frame["y"]),
        lambda: sc.replay(frame, resume=tmp_path / "small.sc"),
        lambda: sc.replay(frame, model=small, label="y"),
        lambda: sc.Live(small, window="1h"),
    ]:
        with pytest.raises(ValueError, match="an export, which only predicts"):
            attempt()


def test_many_threads_score_at_once(trained):
    small, frame = sc.export(trained).model, log(2000, seed=2)
    rows = frame.to_dict("records")[:200]

    def score(model):
        return outputs(model, frame), [model.predict_proba_one(row) for row in rows]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(score, [small] * 16)) == [score(trained)] * 16


@settings(max_examples=8)
@given(st.integers(2000, 400_000))
def test_the_file_is_within_its_limit_and_uses_most_of_it(trained, limit):
    done = sc.export(trained, max_size=limit)
    assert done.size <= limit
    assert done.cells == done.trainer_cells or done.size > 0.97 * limit


@pytest.mark.parametrize("name", [*OPTIMIZERS, "averaged", "softmax", "fm", "svm"])
def test_pruning_keeps_common_values_and_drops_one_off_ids(name, tmp_path):
    options = {"bits": 16} | SETUPS[name] | {"cross": None}
    model, later = sc.replay(log(8000), label="y", **options).model, log(4000, seed=1)
    done = sc.export(model, tmp_path / "small.sc", later, max_size="6kB")
    small = sc.load(tmp_path / "small.sc")
    assert (tmp_path / "small.sc").stat().st_size <= 6000 and done.cells < done.trainer_cells / 3
    assert done.loss["cost"] < 0.01
    chances = small.predict_proba_many(later)[np.arange(4000), later["y"]]
    assert done.loss["export"] == pytest.approx(-np.log(chances).mean())


def test_without_data_an_optimizer_that_counts_nothing_says_so():
    model = sc.replay(log(2000), label="y", optimizer="ogd", bits=14).model
    with pytest.warns(UserWarning, match="give a log too"):
        assert sc.export(model, max_size="3kB").size <= 3000


def test_a_small_file_needs_a_small_table():
    model = sc.replay(log(5000), label="y").model
    assert sc.export(model, max_size="10kB").model.nbytes < 100_000 < model.nbytes / 500


def test_a_size_that_cannot_be_met_is_refused_and_nothing_is_written(trained, tmp_path):
    with pytest.raises(ValueError, match="100 bytes: its schema and one cell take"):
        sc.export(trained, tmp_path / "small.sc", max_size=100)
    with pytest.raises(ValueError, match="no table to prune"):
        tree = sc.replay(log(300), label="y", model="hoeffding-tree").model
        sc.export(tree, tmp_path / "small.sc", max_size=500)
    assert list(tmp_path.iterdir()) == []


def test_damage_to_an_export_is_refused(trained, tmp_path):
    model = sc.export(trained, path := tmp_path / "small.sc", max_size="3kB").model
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), 17):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            assert sc.load(path) == model
        except sc.ModelFileError:
            refused += 1
    assert refused > len(whole) / 25


def test_the_command_writes_a_file_and_spares_its_inputs(trained, command, tmp_path):
    trained.save(tmp_path / "model.sc")
    log(1000, seed=1).to_csv(tmp_path / "later.csv", index=False)
    for output in "./model.sc", "later.csv":
        assert "which is an input" in command("export", "model.sc", output, "later.csv").stderr
    line = "export", "model.sc", "small.sc", "later.csv", "--max-size", "20kB"
    done = json.loads(command(*line, "--json").stdout)
    assert done["size"] == (tmp_path / "small.sc").stat().st_size <= 20_000
    assert done["loss"]["low"] < done["loss"]["cost"] < done["loss"]["high"]
    assert "95% interval" in command(*line).stdout
    refused = command("replay", "later.csv", "--resume", "small.sc")
    assert refused.returncode == 1 and "cannot learn or be resumed" in refused.stderr


def test_a_log_in_the_outputs_place_is_not_overwritten(tmp_path):
    model, path = sc.replay(log(200), label="y").model, tmp_path / "later.csv"
    path.write_text("site,y\n")
    with pytest.raises(ValueError, match="not a model file"):
        sc.export(model, path)
    assert path.read_text() == "site,y\n"
    assert sc.export(model, tmp_path / "a.sc").size == sc.export(model, tmp_path / "a.sc").size


@pytest.mark.parametrize("has_schema", [True, False])
def test_every_way_of_predicting_reads_the_offset(has_schema):
    frame, model = log(300).assign(base=np.linspace(-3, 3, 300)), sc.linear.LogisticRegression()
    if not has_schema:
        model.learn_one({"site": "s1"}, 1)
    sc.replay(frame, model=model, label="y", offset="base")
    rows = frame.drop(columns="y")
    expected = sc.predict(model, rows)
    assert expected[-30:].mean() > 2 * expected[:30].mean()
    for each in model, sc.export(model).model:
        assert each.predict_proba_many(rows)[:, 1].tolist() == expected.tolist()
        assert [each.predict_proba_one(x)[1] for x in rows.to_dict("records")] == expected.tolist()
