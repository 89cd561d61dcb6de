"""Second-order, kernel, naive Bayes and unsupervised models beside their fastest peers.

In batch, a scikit-learn peer gets the better of one call and calls of 4,096 rows.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import streamcore as sc
from bench.harness import Result, Workspace, best_seconds, case
from bench.moa import time_java

SHAPES = {"10 dense": (10, 200_000), "200 dense": (200, 50_000)}
Make = Callable[[], Any]


def dense_rows(space: Workspace) -> Iterator[tuple[str, Any, Any]]:
    for shape, (columns, rows) in SHAPES.items():
        random = np.random.default_rng(space.seed)
        X = random.random((space.rows(rows), columns))
        yield shape, X, (X - 0.5) @ random.normal(size=columns) + random.normal(0, 0.3, len(X)) > 0


def sparse_rows(space: Workspace, columns: int) -> tuple[str, Any, Any]:
    from scipy import sparse

    random, rows = np.random.default_rng(space.seed), space.rows(100_000)
    X = sparse.random_array((rows, columns), density=20 / columns, format="csr", rng=random)
    X.data[:] = 1
    return f"20 of {columns:,} sparse", X, X @ random.normal(size=columns) > 0


def batch(work: str, make: Make, peer: Make, X: Any, y: Any, peer_name: str = "") -> Result:
    """Learning alone, on both sides."""

    def partial_fits(size: int) -> None:
        estimator = peer()
        classes = {"classes": [False, True]} if hasattr(estimator, "predict_proba") else {}
        for start in range(0, X.shape[0], size):
            rows = X if size == X.shape[0] else X[start : start + size]
            estimator.partial_fit(rows, y[start : start + size], **classes)

    def learn() -> None:
        model = make()
        model.learn_many(X, y)
        if hasattr(model, "components"):
            model.components()

    theirs = min(best_seconds(partial(partial_fits, size)) for size in (4096, X.shape[0]))
    return Result(f"{work}, batch", peer_name or "scikit-learn", best_seconds(learn), theirs, 2)


def one_by_one(work: str, make: Make, peer: Make, X: Any, y: Any, method: str) -> Result:
    """`method` and then `learn_one`, on a few rows."""
    count = max(X.shape[0] // 40, 50)
    if hasattr(X, "tocsr"):
        rows = [{f"x{j}": 1.0 for j in X[[i]].indices} for i in range(count)]
    else:
        names = [f"x{j}" for j in range(X.shape[1])]
        rows = [dict(zip(names, row, strict=True)) for row in X[:count].tolist()]
    labels = [()] * count if y is None else [(label,) for label in y[:count].tolist()]

    def feed(new: Make) -> None:
        model = new()
        use, learn = getattr(model, method), model.learn_one
        for x, label in zip(rows, labels, strict=True):
            use(x)
            learn(x, *label)

    ours, theirs = (best_seconds(partial(feed, new)) for new in (make, peer))
    return Result(f"{work}, per row", "river", ours, theirs, 5)


@case
def second_order(space: Workspace) -> Iterator[Result]:
    import pandas as pd
    from river.linear_model import BayesianLinearRegression as Peer

    def learn(make: Make, X: Any, y: Any) -> None:
        model = make()
        model.learn_many(X, y)
        _ = model.intercept  # Whatever was put off is solved now.

    def replay(make: Make, table: Any) -> None:
        sc.replay(table, label="y", model=make())

    def prequential(X: Any, y: Any) -> None:
        model = Peer()
        for x, label in zip(X.to_dict("records"), y.tolist(), strict=True):
            model.predict_one(x)
            model.learn_one(x, label)

    models = {"RLS": sc.linear.RecursiveLeastSquares, "Newton step": sc.linear.OnlineNewtonStep}
    for shape, X, y in [*dense_rows(space), sparse_rows(space, 200)]:
        y = y.astype(float)
        frame = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X)
        theirs = best_seconds(partial(lambda X, y: Peer().learn_many(X, y), frame, pd.Series(y)))
        few = max(len(y) // 10, 50)
        table = frame[:few].rename(columns="x{}".format)
        theirs_each = best_seconds(partial(prequential, table, y[:few]))
        for name, make in models.items():
            work = f"{name}, {shape}"
            yield one_by_one(work, make, Peer, X, y, "predict_one")
            ours = best_seconds(partial(learn, make, X, y))
            note = "the peer forms XᵀX once and has no weights between rows"
            yield Result(f"{work}, batch", "river", ours, theirs, 2, note=note)
            ours = best_seconds(partial(replay, make, table.assign(y=y[:few])))
            yield Result(f"{work}, a frame with each row predicted", "river", ours, theirs_each, 2)


@case
def kernel(space: Workspace) -> Iterator[Result]:
    """No peer has the recursion, so they get as many fixed features as we have vectors."""
    from river import feature_extraction, linear_model
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import SGDClassifier

    class Approximation(SGDClassifier):
        def partial_fit(self, X: Any, y: Any, classes: Any) -> None:
            if not hasattr(self, "features_"):
                self.features_ = Nystroem(n_components=min(256, X.shape[0])).fit(X)
            super().partial_fit(self.features_.transform(X), y, classes=classes)

    def sampled(columns: int) -> Any:
        sampler = feature_extraction.RBFSampler(n_components=max(256 // columns, 1))
        return sampler | linear_model.LogisticRegression()

    for shape, X, y in dense_rows(space):
        work, make = f"RBF kernel, {shape}", sc.kernel.KernelClassifier
        yield batch(work, make, partial(Approximation, "log_loss"), X, y, "Nystroem and SGD")
        yield one_by_one(work, make, partial(sampled, X.shape[1]), X, y, "predict_proba_one")


@case
def naive_bayes(space: Workspace) -> Iterator[Result]:
    from river import naive_bayes as river
    from sklearn import naive_bayes as sklearn

    for name in sc.naive_bayes.__all__:
        make = getattr(sc.naive_bayes, name)
        sparse = [] if name == "GaussianNB" else [sparse_rows(space, 20_000)]
        for shape, X, y in [*dense_rows(space), *sparse]:
            work, few = f"{name}, {shape}", X[: max(X.shape[0] // 10, 50)]
            yield batch(work, make, getattr(sklearn, name), X, y)
            yield one_by_one(work, make, getattr(river, name), few, y, "predict_proba_one")


MOA_INSTANCES = """
    var attributes = new java.util.ArrayList<com.yahoo.labs.samoa.instances.Attribute>();
    for (int i = 1; i < rows[0].length; i++)
        attributes.add(new com.yahoo.labs.samoa.instances.Attribute("x" + i));
    attributes.add(new com.yahoo.labs.samoa.instances.Attribute("y", java.util.List.of("0", "1")));
    var header = new com.yahoo.labs.samoa.instances.Instances("rows", attributes, 0);
    header.setClassIndex(rows[0].length - 1);
    instances = new com.yahoo.labs.samoa.instances.Instance[rows.length];
    for (int i = 0; i < rows.length; i++) {
        instances[i] = new com.yahoo.labs.samoa.instances.DenseInstance(1, rows[i]);
        instances[i].setDataset(header);
    }
