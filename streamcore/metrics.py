"""Metrics over a stream of predictions, in bounded memory. Undefined values are None."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _streamcore.core.learner import MAX_CLASSES
from _streamcore.replay.scores import (
    ClassScores,
    FadingClassScores,
    FadingNumberScores,
    NumberScores,
    RecentScores,
    Scores,
)
from streamcore.errors import InputError, check_number
from streamcore.models.batches import row_weights
from streamcore.storage.parameters import Configured
from streamcore.storage.state import Persistent

__all__ = [
    "Classification",
    "FadingClassification",
    "FadingRegression",
    "Regression",
    "RollingClassification",
    "RollingRegression",
]

LARGEST_WINDOW = 10_000_000


class Metrics(Persistent, Scores):
    @property
    def count(self) -> int:
        """The number of rows scored."""
        return int(self.arrays["rows"][0])

    @property
    def values(self) -> dict[str, float | None]:
        raise NotImplementedError

    def update(self, y: float, prediction: Any, weight: float = 1.0) -> None:
        self.update_many([y], [prediction], [weight])

    def update_many(self, y: ArrayLike, predictions: ArrayLike, weights: Any = None) -> None:
        """Score predictions against their labels. A label of NaN is passed over."""
        labels = np.ascontiguousarray(y, np.float64)
        outputs = np.ascontiguousarray(predictions, np.float64)
        if labels.ndim != 1 or outputs.ndim > 2 or len(labels) != len(outputs):
            raise InputError(f"got labels of shape {labels.shape}, predictions of {outputs.shape}")
        if np.isinf(labels).any() or not np.isfinite(outputs).all():
            raise InputError("labels and predictions must be finite")
        outputs = self._as_outputs(labels, outputs)
        self._add_rows(outputs, labels, row_weights(weights, len(labels)), 0, len(labels))

    def merge(self, other: Self, ancestor: Self | None = None) -> None:
        """Take in the rows that `other` has scored, as if they came after this one's.

        ancestor: what both were copied from, if it had scored rows. Those count once.

        Every value is as if one metric had scored all the rows, but for the baselines: each row
        keeps the baseline that it had where it was scored.

        >>> left, right = Regression(), Regression()
        >>> left.update(1.0, 2.0)
        >>> right.update(5.0, 2.0)
        >>> left.merge(right)
        >>> left.values["mae"]
        2.0
        """
        ancestor = self.clone() if ancestor is None else ancestor
        for relative in other, ancestor:
            if not isinstance(relative, Metrics) or not Configured.__eq__(self, relative):
                raise ValueError(f"cannot merge {relative!r} into {self!r}: they must be alike")
        if "half_life" in self.params:
            raise ValueError("fading metrics cannot be merged: a row's weight depends on the order")
        if ancestor.count > min(self.count, other.count):
            raise ValueError("the ancestor has scored more rows than a metric that stems from it")
        other, ancestor = (each.copy() if each is self else each for each in (other, ancestor))
        self._take_in(other, ancestor)
        self.arrays["rows"] += other.count - ancestor.count

    def _take_in(self, other: Self, ancestor: Self) -> None:
        raise NotImplementedError

    def _add_gains(self, other: Self, ancestor: Self, *names: str) -> None:
        for name in names:
            self.arrays[name] += other.arrays[name] - ancestor.arrays[name]

    def _set_totals(self, **values: float) -> None:
        self.arrays["totals"][:] = list((self._totals() | values).values())

    @staticmethod
    def _as_outputs(labels: NDArray[Any], predictions: NDArray[Any]) -> NDArray[Any]:
        return predictions.reshape(len(labels), 1)


class Classification(Metrics, ClassScores):
    """Log loss, AUC, calibration and accuracy, beside their baselines.

    Labels are class numbers from 0. A prediction is each class's probability or, for two classes,
    that of class 1. `baseline_log_loss` predicts the class shares of the rows scored before.
    `baseline_accuracy` repeats the last label, and `temporal_kappa` is the share of its mistakes
    that the model avoids (Žliobaitė et al. 2015).

    >>> metrics = Classification()
    >>> metrics.update_many([0, 0, 1, 1], [0.001, 0.01, 0.002, 0.03])
    >>> metrics.values["auc"]
    0.75
    """

    def __init__(self) -> None:
        super().__init__()

    @property
    def values(self) -> dict[str, float | None]:
        totals = self._totals()
        weight = totals["weight"]
        values = {
            "log_loss": _ratio(totals["log_loss"], weight),
            "baseline_log_loss": _ratio(totals["baseline_log_loss"], weight),
        }
        if totals["classes"] <= 2:
            values["auc"] = self._auc()
            values["calibration"] = _ratio(totals["predicted"], self.arrays["class weights"][1])
        return values | {
            "accuracy": _ratio(totals["correct"], weight),
            "baseline_accuracy": _ratio(totals["repeats"], weight),
            "temporal_kappa": _ratio(
                totals["correct"] - totals["repeats"], weight - totals["repeats"]
            ),
        }

    def _take_in(self, other: Self, ancestor: Self) -> None:
        mine, theirs = self._totals(), other._totals()
        self._add_gains(other, ancestor, "totals", "class weights", "bins")
        self._set_totals(
            last_label=(theirs if other.count > ancestor.count else mine)["last_label"],
            classes=max(mine["classes"], theirs["classes"]),
        )
        room = self.arrays["first rows"][self.count :]
        rows = other.arrays["first rows"][ancestor.count : other.count][: len(room)]
        room[: len(rows)] = rows

    def _auc(self) -> float | None:
        first_rows = self.arrays["first rows"]
        if self.count <= len(first_rows):
            scores, *weights = first_rows[: self.count].T
            ranks = np.searchsorted(np.sort(scores), scores)
            negatives, positives = (np.bincount(ranks, weight) for weight in weights)
        else:
            negatives, positives = self.arrays["bins"].T
        ordered_pairs = np.sum(positives * (np.cumsum(negatives) - negatives / 2))
        return _ratio(ordered_pairs, positives.sum() * negatives.sum())

    @staticmethod
    def _as_outputs(labels: NDArray[Any], predictions: NDArray[Any]) -> NDArray[Any]:
        if np.any((labels < 0) | (labels >= MAX_CLASSES) | (labels % 1 > 0)):
            raise InputError(f"labels must be class numbers from 0 to {MAX_CLASSES - 1}")
        if np.any((predictions < 0) | (predictions > 1)):
            raise InputError("probabilities must lie between 0 and 1")
        return np.stack([1 - predictions, predictions], 1) if predictions.ndim == 1 else predictions


class Regression(Metrics, NumberScores):
    """RMSE and MAE. `baseline_rmse` predicts the mean of the labels scored before.

    >>> metrics = Regression()
    >>> metrics.update_many([1.0, 3.0], [2.0, 2.0])
    >>> metrics.values["rmse"]
    1.0
    """

    def __init__(self) -> None:
        super().__init__()

    @property
    def values(self) -> dict[str, float | None]:
        totals = self._totals()
        root_weight = math.sqrt(totals["weight"])
        return {
            "rmse": _ratio(math.sqrt(totals["squared_error"]), root_weight),
            "baseline_rmse": _ratio(math.sqrt(totals["baseline_squared_error"]), root_weight),
            "mae": _ratio(totals["absolute_error"], totals["weight"]),
        }

    def _take_in(self, other: Self, ancestor: Self) -> None:
        mine, theirs, shared = (each._totals() for each in (self, other, ancestor))
        self._add_gains(other, ancestor, "totals")
        mean = mine["label_mean"]
        surplus = theirs["weight"] * (theirs["label_mean"] - mean)
        surplus -= shared["weight"] * (shared["label_mean"] - mean)
        self._set_totals(label_mean=mean + surplus / (self._totals()["weight"] or 1))


class FadingClassification(Classification, FadingClassScores):
    """`Classification` where a row's weight halves with every `half_life` rows after it.

    >>> metrics = FadingClassification(half_life=1)
    >>> metrics.update_many([1, 1], [0.1, 0.9])
    >>> round(metrics.values["accuracy"], 3)
    0.667

    Gama, Sebastião and Rodrigues (2013), On evaluating stream learning algorithms.
    """

    def __init__(self, half_life: float = 1000) -> None:
        check_number("half_life", half_life, at_least=1)
        FadingClassScores.__init__(self, half_life)


class FadingRegression(Regression, FadingNumberScores):
    """`Regression` where a row's weight halves with every `half_life` rows after it.

    >>> metrics = FadingRegression(half_life=1)
    >>> metrics.update_many([3.0, 0.0], [0.0, 0.0])
    >>> metrics.values["mae"]
    1.0
    """

    def __init__(self, half_life: float = 1000) -> None:
        check_number("half_life", half_life, at_least=1)
        FadingNumberScores.__init__(self, half_life)


class Rolling(Metrics, RecentScores):
    """What a plain metric gives on the latest rows alone. Reading it scores them all afresh."""

    plain: ClassVar[type[Metrics]]

    def __init__(self, window: int = 1000) -> None:
        check_number("window", window, at_least=1, at_most=LARGEST_WINDOW, whole=True)
        RecentScores.__init__(self, window, self.plain is Classification)

    @property
    def values(self) -> dict[str, float | None]:
        self._add_to(metrics := self.plain())
        return metrics.values

    def _take_in(self, other: Self, ancestor: Self) -> None:
        ring = self.arrays["ring"]
        rows = np.arange(max(ancestor.count, other.count - len(ring)), other.count)
        ring[(rows + self.count - ancestor.count) % len(ring)] = other.arrays["ring"][
            rows % len(ring)
        ]

    @classmethod
    def _as_outputs(cls, labels: NDArray[Any], predictions: NDArray[Any]) -> NDArray[Any]:
        return cls.plain._as_outputs(labels, predictions)


class RollingClassification(Rolling):
    """`Classification` of the latest `window` scored rows.

    >>> metrics = RollingClassification(window=2)
    >>> metrics.update_many([1, 1, 0], [0.1, 0.9, 0.2])
    >>> metrics.values["accuracy"]
    1.0
    """

    plain = Classification


class RollingRegression(Rolling):
    """`Regression` of the latest `window` scored rows.

    >>> metrics = RollingRegression(window=3)
    >>> metrics.update_many([1e9, 0.1, 0.2, 0.3, 0, 0, 0], [0] * 7)
    >>> metrics.values["rmse"]
    0.0
    """

    plain = Regression


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None
