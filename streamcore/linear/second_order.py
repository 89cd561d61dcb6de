"""Linear models that keep a d × d matrix, and so need no learning rate and no scaling."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.loss import LogLoss, SquaredLoss
from _streamcore.dense.newton import NewtonLearner
from _streamcore.dense.ridge import RidgeLearner
from streamcore.errors import check_number
from streamcore.models.base import Classifier, Regressor
from streamcore.models.coordinates import CoordinateModel, Features
from streamcore.models.pooling import Floats, Part, PooledModel, pooled_means


class SecondOrderModel(CoordinateModel):
    """Takes up to 2,048 features. A missing value counts as 0."""

    @property
    def weights(self) -> NDArray[np.float64]:
        """The weight of each column of an array, up to the last that has had a value."""
        return self.weights_of(None)

    def weights_of(self, features: Features) -> NDArray[np.float64]:
        """The weights of these names, positions or (name, category) pairs."""
        with self._reading():
            return self._by_feature(self._solution()["weights"], features)

    @property
    def intercept(self) -> float:
        with self._reading():
            return float(self._solution()["intercept"][0])

    def _solution(self) -> dict[str, Floats]:
        kernel = self._kernel
        return (kernel.solved() if isinstance(kernel, RidgeLearner) else kernel).arrays


def _check_l2(l2: float) -> None:
    check_number("l2", l2, at_least=1e-12, at_most=1e50)


class RecursiveLeastSquares(SecondOrderModel, PooledModel, Regressor):
    """After every row, the ridge regression of all rows so far, for up to 2,048 features.

    l2: the penalty on the squared weights, as `alpha` in scikit-learn's `Ridge`.
    forgetting: each row multiplies the weight of earlier ones by this, so about
        1 / (1 − forgetting) rows count. A direction that gets no data never becomes less certain
        than `l2` made it at the start.
    fit_intercept: whether to learn an intercept. It carries no penalty.

    >>> model = RecursiveLeastSquares(l2=1e-9)
    >>> model.learn_many([[1.0], [2.0], [4.0]], [5.0, 7.0, 11.0])
    >>> model.weights.round(6).tolist(), round(model.intercept, 6)
    ([2.0], 3.0)

    Bierman (1977), Factorization Methods for Discrete Sequential Estimation.
    """

    def __init__(
        self, l2: float = 1.0, forgetting: float = 1.0, fit_intercept: bool = True
    ) -> None:
        _check_l2(l2)
        check_number("forgetting", forgetting, at_least=1e-6, at_most=1)
        if forgetting == 1:
            super().__init__(RidgeLearner(l2, fit_intercept))
        else:
            super().__init__(NewtonLearner(SquaredLoss(), l2, fit_intercept, forgetting))

    def merge(self, other: Self, ancestor: Self | None = None) -> None:
        """Become the ridge regression of both models' rows. Those of `ancestor` count once."""
        if not isinstance(self._kernel, RidgeLearner):
            raise ValueError(
                "cannot merge least squares with forgetting: a row's weight depends on how many "
                "came after it; use forgetting=1"
            )
        super().merge(other, ancestor)

    def _weight(self) -> float:
        return cast(RidgeLearner, self._kernel).weight

    def _pooled(self, parts: Sequence[Part]) -> dict[str, Floats]:
        d = parts[0].width + 1
        weights, means = np.zeros((len(parts), 1)), np.zeros((len(parts), d))
        products = np.zeros((d, d))
        for i, part in enumerate(parts):
            weight, own_means, own_products = part.kernel.moments()
            places = np.append(0, part.places + 1)  # The label comes first.
            n = len(places)
            weights[i], means[i, places] = part.sign * weight, own_means[:n]
            products[np.ix_(places, places)] += part.sign * own_products[:n, :n]
        mean = pooled_means(weights, means)
        for weight, gap in zip(weights, means - mean, strict=True):
            products += np.outer(weight * gap, gap)
        return RidgeLearner.arrays_from(weights.sum(), mean, products)


class OnlineNewtonStep(SecondOrderModel, Classifier):
    """Logistic regression with logarithmic regret, for up to 2,048 features.

    Each step is w ← w − A⁻¹g, with A = l2·I + curvature·Σ ggᵀ over the gradients g so far. Before
    it, w is projected in A's norm so that the row's margin is within ±`bound`.

    l2: the strength of the start at zero.
    curvature: lower values take longer steps. The worst-case guarantee needs at most
        min(1 / (8·bound), exp(−bound)) / 2; the default suits data that no adversary chose.
    bound: the largest margin.
    fit_intercept: whether to learn an intercept.

    >>> model = OnlineNewtonStep()
    >>> model.learn_many([[170.0], [150.0], [185.0], [155.0]] * 200, [1, 0, 1, 0] * 200)
    >>> model.predict_one({0: 190.0}), model.predict_one({0: 140.0})
    (True, False)

    Hazan, Agarwal and Kale (2007), Logarithmic regret algorithms for online convex optimization;
    the projection is that of Luo, Agarwal, Cesa-Bianchi and Langford (2016).
    """

    two_classes = True

    def __init__(
        self,
        l2: float = 1.0,
        curvature: float = 0.5,
        bound: float = 10.0,
        fit_intercept: bool = True,
    ) -> None:
        _check_l2(l2)
        check_number("curvature", curvature, above=0, at_most=1e6)
        check_number("bound", bound, above=0)
        super().__init__(NewtonLearner(LogLoss(), l2, fit_intercept, 1, curvature, bound))
