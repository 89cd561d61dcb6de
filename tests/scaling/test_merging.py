import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import streamcore as sc
from _streamcore.merging.tables import AdaGradMerger, Merger, put_changes, take_changes
from streamcore.scaling.replicas import TableReplica
from streamcore.scaling.sharded import round_size

Logistic = sc.linear.LogisticRegression


def rows(count, regress=False, copies=1, seed=0):
    """Ids of twelve columns, from 3 values to 20,000. `copies` repeats each column."""
    random, sizes = np.random.default_rng(seed), np.geomspace(3, 20_000, 12).astype(int)
    ids = (sizes ** random.random((count, 12))).astype(int) + np.cumsum(sizes) - sizes
    margins = np.random.default_rng(1).normal(0, 0.4, sizes.sum())[ids].sum(axis=1) - 1
    y = 50 * (margins + random.normal(size=count)) if regress else random.logistic(margins) > 0
    ids = np.hstack([ids + copy * sizes.sum() for copy in range(copies)])
    starts = np.arange(count + 1) * ids.shape[1]
    return sparse.csr_array((np.ones(ids.size), ids.ravel(), starts), (count, 2**18)), y


def loss(model, X, y):
    if isinstance(model, Logistic):
        return -np.log(model.predict_proba_many(X)[np.arange(len(y)), y.astype(int)]).mean()
    return np.mean((model.predict_many(X) - y) ** 2)


@given(st.integers(0, 99), st.integers(1, 3000), st.integers(2, 5))
def test_the_kernel_is_its_formula(seed, size, shards):
    random = np.random.default_rng(seed)
    old = random.random((size, 2))
    touched = random.random((shards, size)) < 0.4
    new = old + random.random((shards, size, 2)) * touched[..., None]
    table, changes = old.copy(), [take_changes(each, old) for each in new]
    slots, cells = AdaGradMerger(0.1, 0.5, 3).merge(table, changes)

    def stiffness(squares):
        return (0.5 + (old[:, 1] ** 0.5 + squares**0.5) / 2) / 0.1 + 3 * (squares - old[:, 1])

    squares = old[:, 1] + (new - old)[..., 1].sum(axis=0)
    moves = (stiffness(new[..., 1]) * (new - old)[..., 0]).sum(axis=0) / stiffness(squares)
    np.testing.assert_allclose(table, np.column_stack([old[:, 0] + moves, squares]))
    assert slots.tolist() == np.flatnonzero(touched.any(axis=0)).tolist()
    put_changes(old, slots, cells)
    assert np.array_equal(old, table)


@pytest.mark.parametrize("slots", [[1, 1], [2, 1], [0, 4], [0]])
def test_changes_that_do_not_fit_are_refused(slots):
    with pytest.raises(ValueError, match="do not fit"):
        Merger(2).merge(np.zeros((4, 2)), [(np.array(slots, np.uint32), np.ones((2, 2)))])


