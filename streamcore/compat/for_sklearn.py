"""Adapters that follow scikit-learn's estimator conventions."""
# mypy: disable-error-code="misc"
# scikit-learn's base classes have no types.

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import base
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import (
    check_array,
    check_is_fitted,
    check_non_negative,
    column_or_1d,
    validate_data,
)

from streamcore.cluster import MiniBatchKMeans
from streamcore.compose import StandardScaler
from streamcore.compose.hybrid import Hybrid
from streamcore.errors import check_choice, check_number
from streamcore.linear import PoissonRegression
from streamcore.models.base import Classifier, Model, Regressor
from streamcore.models.batches import is_frame, row_weights
from streamcore.models.labels import Label, identity, truth
from streamcore.naive_bayes import MultinomialNB
from streamcore.storage.parameters import Configured
from streamcore.tree import HoeffdingTreeRegressor

_NUMBERS = {"accept_sparse": "csr", "dtype": "numeric", "ensure_all_finite": "allow-nan"}


def _nested_params(owner: Configured, prefix: str) -> dict[str, Any]:
    params = {}
    for name, value in owner.params.items():
        params[f"{prefix}__{name}"] = value
        if isinstance(value, Configured):
            params |= _nested_params(value, f"{prefix}__{name}")
    return params


def _changed(owner: Any, changes: dict[str, Any]) -> Any:
    """A clone with these changes, whose names may be paths such as 'optimizer__alpha'."""
    if not isinstance(owner, Configured):
        raise ValueError(f"{owner!r} has no parameter {min(changes)!r}")
    direct = {name: value for name, value in changes.items() if "__" not in name}
    for name in dict.fromkeys(path.partition("__")[0] for path in changes if "__" in path):
        check_choice(f"{type(owner).__name__} parameter", name, owner.params)
        # Through a clone, which turns a name such as "ftrl" into its object.
        direct[name] = _changed(owner.clone(**direct).params[name], _below(name, changes))
    return owner.clone(**direct)


def _below(name: str, params: dict[str, Any]) -> dict[str, Any]:
    prefix = f"{name}__"
    return {key.removeprefix(prefix): v for key, v in params.items() if key.startswith(prefix)}


def _spelled(label: Label, spellings: list[Label]) -> Label:
    """The caller's word for a model's label, such as -1 for False."""
    meaning = truth if isinstance(label, bool) else identity
    return next((other for other in spellings if meaning(other) == meaning(label)), label)


class SklearnEstimator(base.BaseEstimator):
    """`model` is never changed; `model_` is what has learned. Arrays are read by position, and
    frames by name, with strings as categories."""

    def __init__(self, model: Model, passes: int = 1) -> None:
        self.model, self.passes = model, passes

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep=False)
        nests = deep and isinstance(self.model, Configured)
        return params | _nested_params(self.model, "model") if nests else params

    def set_params(self, **params: Any) -> Self:
        changes = _below("model", params)
        super().set_params(**{k: v for k, v in params.items() if not k.startswith("model__")})
        current = _below("model", self.get_params())
        if any(name not in current or current[name] is not changes[name] for name in changes):
            self.model = _changed(self.model, changes)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.positive_only = isinstance(self.model, MultinomialNB)
        tags.target_tags.positive_only = isinstance(self.model, PoissonRegression)
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        check_number("passes", self.passes, at_least=1, whole=True)
        self.__dict__.pop("model_", None)
        return self._learn(self.model.clone(), X, y, sample_weight, self.passes)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return self._learn(self._going_on(), X, y, sample_weight, 1)

    def _going_on(self) -> Any:
        return self.model_ if hasattr(self, "model_") else self.model.copy()

    def _learn(self, model: Any, X: Any, y: Any, weights: Any, passes: int, **labels: Any) -> Self:
        first = not hasattr(self, "model_")
        X = self._rows(X, first)
        if model.supervised:
            y = self._targets(model, self._column(y), first, **labels)
        if weights is not None:
            weights = row_weights(np.asarray(weights), X.shape[0])
            if first and not weights.any():
                raise ValueError("every sample weight is zero")
        for _ in range(passes):
            model.learn_many(X, y, weights)
        self.model_ = model
        return self

    def _column(self, y: Any) -> Any:
        if y is None:
            raise ValueError(f"{self.model!r} requires y to be passed, but the target y is None")
        return check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")

    def _targets(self, model: Any, y: NDArray[Any], first: bool, classes: Any = None) -> Any:
        return y

    def _rows(self, X: Any, first: bool = False) -> Any:
        if not first:
            check_is_fitted(self)
        if is_frame(X) and self._reads_names(X, first):
            return validate_data(self, X, reset=first, skip_check_array=True)
        X = validate_data(self, X, reset=first, **_NUMBERS)
        if isinstance(self.model, MultinomialNB):
            check_non_negative(X, "MultinomialNB")
        return X

    def _reads_names(self, frame: Any, first: bool) -> bool:
        """A frame of numbers is read by position, so that it can be mixed with arrays."""
        if first:
            by_name = self.model.schema is not None or isinstance(self.model, Hybrid)
            self._by_name = by_name or np.asarray(frame[:1]).dtype.kind not in "biuf"
        return self._by_name


