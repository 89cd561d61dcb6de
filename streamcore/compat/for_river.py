"""Adapters that follow river's estimator conventions."""
# mypy: disable-error-code="misc"
# river's base classes are not followed by the type checker.

from collections.abc import Iterator
from typing import Any

from river import base

from streamcore import cluster, compose, linear, naive_bayes
from streamcore.models.base import Classifier, Model, Regressor
from streamcore.models.labels import identity, truth

Features = dict[Any, Any]


class RiverEstimator(base.Estimator):
    """`model` is never changed, so `clone` starts from it again; `learner` is what has learned."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.learner: Any = model.copy()

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        examples: dict[type, Any] = {
            RiverClassifier: naive_bayes.GaussianNB,
            RiverRegressor: linear.RecursiveLeastSquares,
            RiverClusterer: cluster.MiniBatchKMeans,
        }
        yield {"model": examples.get(cls, compose.StandardScaler)()}

    def _more_tags(self) -> set[str]:
        counts = isinstance(self.model, naive_bayes.MultinomialNB)
        return {base.tags.POSITIVE_INPUT} if counts else set()

    @property
    def _raw_memory_usage(self) -> int:
        return int(self.learner.nbytes)

    def __str__(self) -> str:
        return type(self.model).__name__


class RiverRegressor(RiverEstimator, base.Regressor):
    """A streamcore regressor."""

    def learn_one(self, x: Features, y: Any, w: float = 1.0) -> None:
        self.learner.learn_one(x, y, w)

    def predict_one(self, x: Features) -> Any:
        return self.learner.predict_one(x)


class RiverClassifier(RiverEstimator, base.Classifier):
    """A streamcore classifier."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        # A two-class model calls -1 and "no" False, but river's metrics compare with the label.
        self._spellings: dict[Any, Any] = {}
        self._seen: set[Any] = set()

    @property
    def _multiclass(self) -> bool:
        return not self.learner.two_classes

    def learn_one(self, x: Features, y: Any, w: float = 1.0) -> None:
        self.learner.learn_one(x, y, w)
        if y not in self._seen and isinstance(y, int | float | str) and y == y:
            self._seen.add(y)
            own = identity(y) in map(identity, self.learner.classes)
            if not own and (meaning := truth(y)) is not None:
                self._spellings.setdefault(meaning, y)

    def predict_proba_one(self, x: Features) -> Any:
        shares = self.learner.predict_proba_one(x)
        if not self._spellings:
            return shares
        return {self._spellings.get(label, label): share for label, share in shares.items()}

    def predict_one(self, x: Features) -> Any:
        label = self.learner.predict_one(x)
        return self._spellings.get(label, label)


class RiverTransformer(RiverEstimator, base.Transformer):
    """A streamcore transformer."""

    def learn_one(self, x: Features, w: float = 1.0) -> None:
        self.learner.learn_one(x, None, w)

    def transform_one(self, x: Features) -> Any:
        return self.learner.transform_one(x)


class RiverClusterer(RiverEstimator, base.Clusterer):
    """A streamcore clusterer."""

    def learn_one(self, x: Features, w: float = 1.0) -> None:
        self.learner.learn_one(x, None, w)

    def predict_one(self, x: Features) -> Any:
        return self.learner.predict_one(x)


def adapt(model: Model) -> RiverEstimator:
    if isinstance(model, Classifier):
        return RiverClassifier(model)
    if isinstance(model, Regressor):
        return RiverRegressor(model)
    clusters = isinstance(model, cluster.MiniBatchKMeans)
    return (RiverClusterer if clusters else RiverTransformer)(model)
