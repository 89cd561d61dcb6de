"""An online layer that corrects the score of a fitted batch model."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import Batch
from _streamcore.dense.compose import set_offsets
from streamcore.errors import InputError
from streamcore.models.base import Classifier, Model, Regressor
from streamcore.models.batches import is_frame, is_records
from streamcore.models.labels import truth

# Trees give probabilities of exactly 0 and 1, whose logits no online layer could correct.
_LEAST_PROBABILITY = 1e-4


class Hybrid(Model):
    def __init__(self, estimator: Any, model: Model, features: Sequence[Any] | None = None) -> None:
        _check_takes_offsets(model)
        self._estimator = estimator
        self._named = hasattr(estimator, "feature_names_in_")
        if features is None and self._named:
            features = estimator.feature_names_in_.tolist()
        elif features is None and hasattr(estimator, "n_features_in_"):
            features = range(estimator.n_features_in_)
        self._features = features
        super().__init__(model.clone()._learner)

    def learn_one(self, x: Mapping[Any, Any], y: Any = None, weight: float = 1.0) -> None:
        self.learn_many([x], [y], [weight])

    def _score(self, X: Any) -> NDArray[np.float64]:
        raise NotImplementedError

    def _batches(self, X: Any) -> Iterable[Batch]:
        batches, start = list(super()._batches(X)), 0
        if not any(map(len, batches)):
            return batches
        scores = np.asarray(self._score(self._estimator_input(X)), np.float64).reshape(-1)
        if len(scores) != sum(map(len, batches)) or not np.isfinite(scores).all():
            raise InputError("the batch estimator must give one finite score per row")
        for batch in batches:
            set_offsets(batch, scores[start : start + len(batch)])
            start += len(batch)
        return batches

    def _estimator_input(self, X: Any) -> Any:
        """X in the shape that the estimator was fitted on."""
        if self._features is None or not (is_records(X) or is_frame(X)):
            return X
        if is_frame(X):
            present = set(getattr(X, "column_names", None) or X.columns)
            usable = present.issuperset(self._features)
        else:  # In a dict, an absent value is 0.
            usable = not any(X) or any(name in x for x in X for name in self._features)
        if not usable:
            raise InputError(
                f"the rows lack the estimator's columns, {list(self._features[:5])}; "
                "name them in order with features="
            )
        columns = {
            name: np.asarray(X[name] if is_frame(X) else [_value(x, name) for x in X])
            for name in self._features
        }
        if not self._named:
            return np.column_stack(list(columns.values()))
        import pandas as pd

        return pd.DataFrame(columns)


def _check_takes_offsets(model: Model) -> None:
    """Only a model with one margin can start from a score, which shows in its first prediction."""
    if isinstance(model, Regressor | Classifier):
        trial, batch, out = model.clone(), Batch.over(np.zeros((2, 1))), np.zeros((2, 2))
        set_offsets(batch, np.array([0.0, 1.0]))
        trial._run_batch(batch, 0, np.full(2, math.nan), np.ones(2), out)
        if (out[0] != out[1]).any():
            return
    raise TypeError(f"{model!r} has no margin to which a score could be added")


def _value(x: Mapping[Any, Any], name: Any) -> Any:
    value = x.get(name, 0.0)
    return math.nan if value is None else value


class HybridRegressor(Hybrid, Regressor):
    """What `hybrid` returns for a regressor: the estimator's prediction is added to the margin."""

    def _score(self, X: Any) -> NDArray[np.float64]:
        return np.asarray(self._estimator.predict(X))

    def predict_one(self, x: Mapping[Any, Any]) -> float:
        return float(self.predict_many([x])[0])


class HybridClassifier(Hybrid, Classifier):
    """What `hybrid` returns for two classes: the estimator's logit is added to the margin."""

    two_classes = True

    def __init__(self, estimator: Any, model: Model, features: Sequence[Any] | None = None) -> None:
        if len(getattr(estimator, "classes_", ())) != 2:
            raise ValueError(f"{estimator!r} must have been fitted on two classes")
        super().__init__(estimator, model, features)
        labels = np.asarray(estimator.classes_).tolist()
        if [truth(label) for label in labels] != [False, True]:  # Those have their places already.
            self.adopt_labels(labels, positive_last=True)

    def _score(self, X: Any) -> NDArray[np.float64]:
        if not hasattr(self._estimator, "predict_proba"):
            return np.asarray(self._estimator.decision_function(X))
        shares = self._estimator.predict_proba(X)[:, 1]
        shares = np.clip(shares, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return np.asarray(np.log(shares / (1 - shares)))

    def predict_one(self, x: Mapping[Any, Any]) -> Any:
        return self.predict_many([x]).tolist()[0]

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        return dict(zip(self.classes, self.predict_proba_many([x])[0].tolist(), strict=True))


def hybrid(estimator: Any, model: Model, features: Sequence[Any] | None = None) -> Any:
    """An untrained copy of `model` that starts from a fitted estimator's score on each row.

    estimator: in scikit-learn's style. It is only read. Pickle saves the pair.
    model: a linear, second-order, factorization or kernel model, of two classes or a number.
    features: the estimator's columns in order, if it was fitted on an array but rows have names.

    >>> import streamcore as sc
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> nightly = DecisionTreeRegressor().fit([[0], [1], [2]], [0.0, 10.0, 0.0])
    >>> model = hybrid(nightly, sc.linear.RecursiveLeastSquares())
    >>> model.learn_many([[0], [2]], [3.0, 3.0])  # Everything has risen by 3.
    >>> model.predict_one({0: 1})
    13.0
    """
    return (HybridClassifier if isinstance(model, Classifier) else HybridRegressor)(
        estimator, model, features
    )
