"""Nonlinear models that are weighted sums of kernels around stored rows."""

from collections.abc import Callable

from _streamcore.core import loss as losses
from _streamcore.dense.support import KernelLearner
from streamcore.errors import check_choice, check_number
from streamcore.models.base import Classifier, Regressor
from streamcore.models.coordinates import CoordinateModel
from streamcore.optim.schedules import Schedule, as_schedule
from streamcore.storage.parameters import Configured

__all__ = ["RBF", "KernelClassifier", "KernelRegressor", "Linear", "Polynomial"]

_UNLIMITED = 2**40


class Kernel(Configured):
    def __init__(self, degree: int, gamma: float | None, coef0: float) -> None:
        if gamma is not None:
            check_number("gamma", gamma, above=0)
        self.terms: tuple[int, float, float] = degree, gamma or 0.0, coef0


class RBF(Kernel):
    """exp(−gamma·‖x − z‖²). Without a gamma: 1 over the total variance of the first 256 rows."""

    def __init__(self, gamma: float | None = None) -> None:
        super().__init__(0, gamma, 0)


class Polynomial(Kernel):
    """(gamma·x·z + coef0)^degree. Without a gamma: 1 over the mean ‖x‖² of the first 256 rows."""

    def __init__(self, degree: int = 2, gamma: float | None = None, coef0: float = 1.0) -> None:
        check_number("degree", degree, at_least=1, at_most=32, whole=True)
        check_number("coef0", coef0, at_least=0)
        super().__init__(degree, gamma, coef0)


class Linear(Kernel):
    """x·z. Without a budget, the model is then linear SGD with no intercept."""

    def __init__(self) -> None:
        super().__init__(1, 1, 0)


_KERNELS: dict[str, Callable[[], Kernel]] = {"rbf": RBF, "polynomial": Polynomial, "linear": Linear}


class KernelModel(CoordinateModel):
    _kernel: KernelLearner

    def __init__(
        self,
        loss: losses.Loss,
        kernel: Kernel | str,
        learning_rate: float | Schedule,
        l2: float,
        budget: int | None,
    ) -> None:
        if not isinstance(kernel, Kernel):
            check_choice("kernel", kernel, _KERNELS)
            kernel = _KERNELS[kernel]()
        self.kernel = self.params["kernel"] = kernel
        check_number("l2", l2, at_least=0)
        if budget is not None:
            check_number("budget", budget, at_least=1, at_most=_UNLIMITED, whole=True)
        rate = as_schedule(learning_rate).terms()
        super().__init__(KernelLearner(loss, rate, *kernel.terms, l2, budget or _UNLIMITED))

    @property
    def n_support_vectors(self) -> int:
        return self._kernel.size


class KernelClassifier(KernelModel, Classifier):
    """Two classes. Each row joins the model with the coefficient −learning_rate × its loss's slope.

    kernel: `RBF`, `Polynomial` or `Linear`, or its name in lower case.
    loss: "log", "hinge" or "perceptron". Only the first gives calibrated probabilities.
    learning_rate: a number, or a schedule from `streamcore.optim`.
    l2: each row shrinks the earlier coefficients by 1 − learning_rate·l2.
    budget: the most support vectors, or None to keep all. At the budget, rows are projected on
        their nearest vector; once that has lost more than the lightest is worth, one replaces it.

    >>> model = KernelClassifier()
    >>> corners = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> model.learn_many(corners * 20, [0, 1, 1, 0] * 20)
    >>> model.predict_many(corners).tolist()
    [False, True, True, False]

    Kivinen, Smola and Williamson (2004), Online learning with kernels.
    """

    two_classes = True

    def __init__(
        self,
        kernel: Kernel | str = "rbf",
        loss: str = "log",
        learning_rate: float | Schedule = 0.5,
        l2: float = 0.0,
        budget: int | None = 256,
    ) -> None:
        named = {
            "log": losses.LogLoss,
            "hinge": losses.HingeLoss,
            "perceptron": losses.PerceptronLoss,
        }
        check_choice("loss", loss, named)
        super().__init__(named[loss](), kernel, learning_rate, l2, budget)


class KernelRegressor(KernelModel, Regressor):
    """A number. Parameters as in `KernelClassifier`, except:

    loss: "squared", "huber", "quantile", "insensitive" or "poisson".
    loss_parameter: Huber's delta (1.345 if None), the quantile (0.5), or the insensitive ε (0.1).

    >>> model = KernelRegressor()
    >>> model.learn_many([[-1.0], [0.0], [1.0]] * 200, [1.0, 0.0, 1.0] * 200)
    >>> round(model.predict_one({0: 1.0}), 2)
    1.0
    """

    def __init__(
        self,
        kernel: Kernel | str = "rbf",
        loss: str = "squared",
        loss_parameter: float | None = None,
        learning_rate: float | Schedule = 0.2,
        l2: float = 0.0,
        budget: int | None = 256,
    ) -> None:
        super().__init__(_regression_loss(loss, loss_parameter), kernel, learning_rate, l2, budget)


def _regression_loss(name: str, parameter: float | None) -> losses.Loss:
    check_choice("loss", name, ["squared", "huber", "quantile", "insensitive", "poisson"])
    if name in ("squared", "poisson"):
        if parameter is not None:
            raise ValueError(f"the {name} loss takes no loss_parameter")
        return losses.SquaredLoss() if name == "squared" else losses.PoissonLoss()
    if parameter is not None:
        below = 1 if name == "quantile" else float("inf")
        check_number("loss_parameter", parameter, above=0, below=below)
    if name == "huber":
        return losses.HuberLoss(parameter)
    if name == "quantile":
        return losses.QuantileLoss(parameter or 0.5)
    return losses.InsensitiveLoss(parameter or 0.1)


MODELS = {"kernel": KernelClassifier, "kernel-regressor": KernelRegressor}
