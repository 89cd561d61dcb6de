"""Softmax, other losses and optimizers, margin learners and factorization machines beside their
peers. `python -m bench.cases.linear_family` prints softmax's accuracy."""

import itertools
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import streamcore as sc
from bench.harness import Result, Workspace, affordable_rows, best_seconds, case
from streamcore import linear, optim

SHAPES = "10 dense", "200 dense", "36 sparse"
OGD = optim.OGD(0.01)


def inputs(space: Workspace, shape: str, rows: int) -> tuple[Any, dict[str, np.ndarray]]:
    """Features, and labels for each task."""
    from scipy import sparse

    random, width = np.random.default_rng(space.seed), int(shape.split()[0])
    rows = space.rows(rows * 10 // max(width, 10))
    X: Any = random.random((rows, width))
    if "sparse" in shape:
        ids = (random.zipf(1.2, X.shape) * 7919 % 29_000 + 29_000 * np.arange(width)).ravel()
        starts = np.arange(rows + 1, dtype=np.int32) * width
        X = sparse.csr_matrix((np.ones(X.size), ids.astype(np.int32), starts), (rows, 2**20))
    signal = X @ random.normal(size=X.shape[1]) + random.normal(0, 0.3, rows)
    ranks = signal.argsort().argsort() / rows
    return X, {"two": 1 * (ranks > 0.5), "ten": (10 * ranks).astype(int), "number": 3 * ranks}


def learn_seconds(model: Any, X: Any, y: np.ndarray) -> float:
    return best_seconds(lambda: model.clone().learn_many(X, y))


@case
def batch(space: Workspace) -> Iterator[Result]:
    from sklearn.linear_model import SGDClassifier, SGDRegressor

    def fit(peer: Callable[..., Any], X: Any, y: np.ndarray) -> None:
        classes = {"classes": np.arange(y.max() + 1)} if y.dtype.kind == "i" else {}
        peer(shuffle=False).partial_fit(X, y, **classes)

    aggressive = {"learning_rate": "pa1", "eta0": 1.0, "penalty": None}
    absolute = partial(SGDRegressor, "epsilon_insensitive")
    logistic = partial(SGDClassifier, "log_loss")
    pairs = [
        (linear.SoftmaxRegression(), logistic, "ten"),
        (linear.LinearSVM(), SGDClassifier, "two"),
        (linear.LinearSVM(OGD), SGDClassifier, "two"),
        (linear.LogisticRegression(OGD, average=True), partial(logistic, average=True), "two"),
        (linear.Perceptron(), partial(SGDClassifier, "perceptron", penalty=None), "two"),
        (linear.PassiveAggressiveClassifier(), partial(SGDClassifier, **aggressive), "two"),
        (linear.PassiveAggressiveRegressor(), partial(absolute, **aggressive), "number"),
        (linear.HuberRegression(optimizer=OGD), partial(SGDRegressor, "huber"), "number"),
        (linear.QuantileRegression(optimizer=OGD), absolute, "number"),
    ]
    for shape in SHAPES:
        X, labels = inputs(space, shape, 1_000_000)
        for model, peer, task in pairs:
            ours = learn_seconds(model, X, labels[task])
            theirs = best_seconds(partial(fit, peer, X, labels[task]))
            yield Result(f"{model!r}, {shape}", "scikit-learn", ours, theirs, 2)


def feeder(model: Any, rows: list[dict[Any, float]], labels: list[Any]) -> Callable[[int], None]:
    def feed(count: int) -> None:
        fed = model.clone()
        for x, y in zip(rows[:count], labels, strict=False):
            fed.predict_one(x)
            fed.learn_one(x, y)

    return feed


@case
def one_row(space: Workspace) -> Iterator[Result]:
    from river import facto
    from river import linear_model as peers
    from river import optim as steps

    losses = steps.losses
    pairs = [
        (linear.SoftmaxRegression(), peers.SoftmaxRegression(), "ten"),
        (linear.LinearSVM(), peers.LogisticRegression(loss=losses.Hinge()), "two"),
        (linear.LogisticRegression("adam"), peers.LogisticRegression(steps.Adam()), "two"),
        (linear.LogisticRegression("rmsprop"), peers.LogisticRegression(steps.RMSProp()), "two"),
        (linear.Perceptron(), peers.Perceptron(), "two"),
        (linear.PassiveAggressiveClassifier(), peers.PAClassifier(), "two"),
        (linear.PassiveAggressiveRegressor(), peers.PARegressor(), "number"),
        (linear.HuberRegression(), peers.LinearRegression(loss=losses.Huber()), "number"),
        (linear.QuantileRegression(), peers.LinearRegression(loss=losses.Quantile()), "number"),
        (linear.PoissonRegression(), peers.LinearRegression(loss=losses.Poisson()), "number"),
        (sc.factorization.FMClassifier(), facto.FMClassifier(n_factors=8), "two"),
        (sc.factorization.FFMClassifier(), facto.FFMClassifier(n_factors=4), "two"),
    ]
    for shape in SHAPES:
        X, labels = inputs(space, shape, 40_000)
        if "sparse" in shape:
            rows = [{f"c{j}_{key}": 1.0 for j, key in enumerate(x.indices)} for x in X]
        else:
            rows = [{f"c{j}_x": value for j, value in enumerate(x)} for x in X.tolist()]
        for model, peer, task in pairs:
            ours, theirs = (feeder(each, rows, labels[task].tolist()) for each in (model, peer))
            count = affordable_rows(theirs, len(rows), 0.2)
            ours, theirs = (best_seconds(partial(feed, count)) for feed in (ours, theirs))
            yield Result(f"{model!r}, {shape}, per row", "river", ours, theirs, 5)


@case
def from_text(space: Workspace) -> Iterator[Result]:
    """The models that scikit-learn has no online form of, from one file in VW's format."""
    pairs = [
        ("poisson", "--loss_function poisson", "number", 2_000_000),
        ("fm", "--loss_function logistic --lrq aa8", "two", 30_000),  # VW is quadratic in a row.
    ]
    for (name, flags, task, rows), shape in itertools.product(pairs, SHAPES):
        X, labels = inputs(space, shape, rows)
        if "sparse" in shape:
            lines = [" ".join(map(str, ids)) for ids in X.indices.reshape(X.shape[0], -1).tolist()]
        else:
            lines = [" ".join(f"f{j}:{v:.4f}" for j, v in enumerate(x)) for x in X.tolist()]
        y = 2 * labels[task] - 1 if task == "two" else labels[task].round(2)
        path = space.folder / "linear_family.vw"
        path.write_text("".join(f"{a} |a {b}\n" for a, b in zip(y, lines, strict=True)))
        vw = [sys.executable, "-m", "vowpalwabbit", "-d", path, "-b", "20", *flags.split()]
        run = partial(subprocess.run, check=True, capture_output=True, text=True)
        if f"number of examples = {len(y)}\n" not in (done := run(vw)).stdout + done.stderr:
            raise RuntimeError(f"VW did not read every row: {done.stderr}")
        command = [sys.executable, "-m", "streamcore", "replay", path, "--model", name]
        ours, theirs = (best_seconds(partial(run, each)) for each in (command, vw))
        yield Result(f"{name} from text, {shape}", "VW", ours, theirs, 2)


def accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    hits = 0
    for row, label in zip(X.tolist(), y.tolist(), strict=True):
        hits += model.predict_one(x := dict(enumerate(row))) == label
        model.learn_one(x, label)
    return hits / len(y)


def print_quality() -> None:
    from river import compat, preprocessing
    from river import datasets as streams
    from river import linear_model as peers
    from sklearn import datasets
    from sklearn.linear_model import SGDClassifier

    sets = {n: getattr(datasets, f"load_{n}")(return_X_y=True) for n in ("digits", "wine", "iris")}
    features, names = zip(*streams.ImageSegments(), strict=True)
    numbers = np.unique(names, return_inverse=True)[1]
    sets["segment"] = np.array([list(x.values()) for x in features]), numbers
    print("| Data | streamcore | river | river, scaled | scikit-learn | scikit-learn, scaled |")
    print("|---" * 6 + "|")
    for name, (X, y) in sets.items():
        order, classes = np.random.default_rng(0).permutation(len(y)), np.unique(y).tolist()
        sgd = compat.convert_sklearn_to_river(SGDClassifier(random_state=0), classes)
        models: list[Any] = [linear.SoftmaxRegression()]
        for peer in peers.SoftmaxRegression(), sgd:
            models += [peer.clone(), preprocessing.StandardScaler() | peer.clone()]
        cells = [f"{accuracy(model, X[order], y[order]):.3f}" for model in models]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print_quality()
