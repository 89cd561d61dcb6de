import json
import math
from fnmatch import fnmatch
from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamcore as sc
from _streamcore.core.batch import Batch
from streamcore.sources import text

PRIMES = {"a1": 2.0, "a2": 3.0, "b1": 5.0, "b2": 7.0, "c": 11.0}


def features(x, cross):
    """The values of x's features after crossing: one step of rate 1 writes them as the weights."""
    model = sc.linear.LinearRegression(sc.optim.OGD(1), bits=16, cross=cross, fit_intercept=False)
    model.learn_one(x, 1.0)
    weights = model.weights
    return {int(slot): weights[slot] for slot in np.flatnonzero(weights)}


@given(
    st.lists(st.sampled_from(["a*", "b*", "*", "c", "?1", "A2"]), min_size=2, max_size=2)
    | st.lists(st.sampled_from(["a*", "b*", "*", "c"]), min_size=3, max_size=4),
    st.permutations(list(PRIMES)),
)
def test_a_cross_has_each_fitting_set_of_entries_once_in_any_order(patterns, order):
    fitting = [
        names
        for names in combinations(PRIMES, len(patterns))
        if any(all(map(fnmatch, way, map(str.lower, patterns))) for way in permutations(names))
    ]
    found = features({name: PRIMES[name] for name in order}, [patterns])
    products = [math.prod(PRIMES[name] for name in names) for names in fitting]
    assert sorted(found.values()) == sorted([*PRIMES.values(), *products])
    assert found == features(PRIMES, [patterns[::-1]])


@pytest.mark.parametrize(("cross", "solved"), [("a:b:c", True), ("a:b", False)])
def test_three_way_parity_needs_a_three_way_cross(write, cross, solved):
    bits = np.random.default_rng(0).integers(2, size=(2000, 3))
    log = write("log.vw", "".join(f"{(a + b + c) % 2} |a {a} |b {b} |c {c}\n" for a, b, c in bits))
    assert (sc.replay(log, cross=cross).metrics["log_loss"] < 0.1) == solved


def test_a_saved_cross_scores_dicts_as_replay_did(clicks, replayed, tmp_path):
    options = {"label": "sold", "cross": ["SITE:dev*"], "bits": 12}
    sc.replay(clicks[:-1], save=tmp_path / "m.sc", **options)
    _, predictions = replayed(clicks, **options)
    assert sc.load(tmp_path / "m.sc").predict_proba_one(dict(clicks.iloc[-1]))[1] == predictions[-1]


@pytest.mark.parametrize(
    ("cross", "message"),
    [
        ("site:devise", "did you mean 'device'"),
        ("site:ts", "not a feature"),
        ("site", "two or more"),
    ],
)
def test_a_bad_cross_is_explained(clicks, cross, message):
    with pytest.raises(ValueError, match=message):
        sc.replay(clicks, label="sold", cross=cross)


def test_too_many_crossed_features_are_refused():
    model = sc.linear.LogisticRegression(bits=4, cross=["*:*:*:*"])
    with pytest.raises(ValueError, match="4,194,304 features"):
        model.learn_one(dict.fromkeys(range(1000), 1.0), True)


def test_names_are_crossed_in_frames_and_in_vws_unnamed_namespace(write):
    import pandas as pd

    rows = [{"a": "xy"[i % 2], "b": "xy"[i // 2 % 2]} for i in range(40)]
    labels = [x["a"] == x["b"] for x in rows]
    by_dict, by_frame = (sc.linear.LogisticRegression(bits=10, cross="a*:b") for _ in "12")
    by_dict.learn_many(rows, labels)
    by_frame.learn_many(pd.DataFrame(rows), labels)
    lines = "".join(f"{y:d} | a:{x['a']} b:{x['b']}\n" for x, y in zip(rows, labels, strict=True))
    assert by_dict == by_frame == sc.replay(write("log.vw", lines), bits=10, cross="a*:b").model
    assert by_dict.predict_many(rows).tolist() == labels


@pytest.mark.parametrize("optimizer", ["auto", "adagrad", "ogd"])
@pytest.mark.parametrize("suffix", ["vw", "jsonl"])
def test_rows_that_readers_have_crossed_give_the_same_model(write, monkeypatch, optimizer, suffix):
    """Columns keep arriving, some values are not 1, and one row has too many features."""
    monkeypatch.setattr(text, "CHUNK_BYTES", 1 << 12)
    rows = [{"a": f"p{i % 7}", f"n{i // 150}": f"q{i % 11}", "x": i % 5 / 2} for i in range(3000)]
    if suffix == "vw":
        line = "{} |a {} |{} {} |x x:{}".format
        lines = [line(i % 3 % 2, r["a"], *[*r.items()][1], r["x"]) for i, r in enumerate(rows)]
        lines[2000] = "1 |n1 " + " ".join(f"w{i}" for i in range(2900))
    else:
        lines = [json.dumps(row | {"label": i % 3 % 2}) for i, row in enumerate(rows)]
    options = {"optimizer": optimizer, "bits": 8, "cross": ["a:n*", "n*:n*", "x:a"]}
    options |= {"label": "label", "on_bad_row": "skip", "on_notice": lambda notice: None}
    log = write(f"log.{suffix}", "\n".join(lines))
    one, three = (sc.replay(log, **options, threads=threads) for threads in (1, 3))
    assert (three.model, three.metrics) == (one.model, one.metrics)
    assert three.rejected == one.rejected == (suffix == "vw")


def test_a_preparer_expands_as_many_rows_as_its_memory_allows():
    prepare = sc.linear.LogisticRegression(cross="*:*")._learner.preparer()
    prepare(narrow := Batch.over(np.ones((500, 10))))
    prepare(wide := Batch.over(np.random.default_rng(0).random((500, 200))))
    assert 0 < wide.expanded < narrow.expanded == 500
