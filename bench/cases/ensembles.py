"""Wrappers and ensembles beside river. `python -m bench.cases.ensembles` prints their quality."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import streamcore as sc
from bench.harness import Result, Workspace, best_seconds, case
from streamcore import registry

WRAPPERS = ["retrain", "sliding-window", "bagging", "leveraging-bagging", "weighted-pool"]


def river_wrappers() -> dict[str, Any]:
    from river import drift, ensemble, tree

    base = tree.HoeffdingTreeClassifier()
    return {
        "retrain": drift.DriftRetrainingClassifier(base),
        "bagging": ensemble.BaggingClassifier(base, n_models=10, seed=0),
        "leveraging-bagging": ensemble.LeveragingBaggingClassifier(base, n_models=10, seed=0),
    }


def predict_then_learn(peer: Any, rows: list[Any]) -> None:
    model = peer.clone()
    for x, y in rows:
        model.predict_proba_one(x)
        model.learn_one(x, y)


def learn_on_one_thread(name: str, X: np.ndarray, y: np.ndarray) -> None:
    """Each member predicts a row as it learns it."""
    model = registry.find("model", name)()
    model.threads = 1
    model.learn_many(X, y)


@case
def wrappers(space: Workspace) -> Iterator[Result]:
    count = space.rows(20_000)
    stream = sc.streams.SEA(count, drift=sc.streams.Abrupt(count // 2), seed=space.seed)
    rows, (X, y) = list(stream), stream.arrays()
    for name, peer in river_wrappers().items():
        ours = best_seconds(partial(learn_on_one_thread, name, X, y))
        theirs = best_seconds(partial(predict_then_learn, peer, rows))
        yield Result(f"{name} of Hoeffding trees, batch", "river", ours, theirs, target=2)


def hits(model: Any, stream: Any) -> np.ndarray:
    right = []
    for x, y in stream:
        right.append(model.predict_one(x) == y)
        model.learn_one(x, y)
    return np.array(right)


def print_recovery(base: str) -> None:
    """Accuracy in the 5,000 rows before an abrupt drift, and in rows 2,000 to 7,000 after it."""
    print("| Model | SEA | Hyperplane | Agrawal |\n|---|---|---|---|")
    settings = {"drift": sc.streams.Abrupt(30_000), "noise": 0.05}
    for name in [base, *WRAPPERS]:
        model, cells = registry.find("model", name)(*[base] * (name != base)), []
        for kind in sc.streams.SEA, sc.streams.Hyperplane, sc.streams.Agrawal:
            streams = [kind(37_000, seed=seed, **settings) for seed in range(3)]
            right = 100 * np.mean([hits(model.clone(), stream) for stream in streams], axis=0)
            cells.append(f"{right[25_000:30_000].mean():.1f}, {right[32_000:].mean():.1f}")
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    print_recovery(sys.argv[1] if sys.argv[1:] else "hoeffding-tree")
