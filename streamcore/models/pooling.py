"""Exact merging, for models whose state is sums over their rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import BadRow
from _streamcore.core.state import Stateful
from _streamcore.dense.coordinates import Coordinates
from streamcore.models.base import Classifier, check_settled
from streamcore.models.coordinates import CoordinateModel
from streamcore.models.labels import Classes
from streamcore.schema.columns import check_same_reading
from streamcore.storage.parameters import Configured
from streamcore.storage.state import adopt_state, live_state

Floats = NDArray[np.float64]

# How a model reads its log. An untrained model takes them from the other.
_READING_FACTS = ("schema", "negatives kept")


@dataclass
class Part:
    """One model's share of a merge, with the merged numbering of its features and classes."""

    kernel: Any
    sign: int  # -1 for the ancestor, whose rows both others have
    places: NDArray[np.intp]
    width: int
    class_numbers: NDArray[np.intp]
    n_classes: int

    def by_feature(self, values: Floats) -> Floats:
        """The last axis in the merged order. A feature that this model never saw gets 0."""
        merged = np.zeros((*values.shape[:-1], self.width))
        merged[..., self.places] = values[..., : len(self.places)]
        return merged

    def by_class(self, values: Floats) -> Floats:
        """The first axis in the merged order."""
        merged = np.zeros((self.n_classes, *values.shape[1:]))
        merged[self.class_numbers] = values
        return merged


class PooledModel(CoordinateModel):
    """A subclass says in `_pooled` how its arrays add up."""

    def merge(self, other: Self, ancestor: Self | None = None) -> None:
        """Take in the rows that `other` has learned, as if they had come after this model's own.

        ancestor: a state from which both went on. Its rows then count once.

        >>> import streamcore as sc
        >>> monday, tuesday = sc.compose.StandardScaler(), sc.compose.StandardScaler()
        >>> monday.learn_many([[1.0], [2.0]])
        >>> tuesday.learn_many([[6.0]])
        >>> monday.merge(tuesday)
        >>> monday.mean().tolist()
        [3.0]
        """
        check_settled(other)
        others = [other] if ancestor is None else [other, ancestor]
        for model in others:
            if not isinstance(model, Configured) or not Configured.__eq__(self, model):
                raise ValueError(
                    f"cannot merge {model!r} into {self!r}: the parameters must be equal"
                )
        # Copies hold still, also if one of them is this model.
        others = [_still_copy(model) for model in others]
        with self._writing():
            self._take_in(others)
            self._keyed_by |= other._keyed_by

    def _take_in(self, others: Sequence[Self]) -> None:
        other, models = others[0], [self, *others]
        state = live_state(self)
        _check_same_reading(models)
        if not self._weight():
            state.facts.update({k: v for k, v in other.facts.items() if k in _READING_FACTS})
        if len(others) == 2:
            _check_descent(self, other, others[1])
        coordinates = self._kernel.coordinates.joined(other._kernel.coordinates)
        classes = Classes(self.facts.get("labels", ()), two=False)
        numbers = [_class_numbers(model, classes) for model in models]
        if other.facts.get("positive last") and classes.labels == other.facts["labels"]:
            state.facts["positive last"] = True
        if classes.labels:
            state.facts["labels"] = classes.labels
        n_classes = 1 + max(int(each.max(initial=-1)) for each in numbers)
        self._check_size(n_classes, coordinates.size)
        width = coordinates.width
        parts = [
            Part(model._kernel, sign, _places(model, coordinates), width, own, n_classes)
            for model, sign, own in zip(models, (1, 1, -1), numbers, strict=False)
        ]
        merged = Stateful()
        merged.arrays = {name: np.array(a, order="C") for name, a in self._pooled(parts).items()}
        merged.children = {"coordinates": coordinates}
        state.arrays.update({f"learner/{k}": v for k, v in live_state(merged).arrays.items()})
        adopt_state(self, state)

    def _weight(self) -> float:
        """Of all the rows that have been learned."""
        raise NotImplementedError

    def _pooled(self, parts: Sequence[Part]) -> dict[str, Floats]:
        raise NotImplementedError

    def _check_size(self, classes: int, features: int) -> None:
        """For models with a limit on the two together."""


def _still_copy(model: Any) -> Any:
    copy = model.clone()
    copy.restore(model.snapshot())
    return copy


def _places(model: PooledModel, coordinates: Coordinates) -> NDArray[np.intp]:
    return coordinates.places(model._kernel.coordinates.known_keys().tolist())


def _check_same_reading(models: Sequence[PooledModel]) -> None:
    trained = [model.facts for model in models if model._weight() or model.schema is not None]
    for facts in trained:
        check_same_reading(trained[0].get("schema"), facts.get("schema"))
    if len({facts.get("negatives kept", 1.0) for facts in trained}) > 1:
        raise ValueError("cannot merge models whose logs kept different shares of the negatives")


def _check_descent(first: PooledModel, second: PooledModel, ancestor: PooledModel) -> None:
    for model in first, second:
        if (
            model._weight() < ancestor._weight() * (1 - 1e-9)
            or (_places(ancestor, model._kernel.coordinates) < 0).any()
            or len(model.facts.get("labels", ())) < len(ancestor.facts.get("labels", ()))
        ):
            raise ValueError("the ancestor has learned rows that one of the two models has not")


def _class_numbers(model: PooledModel, merged: Classes) -> NDArray[np.intp]:
    """The merged number of each class that the model's kernel has. New ones join `merged`."""
    if not isinstance(model, Classifier):
        return np.zeros(0, np.intp)
    labels = model.facts.get("labels", [])
    try:
        numbers = [merged.number(label) for label in labels]
    except BadRow as error:
        raise ValueError(f"cannot merge the classes: {error}") from None
    if any(map(math.isnan, numbers)) or len(set(numbers)) < len(numbers):
        raise ValueError(f"cannot tell the classes {labels} apart beside {merged.labels}")
    return np.array(numbers[: model._kernel.outputs], np.intp)


def pooled_means(weights: Floats, means: Floats) -> Floats:
    """Over the first axis, with signed weights. Measured from the heaviest, a constant is exact."""
    origin = np.take_along_axis(means, weights.argmax(axis=0, keepdims=True), axis=0)[0]
    total = weights.sum(axis=0)
    return np.asarray(origin + (weights / np.where(total > 0, total, 1) * (means - origin)).sum(0))


def pooled_columns(
    parts: Sequence[Part], columns: Sequence[Floats], totals: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """Merge the means, squares and missing weights of dense/columns.pxd, and their row weights."""
    signs = np.reshape([part.sign for part in parts], (-1, *[1] * totals[0].ndim, 1))
    means, squares, missing = np.moveaxis(np.array(columns), -2, 0)
    seen = np.array(totals)[..., None]
    weights = signs * np.maximum(seen - missing, 0)
    mean = pooled_means(weights, means)
    sums = (signs * squares + weights * (means - mean) ** 2).sum(axis=0)
    merged = [mean, np.maximum(sums, 0), np.maximum((signs * missing).sum(axis=0), 0)]
    return np.stack(merged, axis=-2), np.maximum((signs * seen).sum(axis=0)[..., 0], 0)
