import itertools
import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamcore as sc
from _streamcore.core.batch import Batch
from _streamcore.drift.monitor import COLUMN

ROWS, CHANGE = 24_000, 15_300
NAMES = {name: place for place, name in enumerate("abcde")}


def planted(seed, shift=(0, 0, 0, 0, 0), drift=False, task="classification", start=0.0):
    """Only a, b and c matter. `shift` moves the columns' means, and `drift` turns b around."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(ROWS, 5))
    X[:CHANGE, 0] += start
    X[CHANGE:] += shift
    sign = np.where(drift & (np.arange(ROWS) >= CHANGE), -1, 1)
    margin = 2 * X[:, 0] + 1.5 * sign * X[:, 1] - X[:, 2] + random.logistic(size=ROWS)
    return X, (margin > 0).astype(float) if task == "classification" else 1e4 * margin


def scored(X, y, task="classification"):
    """The arguments of `observe`, from a model that predicts each row and then learns it."""
    kind = sc.linear.LogisticRegression if task == "classification" else sc.linear.LinearRegression
    model = kind(bits=8)
    arguments = Batch.over(X), y, np.ones(len(y)), np.zeros((len(y), model._width()))
    model._run(*arguments, 0, len(y))
    return arguments


def found(task="classification", **scenario):
    monitor = sc.drift.Monitor(task)
    monitor.name_fields(NAMES)
    monitor.observe(*scored(*planted(task=task, **scenario), task), 0, ROWS)
    return monitor.incidents


def verdicts(**scenario):
    return [(incident["kind"], incident["columns"]) for incident in found(**scenario)]


every_task = pytest.mark.parametrize("task", ["classification", "regression"])
some_seeds = pytest.mark.parametrize("seed", range(3))


@every_task
def test_silent_while_a_model_learns_a_stationary_stream(task):
    assert [found(task, seed=seed) for seed in range(10)] == [[]] * 10


@every_task
@some_seeds
def test_a_shift_of_the_inputs_is_covariate_shift_in_those_columns(task, seed):
    shift = (0, 0.7, 0, 1.5, 0)
    assert verdicts(task=task, seed=seed, shift=shift) == [("covariate shift", ["d", "b"])]


@every_task
@some_seeds
def test_a_new_concept_is_real_drift_in_the_column_whose_meaning_changed(task, seed):
    (incident,) = found(task, seed=seed, drift=True)
    assert (incident["kind"], incident["columns"][0]) == ("real drift", "b")
    assert not {"d", "e"} & set(incident["columns"])
    assert CHANGE < incident["row"] < CHANGE + 1000
    assert json.loads(json.dumps(incident)) == incident


@some_seeds
def test_harder_inputs_raise_the_loss_without_being_real_drift(seed):
    (incident,) = found(seed=seed, start=2.0)
    assert (incident["kind"], incident["columns"]) == ("covariate shift", ["a"])
    assert "higher loss" in incident["message"]


@every_task
def test_both_at_once_are_both_reported(task):
    shift, drift = verdicts(task=task, seed=0, shift=(0, 0, 0, 1, 0), drift=True)
    assert shift == ("covariate shift", ["d"])
    assert (drift[0], drift[1][0]) == ("real drift", "b")


@settings(max_examples=10)
@given(st.lists(st.integers(0, ROWS), max_size=6))
def test_chunks_and_pickling_change_nothing(cuts):
    arguments = scored(*planted(0, shift=(0, 0, 0, 1, 0), drift=True))
    whole, pieces = sc.drift.Monitor(), sc.drift.Monitor()
    whole.observe(*arguments, 0, ROWS)
    for start, stop in itertools.pairwise(sorted([0, *cuts, CHANGE + 900, ROWS])):
        pieces.observe(*arguments, start, stop)
        pieces = pickle.loads(pickle.dumps(pieces))
    assert pieces == whole


def test_dicts_give_the_incidents_of_batches_and_a_file_keeps_them(tmp_path):
    X, y = planted(0, drift=True)
    X[::3, 4], X[::5, 3] = 0, np.nan
    arguments = scored(X, y)
    by_batch, by_dict = sc.drift.Monitor(), sc.drift.Monitor()
    by_batch.observe(*arguments, 0, ROWS)
    for x, label, (no, yes) in zip(X.tolist(), y, arguments[3].tolist(), strict=True):
        present = {place: value for place, value in enumerate(x) if value}
        by_dict.update(present, "yes" if label else "no", {False: no, True: yes})
    by_dict.save(tmp_path / "monitor.sc")
    assert sc.load(tmp_path / "monitor.sc").incidents == by_batch.incidents != []


def test_ids_and_rare_columns_are_silent_and_categories_gaps_and_new_columns_are_not():
    random, monitor = np.random.default_rng(0), sc.drift.Monitor()
    for row, (u, v, site) in enumerate(
        zip(*random.random((2, ROWS)).tolist(), random.zipf(1.2, ROWS), strict=True)
    ):
        late = row >= 15_000
        x = {"id": f"r{row}", "site": f"s{site}", f"rare{int(u * 300)}": 1.0}
        x |= {"device": "phone" if u < 0.3 + 0.3 * late else "desk", "flag": 1 - late / 2}
        x |= {"price": np.nan if late and v < 0.3 else v, "coupon": late * v}
        monitor.update(x)
    (incident,) = monitor.incidents
    assert sorted(incident["columns"]) == ["coupon", "device", "flag", "price"]


def test_tokens_that_come_in_bursts_are_silent():
    random = np.random.default_rng(0)
    keys = (100 * random.integers(1, 9, (ROWS, 1)) + random.integers(0, 3, (ROWS, 30))).ravel()
    starts, fields = np.arange(ROWS + 1) * 30, np.zeros(len(keys), np.uint32)
    batch, monitor = Batch.over(np.ones(len(keys)), keys, starts, fields), sc.drift.Monitor()
    monitor.observe(batch, np.full(ROWS, np.nan), np.ones(ROWS), np.zeros((ROWS, 2)), 0, ROWS)
    assert monitor.incidents == []


def test_a_shuffled_real_log_is_silent_and_its_true_order_is_not(data):
    import pandas as pd

    table = pd.read_csv(data / "electricity.csv.zip")
    X, y = table.iloc[:, :-1].to_numpy(float), (table["class"] == "UP").to_numpy(float)
    counts = []
    for order in np.random.default_rng(0).permutation(len(y)), np.arange(len(y)):
        monitor = sc.drift.Monitor()
        monitor.observe(*scored(X[order], y[order]), 0, len(y))
        counts.append(len(monitor.incidents))
    assert counts[0] == 0 < counts[1]


def test_memory_stops_growing_at_max_columns():
    monitor, sizes = sc.drift.Monitor(max_columns=10), []
    for row in range(3000):
        monitor.update({f"c{row}": 1.0})
        sizes.append(monitor.nbytes)
    assert sizes[10] == sizes[-1]
    assert len(monitor.facts["names"]) == 80
    assert not monitor.watches_all_columns


@pytest.mark.parametrize(
    "bad",
    [
        ({"a": np.inf}, True, 0.5),
        ({"a": 1}, True, 1.5),
        ({"a": 1}, "maybe", 0.5),
        ({"a": 1}, True, {True: np.nan}),
    ],
)
def test_bad_input_is_refused_and_leaves_no_trace(bad):
    monitor = sc.drift.Monitor()
    with pytest.raises(ValueError, match=r"probabilit|label|column"):
        monitor.update(*bad)
    assert monitor == sc.drift.Monitor()


def test_a_state_that_points_outside_its_arrays_is_refused():
    monitor = sc.drift.Monitor()
    monitor.update({"a": 1.0})
    for array, place, value in ("watch", 1, 9), ("columns", (0, 2), -5):
        state = monitor.snapshot()
        state.arrays[array][place] = value
        with pytest.raises(ValueError, match="out of range"):
            monitor.restore(state)


def test_the_size_of_a_shift_is_the_g_statistic_beyond_chance_per_row():
    from scipy.stats import chi2_contingency

    counts, monitor = [[500, 300, 200], [500, 300, 200], [200, 300, 500]], sc.drift.Monitor()
    for window in counts:
        for value in np.random.default_rng(0).permutation(np.repeat([0.0, 1.0, 2.0], window)):
            monitor.update({"a": value})
    g, _, freedom, _ = chi2_contingency(counts[1:], lambda_="log-likelihood")
    distance = monitor.arrays["columns"].view(COLUMN)["distance"][0, 0]
    assert distance == pytest.approx((g - freedom) * 2 / 1000)
