"""streamcore's models as scikit-learn and river estimators. Each library is imported on use."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from streamcore.models.base import Model

__all__ = ["to_river", "to_sklearn"]


def to_sklearn(model: Model, passes: int = 1) -> Any:
    """A scikit-learn estimator. `fit` starts anew; `partial_fit` goes on from a copy of `model`.

    passes: how many times `fit` goes through the rows, in order.

    >>> import streamcore as sc
    >>> estimator = to_sklearn(sc.linear.RecursiveLeastSquares()).set_params(model__l2=1e-9)
    >>> estimator.fit([[1], [2], [3]], [2, 4, 6]).predict([[5]]).round(6).tolist()
    [10.0]
    """
    return _adapters(model, "sklearn", "scikit-learn").adapt(model, passes)


def to_river(model: Model) -> Any:
    """A river estimator that goes on from a copy of `model`.

    >>> import streamcore as sc
    >>> from river import datasets, evaluate, metrics
    >>> estimator = to_river(sc.linear.OnlineNewtonStep())
    >>> score = evaluate.progressive_val_score(datasets.Phishing(), estimator, metrics.Accuracy())
    >>> score.get() > 0.88
    True
    """
    return _adapters(model, "river", "river").adapt(model)


def _adapters(model: Model, library: str, distribution: str) -> ModuleType:
    if not isinstance(model, Model):
        raise TypeError(f"expected a streamcore model, not {model!r}")
    if find_spec(library) is None:
        raise ImportError(f"to_{library} needs {distribution}: pip install {distribution}")
    return import_module(f"streamcore.compat.for_{library}")