class SklearnRegressor(base.RegressorMixin, SklearnEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # The check's 200 rows are too few for a Hoeffding tree to split.
        inner = getattr(self.model, "model", self.model)
        tags.regressor_tags.poor_score = isinstance(inner, HoeffdingTreeRegressor)
        return tags

    def predict(self, X: Any) -> NDArray[np.float64]:
        X = self._rows(X)
        return np.asarray(self.model_.predict_many(X))


class SklearnClassifier(base.ClassifierMixin, SklearnEstimator):
    _stand_ins: dict[Label, Label]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not getattr(self.model, "two_classes", False)
        # As for scikit-learn's own: the data on which it expects a good score are not counts.
        tags.classifier_tags.poor_score = isinstance(self.model, MultinomialNB)
        return tags

    def partial_fit(  # type: ignore[override]  # scikit-learn's order of arguments.
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """`classes` is optional: a new label may come in any call."""
        return self._learn(self._going_on(), X, y, sample_weight, 1, classes=classes)

    def _targets(self, model: Any, y: NDArray[Any], first: bool, classes: Any = None) -> Any:
        """The model learns stand-ins, since scikit-learn tells apart labels such as 'a' and 'A'."""
        check_classification_targets(y)
        present, places = np.unique(y, return_inverse=True)
        stand_ins = {} if first else dict(self._stand_ins)
        groups = present, list(stand_ins), () if classes is None else classes
        labels = unique_labels(*(group for group in groups if len(group)))
        if first:
            # A model that has learned already knows its labels by their own names.
            learned = [label for label in model.facts.get("labels", ()) if label is not None]
            self._keeps_labels = bool(learned)
            stand_ins = {_spelled(label, labels.tolist()): label for label in learned}
            labels = np.unique([*labels.tolist(), *stand_ins]) if learned else labels
        if model.two_classes and len(labels) > 2:
            raise ValueError(f"Only binary classification is supported, but y has {labels}")
        for label in labels.tolist():
            stand_ins.setdefault(label, label if self._keeps_labels else len(stand_ins))
        self.classes_, self._stand_ins = labels, stand_ins
        return np.array([stand_ins[label] for label in present.tolist()])[places]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        X = self._rows(X)
        shares = self.model_.predict_proba_many(X)
        by_label = dict(zip(self.model_.classes, shares.T, strict=True))
        unlearned = np.zeros(len(shares))
        columns = [by_label.get(self._stand_ins[c], unlearned) for c in self.classes_.tolist()]
        return np.column_stack(columns) if len(columns) > 1 else np.ones((len(shares), 1))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class SklearnTransformer(
    base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, SklearnEstimator
):
    @property
    def _n_features_out(self) -> int:
        return int(self.model_._width())

    def transform(self, X: Any) -> NDArray[np.float64]:
        X = self._rows(X)
        return np.asarray(self.model_.transform_many(X))


class SklearnScaler(base.OneToOneFeatureMixin, SklearnTransformer):
    pass


class SklearnClusterer(base.ClusterMixin, SklearnTransformer):
    def _learn(self, model: Any, X: Any, y: Any, weights: Any, passes: int, **labels: Any) -> Self:
        super()._learn(model, X, y, weights, passes)
        self.labels_ = self.predict(X)
        return self

    def predict(self, X: Any) -> NDArray[np.intp]:
        X = self._rows(X)
        return np.asarray(self.model_.predict_many(X))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centres."""
        X = self._rows(X)
        return -float(np.square(self.model_.transform_many(X).min(axis=1)).sum())


def adapt(model: Model, passes: int) -> SklearnEstimator:
    adapters: dict[type, type[SklearnEstimator]] = {
        Classifier: SklearnClassifier,
        Regressor: SklearnRegressor,
        MiniBatchKMeans: SklearnClusterer,
        StandardScaler: SklearnScaler,
    }
    kinds = (adapter for kind, adapter in adapters.items() if isinstance(model, kind))
    return next(kinds, SklearnTransformer)(model, passes)