@pytest.mark.parametrize(
    ("model", "shards", "copies", "slack"),
    [
        (Logistic("adagrad", 18), 8, 1, 1.005),
        (Logistic("ftrl", 18), 8, 1, 1.005),
        (Logistic(sc.optim.FTRL(l1=1, l2=1), 18), 2, 1, 1.005),
        (Logistic("auto", 16), 8, 1, 1.005),
        (Logistic("adagrad", 18), 8, 4, 1.01),
        (Logistic("auto", 16), 2, 4, 1.01),
        (sc.linear.LinearRegression("auto", 16), 8, 1, 1.03),
        (sc.linear.LinearRegression(sc.optim.AdaGrad(5), 18), 8, 1, 1.03),
        (Logistic("adam", 16), 4, 1, 1.03),
        (Logistic("ogd", 18), 4, 1, 1.03),
    ],
    ids=repr,
)
def test_rounds_learn_about_as_well_as_one_pass(model, shards, copies, slack):
    kind = not isinstance(model, Logistic), copies
    (X, y), held, alone = rows(150_000, *kind), rows(30_000, *kind, seed=2), model.clone()
    alone.learn_many(X, y)
    client, worker, seen = TableReplica(model.clone()), TableReplica(model.clone()), 0
    worker.follow(client.whole(), True)
    while seen < len(y):
        (count, size), learned = round_size(seen, shards, 10**6), []
        size = min(size, -((seen - len(y)) // count))
        for _ in range(count):
            worker.model.learn_many(X[seen : seen + size], y[seen : seen + size])
            learned.append(worker.hand_over())
            seen += size
        worker.follow(client.merge(learned), False)
    assert worker.model == client.model
    assert loss(client.model, *held) < slack * loss(alone, *held)


@pytest.mark.parametrize("optimizer", ["auto", "adagrad", "ftrl"])
@pytest.mark.parametrize("shared", [0, 3000])
def test_a_merge_beats_both_halves_and_leaves_the_others_alone(optimizer, shared):
    (X, y), held, ancestor = rows(23_000), rows(30_000, seed=2), Logistic(optimizer, 16)
    ancestor.learn_many(X[:shared], y[:shared])
    left, right = ancestor.copy(), ancestor.copy()
    left.learn_many(X[3000:13_000], y[3000:13_000])
    right.learn_many(X[13_000:], y[13_000:])
    best_half, before = min(loss(left, *held), loss(right, *held)), (right.copy(), ancestor.copy())
    left.merge(right, ancestor if shared else None)
    assert loss(left, *held) < best_half and (right, ancestor) == before


def test_merging_with_the_ancestor_changes_no_cell():
    (X, y), ancestor = rows(2000), Logistic("ftrl", 12)
    ancestor.learn_many(X[:1000], y[:1000])
    model, idle = ancestor.copy(), ancestor.copy()
    model.learn_many(X[1000:], y[1000:])
    idle.merge(model, ancestor)
    assert idle == model


def taught(label):
    model = Logistic(bits=4)
    model.learn_one({"a": 1}, label)
    return model


@pytest.mark.parametrize(
    ("model", "other", "ancestor", "reason"),
    [
        (sc.tree.HoeffdingTreeClassifier(), None, None, "cannot be added up"),
        (Logistic("adagrad", 4, average=True), None, None, "iterates"),
        (Logistic("adagrad", 4, batch_size=8), None, None, "mini-batch"),
        (Logistic(sc.optim.OGD(l2=0.1), 4), None, None, "l2"),
        (sc.linear.HuberRegression(bits=4), None, None, "standardises"),
        (Logistic(bits=4), Logistic(bits=5), None, "parameters differ"),
        (taught("cat"), taught("dog"), None, "classes differently"),
        (Logistic(bits=4), Logistic(bits=4), taught(True), "ancestor has learned more"),
    ],
)
def test_unsound_merges_are_refused(model, other, ancestor, reason):
    before = model.copy()
    with pytest.raises(ValueError, match=reason):
        model.merge(other or model.copy(), ancestor)
    assert model == before


@pytest.mark.parametrize("cuts", [(0, 40, 100), (30, 31, 100), (5000, 12_000, 30_000)])
@pytest.mark.parametrize(
    "blank",
    [
        sc.metrics.Classification(),
        sc.metrics.Regression(),
        sc.metrics.RollingClassification(80),
        sc.metrics.RollingRegression(7),
    ],
    ids=repr,
)
def test_merged_metrics_are_those_of_all_the_rows(blank, cuts):
    random, (shared, middle, end) = np.random.default_rng(0), cuts
    p, weights = random.random(end), random.random(end) + 0.5
    columns = random.random(end) < p, p, weights

    def scored(metrics, start, stop):
        metrics.update_many(*(column[start:stop] for column in columns))
        return metrics

    ancestor, whole = scored(blank.clone(), 0, shared), scored(blank.clone(), 0, end)
    merged = scored(ancestor.copy(), shared, middle)
    merged.merge(scored(ancestor.copy(), middle, end), ancestor if shared else None)
    assert merged.count == end
    for name, value in whole.values.items():
        if "window" in blank.params or not name.startswith(("baseline", "temporal")):
            assert merged.values[name] == pytest.approx(value, rel=1e-12)
        elif end > 1000:
            assert merged.values[name] == pytest.approx(value, rel=1e-3)


def test_fading_and_unlike_metrics_are_refused():
    with pytest.raises(ValueError, match="depends on the order"):
        sc.metrics.FadingRegression().merge(sc.metrics.FadingRegression())
    with pytest.raises(ValueError, match="alike"):
        sc.metrics.Regression().merge(sc.metrics.Classification())


def test_schemas_may_differ_in_all_but_their_features_and_pending_rows_are_not_dropped():
    log = pd.DataFrame(sc.streams.click_log(2000))[["ts", "site", "ad", "sold"]]
    one = sc.replay(log, label="sold", bits=8).model
    one.merge(sc.replay(log[log.columns[::-1]], label="sold", bits=8, time="ts").model)
    with pytest.raises(ValueError, match="column 'ad'"):
        one.merge(sc.replay(log, label="sold", bits=8, drop="ad").model)
    with pytest.raises(ValueError, match="column 'base'"):
        one.merge(sc.replay(log.assign(base=1.0), label="sold", bits=8, offset="base").model)
    with pytest.raises(ValueError, match="rows that wait for labels"):
        one.merge(sc.replay(log, label="sold", bits=8, delay=50).model)


def test_default_models_of_unlike_data_merge_into_one_that_knows_both():
    random = np.random.default_rng(0)
    near, far = (sc.linear.LinearRegression(bits=8) for _ in range(2))
    for model, centre in (near, 0), (far, 5):
        X = random.normal(centre, 1, (5000, 3))
        model.learn_many(X, X @ [1, 2, -1] + random.normal(0, 0.1, 5000))
    near.merge(far)
    X = random.normal(2, 2, (500, 3))
    assert np.abs(near.predict_many(X) - X @ [1, 2, -1]).mean() < 0.3

    rare, common = (sc.linear.LogisticRegression(bits=8) for _ in range(2))
    for draw in random.random(5000):
        rare.learn_one({"site": "u"}, draw < 0.02)
        common.learn_one({"site": "v"}, draw < 0.6)
    rare.merge(common)
    chances = [rare.predict_proba_one({"site": site})[True] for site in "uv"]
    assert chances == pytest.approx([0.02, 0.6], rel=0.3)