"""
MOA_BAYES = """
    var model = new moa.classifiers.bayes.NaiveBayes();
    model.prepareForUse();
    for (var instance : instances) model.trainOnInstance(instance);
    return model.trainingWeightSeenByModel();
"""


@case
def naive_bayes_beside_moa(space: Workspace) -> Iterator[Result]:
    fields = "static com.yahoo.labs.samoa.instances.Instance[] instances;"
    for shape, X, y in dense_rows(space):
        table = np.column_stack([X, y])
        theirs, _ = time_java(MOA_BAYES, table, fields=fields, prepare=MOA_INSTANCES)
        ours = best_seconds(lambda X=X, y=y: sc.naive_bayes.GaussianNB().learn_many(X, y))
        yield Result(f"GaussianNB, {shape}, batch", "MOA", ours, theirs, 2)


@case
def unsupervised(space: Workspace) -> Iterator[Result]:
    from river import cluster as river_cluster
    from river import preprocessing as river_preprocessing
    from sklearn import decomposition, preprocessing

    from bench.matrix.peers import ONE_PASS_DICTIONARY, STREAMED_K_MEANS

    means, scaler = sc.cluster.MiniBatchKMeans, sc.compose.StandardScaler
    for shape, X, y in [*dense_rows(space), sparse_rows(space, 200)]:
        work = f"k-means, {shape}"
        yield batch(work, means, STREAMED_K_MEANS, X, y)
        yield one_by_one(work, means, partial(river_cluster.KMeans, 8), X, None, "predict_one")
    for shape, X, y in dense_rows(space):
        pca = partial(decomposition.IncrementalPCA, 2)
        yield batch(f"PCA, {shape}", sc.decomposition.IncrementalPCA, pca, X, y)
        atoms = sc.decomposition.MiniBatchDictionaryLearning
        few = X[: max(len(X) // 10, 50)]
        yield batch(f"Dictionary, {shape}", atoms, ONE_PASS_DICTIONARY, few, y)
        work = f"Scaler, {shape}"
        yield batch(work, scaler, preprocessing.StandardScaler, X, y)
        yield one_by_one(work, scaler, river_preprocessing.StandardScaler, X, None, "transform_one")


@case
def pipeline(space: Workspace) -> Iterator[Result]:
    from river import linear_model, preprocessing

    def ours() -> Any:
        learner = sc.linear.LogisticRegression("ogd", bits=10)
        return sc.compose.pipeline(sc.compose.StandardScaler(), learner)

    def theirs() -> Any:
        return preprocessing.StandardScaler() | linear_model.LogisticRegression()

    for shape, X, y in dense_rows(space):
        yield one_by_one(f"Scaler and SGD, {shape}", ours, theirs, X, y, "predict_proba_one")
