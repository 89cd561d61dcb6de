"""What holds for whole trees: awkward rows, depth, the budget, and loaded state."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamcore as sc
from streamcore.ensemble import AdaptiveRandomForestClassifier as Forest
from streamcore.tree import (
    CVFDTClassifier,
    HoeffdingAdaptiveTreeClassifier,
    HoeffdingTreeClassifier,
    HoeffdingTreeRegressor,
)

CLASSIFIERS = [HoeffdingTreeClassifier, HoeffdingAdaptiveTreeClassifier, CVFDTClassifier, Forest]
MODELS = [*CLASSIFIERS, HoeffdingTreeRegressor]


def eager(cls, max_bytes=2**24):
    """A model that splits at every chance, with little room."""
    own = {CVFDTClassifier: {"window": 200, "check_period": 30}, Forest: {"n_trees": 2}}
    return cls(grace_period=10, delta=0.5, tie_threshold=1, max_bytes=max_bytes, **own.get(cls, {}))


def unruly(rows, seed):
    """Gaps, many ids, drift, and features and classes that come late."""
    random = np.random.default_rng(seed)
    records, labels = [], []
    for i, (a, b, gap) in enumerate(random.random((rows, 3)).tolist()):
        x = {"a": a, "kind": f"k{int(b * 6)}", "id": f"u{int(gap**4 * 5000)}"}
        records.append(x | {f"late{i * 6 // rows}": a + b} | ({"a": None} if gap < 0.1 else {}))
        labels.append(int(a * (2 + 4 * i // rows) + 2 * b + 3 * i // rows) % (2 + 4 * i // rows))
    return records, labels


@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_absent_features_and_unseen_categories_still_get_probabilities(cls):
    model = eager(cls)
    model.learn_many(*unruly(2000, 0))
    asked = [{}, {"a": None}, {"kind": "unseen"}, {"a": "text", "kind": 3}, {"a": -1e308}]
    shares = model.predict_proba_many(asked)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (shares >= 0).all()


@pytest.mark.parametrize("cls", MODELS)
@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(1, 1499), st.sampled_from([2**16, 2**18, 2**24]))
def test_batches_dicts_and_copies_agree_within_any_budget(cls, seed, cut, max_bytes):
    rows, labels = unruly(1500, seed)
    whole, resumed = eager(cls, max_bytes), eager(cls, max_bytes)
    whole.learn_many(rows, labels)
    resumed.learn_many(rows[:cut], labels[:cut])
    resumed = resumed.copy()
    for x, y in zip(rows[cut:], labels[cut:], strict=True):
        resumed.learn_one(x, y)
        assert y or resumed.nbytes <= max_bytes
    assert resumed == whole


@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_learning_yields_the_prediction_made_before_even_when_short_of_memory(cls, tmp_path):
    rows, labels = unruly(3000, 1)
    pairs = [(x, bool(y % 2)) for x, y in zip(rows, labels, strict=True)]
    run = sc.replay(pairs, model=eager(cls, 2**16), predictions=tmp_path / "scores.csv")
    model, expected = eager(cls, 2**16), []
    model.adopt_schema(run.model.schema)
    model.adopt_labels([False, True])
    for x, y in pairs:
        expected.append(model.predict_proba_one(x).get(True, 0))
        model.learn_one(x, y)
    assert np.loadtxt(tmp_path / "scores.csv", skiprows=1).tolist() == expected


def test_a_full_tree_stays_in_its_budget_and_goes_on_improving():
    X = np.random.default_rng(0).random((600_000, 4))
    y = np.sin(9 * X[:, 0]) * np.sin(9 * X[:, 1]) > X[:, 2] - 0.5
    model, accuracies = HoeffdingTreeClassifier(max_bytes=80_000, tie_threshold=0.1), []
    for start in range(0, len(X), 100_000):
        model.learn_many(X[start : start + 100_000], y[start : start + 100_000])
        assert model.nbytes <= 80_000
        accuracies.append(np.mean(model.predict_many(X[:20_000]) == y[:20_000]))
    assert not all(node["is_learning"] for _, node in model._view().walk() if not node["children"])
    assert accuracies[-1] > accuracies[0] > 0.75


def test_a_tree_2000_levels_deep_predicts_prints_saves_and_copies(tmp_path):
    model = HoeffdingTreeClassifier(grace_period=8, delta=0.9, leaves="majority")
    for level in range(2000):
        model.learn_many([[level + 0.5], [level + 1.0]] * 4, [0, 1] * 4)
    assert model.depth == 2000
    model.save(tmp_path / "deep.sc")
    assert sc.load(tmp_path / "deep.sc") == model.copy() == pickle.loads(pickle.dumps(model))
    assert model.predict_many([[2000.0], [1999.5]]).tolist() == [1, 0]
    assert len(model.explain_one({0: 2000.0}).steps) == 2000
    assert len(str(model).splitlines()) == model.to_graphviz().count("->") == 4000


def test_ids_do_not_shatter_the_tree_but_common_ones_are_learned():
    random = np.random.default_rng(0)
    ids = np.where(random.random(30_000) < 0.5, random.integers(40, size=30_000), range(30_000))
    rows, y = [{"id": f"u{i}", "noise": f"n{random.integers(3000)}"} for i in ids], ids < 20
    model = HoeffdingTreeClassifier(max_bytes=2**21)
    model.learn_many(rows, y)
    assert np.mean(model.predict_many(rows) == y) > 0.99
    assert model.n_leaves < 60


def test_a_set_is_split_by_whether_it_holds_a_token():
    random = np.random.default_rng(0)
    rows = [{"tags": random.choice(list("abcdef"), 3, False).tolist()} for _ in range(1000)]
    model = HoeffdingTreeClassifier()
    model.learn_many(rows, ["d" in x["tags"] for x in rows])
    assert model.explain_one({"tags": ["a", "d"]}).steps[0].condition == "tags = d"
    assert model.predict_many([{"tags": ["a", "d"]}, {"tags": ["a"]}]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("model", "row", "cause"),
    [
        (HoeffdingTreeClassifier(), dict.fromkeys(range(16385), 1.0), "16,384 features"),
        (Forest(), dict.fromkeys(range(16385), 1.0), "16,384 features"),
        (HoeffdingTreeRegressor(max_bytes=20_000), dict.fromkeys(range(99), 1.0), "max_bytes"),
        (CVFDTClassifier(max_bytes=2**20), dict.fromkeys(range(9), 1.0), "max_bytes"),
        (CVFDTClassifier(), {"tags": ["a", "b"]}, "one category per column"),
    ],
)
def test_a_row_past_a_limit_is_refused_and_leaves_no_trace(model, row, cause):
    model.learn_one({0: 1.0}, 1)
    before = model.copy()
    with pytest.raises(ValueError, match=cause):
        model.learn_one(row, 1)
    assert model == before


@pytest.mark.parametrize(
    "setting",
    [{"delta": 0}, {"criterion": "gain"}, {"leaves": "mean"}, {"max_bytes": 9}, {"max_depth": -1}],
)
@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_a_bad_setting_is_named(cls, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        cls(**setting)


@pytest.mark.parametrize("cls", MODELS)
def test_a_damaged_state_is_refused_or_safe_to_use(cls):
    rows, labels = unruly(600, 0)
    model, random, refused = eager(cls, 2**16), np.random.default_rng(0), 0
    model.learn_many(rows, labels)
    for _ in range(300):
        state, damaged = model.snapshot(), model.clone()
        arrays = [array for array in state.arrays.values() if array.size]
        words = arrays[random.integers(len(arrays))].reshape(-1).view(np.int32)
        words[random.integers(len(words))] = random.choice([-1, 0, 1, 2, 7, 2**31 - 1])
        try:
            damaged.restore(state)
        except ValueError:
            refused += 1
        else:
            damaged.learn_many(rows[-60:], labels[-60:])
    assert refused > 10
