"""Logistic and linear regression."""

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.loss import LogLoss, Loss, SquaredLoss
from _streamcore.linear.descent import ImplicitLearner, LinearLearner, ScaleFreeLearner
from _streamcore.linear.features import Hasher
from _streamcore.linear.minibatch import MiniBatchLearner
from _streamcore.linear.selftuning import SelfTuningLearner
from _streamcore.linear.standardising import StandardisingLearner
from _streamcore.linear.weights import AveragedWeights, Weights
from streamcore import registry
from streamcore.errors import check_number
from streamcore.linear.crosses import Crosses, parse_crosses
from streamcore.models.base import Classifier, Model, Regressor
from streamcore.optim import AdaGrad, Auto, Optimizer

MAX_BITS = 30
MAX_BATCH_SIZE = 2**20
#: What `Auto` runs under the other losses, on standardised numbers and errors.
RELATIVE = AdaGrad(1.0, epsilon=1.0)
AUTO = Auto()


class HashedModel(Model):
    """A model with a table of 2**bits slots, into which features and their crosses are hashed."""

    number_style = "buckets"

    def _hasher(self, bits: int, cross: Crosses) -> Hasher:
        check_number("bits", bits, at_least=1, at_most=MAX_BITS, whole=True)
        crosses = parse_crosses(cross)
        self.params["cross"] = tuple(
            parts if any(":" in part for part in parts) else ":".join(parts) for parts in crosses
        )
        return Hasher(bits, crosses)

    def _optimizer(self, optimizer: Optimizer | str | None) -> Optimizer:
        if optimizer is None or isinstance(optimizer, str):
            optimizer = registry.find("optimizer", optimizer or "auto")()
        if not isinstance(optimizer, Optimizer):
            raise ValueError(f"optimizer must come from streamcore.optim, not {optimizer!r}")
        if "optimizer" in self.params:
            self.optimizer = self.params["optimizer"] = optimizer
        return optimizer


class LinearModel(HashedModel):
    """One weight per slot and an intercept, under one loss."""

    _kernel: LinearLearner | SelfTuningLearner | StandardisingLearner

    def __init__(
        self,
        loss: Loss,
        optimizer: Optimizer | str,
        bits: int,
        cross: Crosses,
        fit_intercept: bool,
        average: bool = False,
        batch_size: int = 1,
    ) -> None:
        check_number("batch_size", batch_size, at_least=1, at_most=MAX_BATCH_SIZE, whole=True)
        hasher, optimizer = self._hasher(bits, cross), self._optimizer(optimizer)
        if isinstance(optimizer, Auto) and (average or batch_size > 1):
            raise ValueError(
                f"{'average' if average else 'batch_size'} needs a gradient optimizer, "
                "such as ogd or adagrad, and not auto"
            )
        if isinstance(optimizer, Auto) and isinstance(loss, LogLoss | SquaredLoss):
            logistic = isinstance(loss, LogLoss)
            self._kernel = SelfTuningLearner(hasher, logistic, fit_intercept)
        elif isinstance(optimizer, Auto):
            # The filters know only those two losses.
            scale_free = ScaleFreeLearner(hasher, loss, RELATIVE.weights(2**bits, fit_intercept))
            self._kernel = StandardisingLearner(scale_free, centre=fit_intercept)
        else:
            weights = optimizer.weights(2**bits, fit_intercept)
            weights = AveragedWeights(weights) if average else weights
            self._kernel = self._descent(hasher, loss, weights, batch_size)
        super().__init__(self._kernel)

    def _descent(
        self, hasher: Hasher, loss: Loss, weights: Weights, batch_size: int
    ) -> LinearLearner:
        if batch_size == 1:
            return (ImplicitLearner if weights.implicit else LinearLearner)(hasher, loss, weights)
        if weights.implicit:
            raise ValueError("implicit steps take one row at a time, so batch_size must be 1")
        return MiniBatchLearner(hasher, loss, weights, batch_size)

    @property
    def weights(self) -> NDArray[np.float64]:
        """A copy of every slot's weight. Column i of an array has slot i."""
        with self._reading():
            return self._kernel.to_array()[:-1]

    @property
    def intercept(self) -> float:
        with self._reading():
            return float(self._kernel.to_array()[-1])


class LogisticRegression(LinearModel, Classifier):
    """The probability of a click: two classes under log loss.

    optimizer: one of `streamcore.optim`, or its name.
    bits: the table has 2**bits slots. Features that share a slot share a weight.
    cross: products of columns, such as ["site:device", "user_*:item_*"].
    fit_intercept: whether to learn an intercept.
    average: predict with the mean of all the weight vectors so far. Not with `Auto`.
    batch_size: take one step along the mean gradient of this many rows. Not with `Auto`.

    >>> model = LogisticRegression(cross=["site:device"])
    >>> for _ in range(20):
    ...     model.learn_one({"site": "news", "device": "phone"}, True)
    ...     model.learn_one({"site": "news", "device": "desk"}, False)
    >>> model.predict_proba_one({"site": "news", "device": "phone"})[True] > 0.8
    True
    """

    two_classes = True

    def __init__(
        self,
        optimizer: Optimizer | str = AUTO,
        bits: int = 20,
        cross: Crosses = (),
        fit_intercept: bool = True,
        average: bool = False,
        batch_size: int = 1,
    ) -> None:
        super().__init__(LogLoss(), optimizer, bits, cross, fit_intercept, average, batch_size)


class LinearRegression(LinearModel, Regressor):
    """A number under squared loss, (prediction − y)² / 2. Parameters as in `LogisticRegression`.

    >>> model = LinearRegression()
    >>> for area in [50, 120, 80, 65, 150, 95] * 50:
    ...     model.learn_one({"area": area}, 3000.0 * area)
    >>> round(model.predict_one({"area": 100}), -4)
    300000.0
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
        super().__init__(SquaredLoss(), optimizer, bits, cross, fit_intercept, average, batch_size)
