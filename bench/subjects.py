"""One of every object that has a kernel, and work for each: what the gate and the fuzzer drive."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import streamcore as sc
from streamcore import registry
from streamcore.models.base import Classifier, Model

COLUMNS = 8

Steps = dict[str, Callable[[], object]]


def subjects(**wanted: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Names and makers. Each model gets those of the `wanted` parameters that it has."""

    def maker(cls: Any, **more: Any) -> Callable[[], Any]:
        return partial(cls, **{k: wanted[k] for k in cls.parameter_names() if k in wanted} | more)

    for name, cls in registry.entries("MODELS"):
        yield name, maker(cls)
    logistic = maker(sc.linear.LogisticRegression)
    for name, _ in registry.entries("OPTIMIZERS"):
        yield f"logistic-{name}", partial(logistic, optimizer=name)
    yield "logistic-crossed", partial(logistic, cross=["*:*", "0:1:2"])
    yield "pipeline", lambda: sc.compose.pipeline(sc.compose.StandardScaler(), logistic())
    for name in sc.metrics.__all__:
        yield f"metrics-{name}", maker(getattr(sc.metrics, name))
    for cls in sc.drift.ADWIN, sc.drift.DDM, sc.drift.PageHinkley, sc.stats.RobbinsMonro:
        yield cls.__name__, cls
    yield "Monitor", partial(sc.drift.Monitor, window=200)
    for memory in {}, {"window": 20}, {"half_life": 20}:
        yield "-".join(["Moments", *memory]), partial(sc.stats.Moments, **memory)
        yield "-".join(["Covariance", *memory]), partial(sc.stats.Covariance, COLUMNS, **memory)
    convex = sc.convex
    for cls, domain in {
        convex.OGD: convex.Ball,
        convex.LazyProjection: convex.L1Ball,
        convex.MirrorDescent: convex.Simplex,
        convex.RegularizedLeader: convex.Box,
        convex.FollowTheLeader: convex.Simplex,
        convex.PerturbedLeader: convex.Box,
        convex.LazyLeader: convex.Simplex,
    }.items():
        yield f"convex-{cls.__name__}", partial(cls, domain(COLUMNS))
    yield "convex-Pool", partial(convex.Pool, convex.OGD(convex.Simplex(COLUMNS)))


@cache
def table(rows: int) -> tuple[Any, Any, list[dict[Any, Any]]]:
    """X, a positive target whose rule changes half-way, and a tenth as many rows as dicts."""
    random = np.random.RandomState(0)  # Unlike default_rng's, its stream never changes.
    X = random.rand(rows, COLUMNS)
    X[X < 0.1] = 0
    y = np.where(np.arange(rows) < rows // 2, X[:, 0], 1 - X[:, 0]) + X[:, 1] * X[:, 2]
    records = [dict(enumerate(x)) for x in X[: rows // 10].tolist()]
    return X, y + 0.2 * random.rand(rows), records


def steps(subject: Any, rows: int) -> Steps:
    """What users do with such an object, in an order that works."""
    X, y, records = table(rows)
    flags = (y > 0.8).astype(float)

    def each(method: Callable[..., object], *columns: Any) -> Callable[[], object]:
        return lambda: list(map(method, *columns))

    if isinstance(subject, Model):
        subject.use_threads(1)
        if isinstance(subject, Classifier):
            y = flags if subject.two_classes else (y * 2).astype(int)
        one = getattr(subject, "transform_one", subject.predict_one)
        return {
            "learn_many": partial(subject.learn_many, X, y),
            "predict_many": partial(subject._outputs_many, X),
            "learn_one": each(subject.learn_one, records, y.tolist()),
            "predict_one": each(one, records),
        }
    if isinstance(subject, sc.convex.Player):
        return {"simulate": partial(sc.convex.simulate, subject, X - 0.5, delays=3)}
    if isinstance(subject, sc.drift.Monitor):
        return {"update": each(subject.update, records * 10, flags.tolist(), X[:, 0].tolist())}
    if isinstance(subject, sc.stats.RobbinsMonro):
        return {"update": each(subject.update, y.tolist())}
    if isinstance(subject, sc.metrics.Metrics):
        return {"update_many": partial(subject.update_many, flags, X[:, :1].ravel())}
    values = X if isinstance(subject, sc.stats.Covariance) else flags
    return {"update_many": partial(subject.update_many, values)}
