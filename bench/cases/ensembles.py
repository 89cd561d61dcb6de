"""Wrappers and ensembles beside river. `python -m bench.cases.ensembles` prints their quality."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import streamcore as sc
from _streamcore.core.batch import Batch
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


def monitor_verdict(model: Any, X: np.ndarray, y: np.ndarray) -> str:
    monitor = sc.drift.Monitor()
    arguments = Batch.over(X), y, np.ones(len(y)), np.zeros((len(y), 2))
    model._run(*arguments, 0, len(y))
    monitor.observe(*arguments, 0, len(y))
    return " and ".join(sorted({incident["kind"] for incident in monitor.incidents})) or "nothing"


def planted(seed: int, rows: int, before: Any, after: Any, turn: float) -> tuple[Any, Any]:
    """Five normal columns, of which three matter. Their means and one coefficient change."""
    random = np.random.default_rng(seed)
    late = np.arange(rows) >= random.integers(15_000, 16_000)
    X = random.normal(size=(rows, 5)) + np.where(late[:, None], after, before)
    margin = 2 * X[:, 0] + np.where(late, turn, 1.5) * X[:, 1] - X[:, 2]
    return X, (margin + random.logistic(size=rows) > 0).astype(float)


def print_verdicts() -> None:
    first, fourth = np.eye(5)[[0, 3]]
    changes = {
        "None, over 200,000 rows": (200_000, 0, 0, 1.5),
        "One mean moves by 0.5": (25_000, 0, first / 2, 1.5),
        "All means move by 1": (25_000, 0, 1, 1.5),
        "Inputs move towards the boundary": (25_000, 2 * first, 0, 1.5),
        "A coefficient goes to 0": (25_000, 0, 0, 0),
        "A coefficient changes sign": (25_000, 0, 0, -1.5),
        "That, and another mean moves by 1": (25_000, 0, fourth, -1.5),
    }
    print("| Change | Logistic regression | Hoeffding tree |\n|---|---|---|")
    for name, change in changes.items():
        cells = []
        for model in sc.linear.LogisticRegression(bits=8), sc.tree.HoeffdingTreeClassifier():
            said = Counter(monitor_verdict(model.clone(), *planted(s, *change)) for s in range(50))
            cells.append("; ".join(f"{n} {verdict}" for verdict, n in said.most_common()))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    print_recovery("hoeffding-tree")
    print_verdicts()
