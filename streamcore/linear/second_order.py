"""Linear models that keep a d × d matrix, and so need no learning rate and no scaling."""

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.loss import LogLoss, SquaredLoss
from _streamcore.dense.newton import NewtonLearner
from streamcore.errors import check_number
from streamcore.models.base import Classifier, Regressor
from streamcore.models.coordinates import CoordinateModel, Features


class SecondOrderModel(CoordinateModel):
    """Takes up to 2,048 features. A missing value counts as 0."""

    @property
    def weights(self) -> NDArray[np.float64]:
        """The weight of each column of an array, up to the last that has had a value."""
        return self.weights_of(None)

    def weights_of(self, features: Features) -> NDArray[np.float64]:
        """The weights of these names, positions or (name, category) pairs."""
        with self._reading():
            return self._by_feature(self._kernel.arrays["weights"], features)

    @property
    def intercept(self) -> float:
        return float(self._kernel.arrays["intercept"][0])


def _check_l2(l2: float) -> None:
    check_number("l2", l2, at_least=1e-12, at_most=1e50)


class RecursiveLeastSquares(SecondOrderModel, Regressor):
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
        super().__init__(NewtonLearner(SquaredLoss(), l2, fit_intercept, forgetting))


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
