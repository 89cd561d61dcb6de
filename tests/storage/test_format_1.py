"""Files of format version 1 must open, whole, in every release. Never rewrite them.

Running this module writes the files of any new kinds.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import streamcore as sc
from streamcore import registry

FOLDER = Path(__file__).with_name("format_1")
OTHERS = {
    "adwin": lambda: sc.drift.ADWIN(),
    "ddm": lambda: sc.drift.DDM(),
    "page-hinkley": lambda: sc.drift.PageHinkley(),
    "moments": lambda: sc.stats.Moments(),
}


def rows(start, stop):
    """Made without a random generator, whose stream a library could change."""
    i = np.arange(start, stop)
    X = np.column_stack([i * 37 % 11, i * 17 % 7, i % 2]) / 4
    return X, X[:, 0] - X[:, 1] + (i * 13 % 5) / 10


def log(start, stop):
    X, signal = rows(start, stop)
    return [
        {"ts": 60 * i, "site": f"s{i % 5}", "visits": int(4 * x[0]) ** 3, "price": x[1] + 0.1}
        | {"tags": ["a", "b", "c"][: i % 4], "sold_at": 60 * i + 200 if y > 1 else None}
        for i, x, y in zip(range(start, stop), X.tolist(), signal.tolist(), strict=True)
    ]


def go_on(stored, start, stop):
    """Learn some more, and return numbers that depend on the whole state."""
    if getattr(stored, "history", None) is not None:
        return list(sc.replay(log(start, stop), resume=stored).metrics.values())
    X, signal = rows(start, stop)
    if not hasattr(stored, "learn_many"):
        stored.update_many((signal > 1).astype(float))
        return [
            float(array.sum())
            for array in stored.snapshot().arrays.values()
            if array.dtype.kind == "i"
        ] + [getattr(stored, "mean", 0)]
    stored.learn_many(X, signal > 1 if hasattr(stored, "classes") else np.abs(signal))
    return stored._outputs_many(X[:3]).ravel().tolist()


def kinds():
    for name, cls in registry.entries("MODELS"):
        small = {"bits": 5, "n_trees": 2, "n_models": 2}
        yield name, cls(**{k: v for k, v in small.items() if k in cls.parameter_names()})
    for name, _ in registry.entries("OPTIMIZERS"):
        yield f"logistic-{name}", sc.linear.LogisticRegression(name, bits=5)
    late = {"time": "ts", "label_time": "sold_at", "window": "20m", "cross": "site:tags"}
    yield "replay", sc.replay(log(-100, 0), bits=7, **late).model
    yield from ((name, make()) for name, make in OTHERS.items())


@pytest.mark.parametrize("name", [name for name, _ in kinds()])
def test_a_stored_file_opens_and_goes_on_as_it_did(name):
    expected = json.loads((FOLDER / "expected.json").read_text())[name]
    np.testing.assert_allclose(
        go_on(sc.load(FOLDER / f"{name}.sc"), 300, 340), expected, 1e-7, 1e-9
    )


def test_a_stored_pruned_export_predicts_as_it_did():
    row = {"site": "s1", "visits": 8, "tags": ["a", "b"]}
    assert sc.load(FOLDER / "export.sc").predict_one(row) == pytest.approx(0.9315079530627746)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    listing = FOLDER / "expected.json"
    expected = json.loads(listing.read_text()) if listing.exists() else {}
    for name, fresh in kinds():
        if name not in expected:
            go_on(fresh, 0, 300)
            fresh.save(FOLDER / f"{name}.sc")
            expected[name] = go_on(fresh, 300, 340)
    listing.write_text(
        "{\n" + ",\n".join(f'"{k}": {json.dumps(v)}' for k, v in expected.items()) + "\n}\n"
    )
