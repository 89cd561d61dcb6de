"""A model's predictions as losses and as margins."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import BadRow, Batch
from streamcore.errors import InputError
from streamcore.exporting.models import trainer_params
from streamcore.linear.regressors import PoissonRegression, QuantileRegression
from streamcore.models.base import Classifier, Model

Floats = NDArray[np.float64]

# Trees give probabilities of exactly 0, and a single such row must not decide a ranking.
LEAST_FOR_LOSS = 1e-7
LEAST_FOR_MARGIN = 1e-15
NORMAL_95 = 1.959964


class Estimate(NamedTuple):
    """A weighted mean and its 95% interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> Self:
        shares = weights / weights.sum()
        mean = float((shares * values).sum())
        reach = NORMAL_95 * math.sqrt(((shares * (values - mean)) ** 2).sum())
        return cls(mean, mean - reach, mean + reach)


def predictions(model: Model, batch: Batch) -> Floats:
    out, unlabelled = np.zeros((len(batch), model._width())), np.full(len(batch), math.nan)
    try:
        with model._reading():
            model._run(batch, unlabelled, np.ones(len(batch)), out, 0, len(batch))
    except BadRow as error:
        raise InputError(f"the model cannot score a row: {error}") from None
    return out


def _log_loss(out: Floats, labels: Floats) -> Floats:
    known = labels < out.shape[1]
    given = out[np.arange(len(out)), (labels * known).astype(np.intp)] * known
    return np.asarray(-np.log(np.maximum(given, LEAST_FOR_LOSS)))


def _deviance(out: Floats, labels: Floats) -> Floats:
    means = out[:, 0]
    return np.asarray(
        2 * (labels * np.log(np.where(labels > 0, labels / means, 1)) - labels + means)
    )


def loss_of(model: Model) -> tuple[str, Callable[[Floats, Floats], Floats]]:
    """The name of the loss that suits a model, and each row's loss from predictions and labels."""
    cls, params = trainer_params(model)
    if isinstance(model, Classifier):
        return "log_loss", _log_loss
    if issubclass(cls, PoissonRegression):
        return "poisson_deviance", _deviance
    if issubclass(cls, QuantileRegression):
        return (
            "pinball_loss",
            lambda out, y: (y - out[:, 0]) * (params["quantile"] - (y < out[:, 0])),
        )
    return "squared_error", lambda out, y: (out[:, 0] - y) ** 2


class Margins:
    """Predictions on the scale where effects add up: one column, or one for each of `classes`."""

    def __init__(self, model: Model) -> None:
        self.model, self.classes = model, list(model._labels or ())
        self.scale = "log-odds" if isinstance(model, Classifier) else "value"
        if issubclass(trainer_params(model)[0], PoissonRegression):
            self.scale = "log"
        self._positive = None
        if isinstance(model, Classifier) and len(self.classes) == 2:
            self._positive = model._class_order()[-1]
            self.classes = [self.classes[self._positive]]

    def __call__(self, batch: Batch) -> Floats:
        out = predictions(self.model, batch)
        if self.scale != "log-odds":
            return np.log(out) if self.scale == "log" else out
        rest = 1 - out if self._positive is None else out[:, ::-1]
        odds = np.log(np.maximum(out, LEAST_FOR_MARGIN) / np.maximum(rest, LEAST_FOR_MARGIN))
        return np.asarray(odds if self._positive is None else odds[:, [self._positive]])
