"""Models that learn only from rows on the wrong side of a margin.

The classifiers' probabilities are the logistic function of the margin. They rank rows and give
the right label, but are not calibrated.
"""

from _streamcore.core.loss import HingeLoss, InsensitiveLoss, Loss, PerceptronLoss
from _streamcore.linear.descent import LinearLearner, MistakeLearner
from _streamcore.linear.features import Hasher
from _streamcore.linear.weights import Weights
from streamcore.errors import check_number
from streamcore.linear.crosses import Crosses
from streamcore.linear.models import AUTO, LinearModel
from streamcore.models.base import Classifier, Regressor
from streamcore.optim import OGD, ImplicitSGD, Optimizer

UNLIMITED_STEP = 1e30


class LinearSVM(LinearModel, Classifier):
    """Two classes under hinge loss. Parameters as in `LogisticRegression`.

    With `OGD(StronglyConvex(λ), l2=λ)` it is Pegasos (Shalev-Shwartz, Singer and Srebro 2007).

    >>> model = LinearSVM()
    >>> for word, spam in [("prize", True), ("agenda", False)] * 5:
    ...     model.learn_one({"word": word}, spam)
    >>> model.predict_one({"word": "prize"})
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
        super().__init__(HingeLoss(), optimizer, bits, cross, fit_intercept, average, batch_size)


class Perceptron(LinearModel, Classifier):
    """Adds each misclassified row to the weights (Rosenblatt 1958).

    On rows of length at most R that a margin γ separates, it makes at most (R/γ)² mistakes.

    normalize: add the row at length 1, which keeps that bound and stops one huge row from
        outweighing all others. False gives the textbook rule.
    Other parameters as in `LogisticRegression`.

    >>> model = Perceptron(normalize=False)
    >>> model.learn_one({0: 2.0, 1: -1.0}, True)
    >>> model.weights[:2].tolist(), model.intercept
    ([2.0, -1.0], 1.0)
    """

    two_classes = True
    normalize: bool

    def __init__(
        self,
        normalize: bool = True,
        bits: int = 20,
        cross: Crosses = (),
        fit_intercept: bool = True,
    ) -> None:
        super().__init__(PerceptronLoss(), OGD(1.0), bits, cross, fit_intercept)

    def _descent(
        self, hasher: Hasher, loss: Loss, weights: Weights, batch_size: int
    ) -> LinearLearner:
        return MistakeLearner(hasher, loss, weights, self.normalize)


def _passive_aggressive(C: float | None) -> ImplicitSGD:
    """PA-I is the implicit step at the constant rate C."""
    if C is not None:
        check_number("C", C, above=0)
    return ImplicitSGD(UNLIMITED_STEP if C is None else C)


class PassiveAggressiveClassifier(LinearModel, Classifier):
    """The smallest change that gives each row a margin of 1 (Crammer et al. 2006, PA-I).

    C: the largest step; lower values suit noisy labels. None sets no limit, which is plain PA.
    Other parameters as in `LogisticRegression`.

    >>> model = PassiveAggressiveClassifier(fit_intercept=False)
    >>> model.learn_one({0: 2.0}, True)
    >>> float(model.weights[0])
    0.5
    """

    two_classes = True

    def __init__(
        self,
        C: float | None = 1.0,
        bits: int = 20,
        cross: Crosses = (),
        fit_intercept: bool = True,
        average: bool = False,
    ) -> None:
        super().__init__(HingeLoss(), _passive_aggressive(C), bits, cross, fit_intercept, average)


class PassiveAggressiveRegressor(LinearModel, Regressor):
    """The smallest change that brings each error within ε (Crammer et al. 2006, PA-I).

    C: the largest step. None sets no limit, and so suits labels of any scale.
    epsilon: ε.
    Other parameters as in `LogisticRegression`.

    >>> model = PassiveAggressiveRegressor(epsilon=0.5)
    >>> model.learn_one({"rooms": 3}, 10.0)
    >>> round(model.predict_one({"rooms": 3}), 9)
    9.5
    """

    def __init__(
        self,
        C: float | None = None,
        epsilon: float = 0.1,
        bits: int = 20,
        cross: Crosses = (),
        fit_intercept: bool = True,
        average: bool = False,
    ) -> None:
        check_number("epsilon", epsilon, at_least=0)
        loss = InsensitiveLoss(epsilon)
        super().__init__(loss, _passive_aggressive(C), bits, cross, fit_intercept, average)
