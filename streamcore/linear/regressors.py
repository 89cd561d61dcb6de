"""Regression under other losses than the squared one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.loss import HuberLoss, PoissonLoss, QuantileLoss
from streamcore.errors import InputError, check_number
from streamcore.linear.crosses import Crosses
from streamcore.linear.models import AUTO, LinearModel
from streamcore.models.base import Regressor
from streamcore.optim import Optimizer


class HuberRegression(LinearModel, Regressor):
    """Squared loss for small errors and absolute loss for large ones (Huber 1964).

    delta: the error at which the loss turns linear. None means 1.7 times the recent mean absolute
        error under `Auto`, and 1.345 under any other optimizer.
    Other parameters as in `LogisticRegression`.

    >>> model = HuberRegression()
    >>> for row, hours in enumerate([1, 4, 2, 5, 3] * 200):
    ...     model.learn_one({"hours": hours}, 1e6 if row % 97 == 96 else 20.0 * hours)
    >>> round(model.predict_one({"hours": 3}))
    60
    """

    def __init__(
        self,
        delta: float | None = None,
        optimizer: Optimizer | str = AUTO,
        bits: int = 20,
        cross: Crosses = (),
        fit_intercept: bool = True,
        average: bool = False,
        batch_size: int = 1,
    ) -> None:
        if delta is not None:
            check_number("delta", delta, above=0)
        loss = HuberLoss(delta)
        super().__init__(loss, optimizer, bits, cross, fit_intercept, average, batch_size)


class QuantileRegression(LinearModel, Regressor):
    """A quantile of the label, under the pinball loss (Koenker and Bassett 1978).

    quantile: the share of labels that should fall below the prediction.
    Other parameters as in `LogisticRegression`.

    >>> model = QuantileRegression(quantile=0.9)
    >>> for row in range(5000):
    ...     model.learn_one({"route": "north"}, row * 37 % 100)
    >>> round(model.predict_one({"route": "north"}), -1)
    90.0
    """

    def __init__(
        self,
        quantile: float = 0.5,
        optimizer: Optimizer | str = AUTO,
        bits: int = 20,
        cross: Crosses = (),
        fit_intercept: bool = True,
        average: bool = False,
        batch_size: int = 1,
    ) -> None:
        check_number("quantile", quantile, above=0, below=1)
        loss = QuantileLoss(quantile)
        super().__init__(loss, optimizer, bits, cross, fit_intercept, average, batch_size)


class PoissonRegression(LinearModel, Regressor):
    """An expected count, exp(margin), under Poisson loss (Nelder and Wedderburn 1972).

    Labels must not be negative. Parameters as in `LogisticRegression`.

    >>> model = PoissonRegression()
    >>> for day, visits in [("mon", 90), ("sun", 4), ("mon", 110), ("sun", 6)] * 200:
    ...     model.learn_one({"day": day}, visits)
    >>> round(model.predict_one({"day": "sun"}))
    5
    """

    def __init__(
        self,
        optimizer: Optimizer | str = AUTO,
        bits: int = 20,
        cross: Crosses = (),
        fit_intercept: bool = True,
        average: bool = False,
        batch_size: int = 1,
    ) -> None:
        super().__init__(PoissonLoss(), optimizer, bits, cross, fit_intercept, average, batch_size)

    def _label_codes(self, labels: NDArray[Any], weights: NDArray[np.float64]) -> NDArray[Any]:
        """The kernel refuses negative labels too, but only after the rows before them."""
        codes = super()._label_codes(labels, weights)
        for row in np.flatnonzero((codes < 0) & (weights > 0))[:1]:
            raise InputError(
                f"y, row {row}: the label {codes[row]:g} is below 0, so it is no count"
            )
        return codes
