"""How a linear model turns gradients into weights."""

from _streamcore.linear.weights import Rule, Weights
from streamcore.errors import check_number
from streamcore.optim.schedules import Constant, InverseSqrt, Schedule, as_schedule
from streamcore.storage.parameters import Configured

DEFAULT_OGD_RATE = InverseSqrt(0.5)


class Optimizer(Configured):
    """Settings only: the state belongs to the model, so one optimizer can serve many."""

    def weights(self, slots: int, intercept: bool) -> Weights:
        """A zero vector under this optimizer. The intercept is never penalised."""
        raise NotImplementedError


class Auto(Optimizer):
    """The default, which needs no learning rate and takes numbers of any scale.

    Three Bayesian filters with different priors learn side by side, and a fourth learns how far to
    trust each. It takes 64 bytes per slot, where AdaGrad takes 16. Under other losses than the
    logistic and the squared one, it is AdaGrad on standardised numbers and errors.
    """

    def __init__(self) -> None:
        pass


class OGD(Optimizer):
    """Online gradient descent: w ← (1 − ηλ)w − ηg (Zinkevich 2003).

    learning_rate: η, a number or a schedule over the rows learned.
    l2: λ. It shrinks every weight on every row, at no cost.

    >>> OGD(learning_rate=0.1)
    OGD(learning_rate=0.1)
    """

    def __init__(self, learning_rate: float | Schedule = DEFAULT_OGD_RATE, l2: float = 0.0) -> None:
        check_number("l2", l2, at_least=0)
        self._rate, self._l2 = as_schedule(learning_rate).terms(), l2

    def weights(self, slots: int, intercept: bool) -> Weights:
        return Weights(Rule.OGD, slots, self._rate, intercept, l2=self._l2)


class AdaGrad(Optimizer):
    """A rate per feature: w ← w − ηg / (√Σg² + ε) (Duchi, Hazan and Singer 2011).

    learning_rate: η, a number or a schedule over the rows learned.
    l2: λ. After its step, every row multiplies each weight by exp(−λη / (√Σg² + ε)), lazily.
    epsilon: ε.
    """

    def __init__(
        self, learning_rate: float | Schedule = 0.05, l2: float = 0.0, epsilon: float = 1e-10
    ) -> None:
        check_number("l2", l2, at_least=0)
        check_number("epsilon", epsilon, above=0)
        self._rate, self._l2, self._epsilon = as_schedule(learning_rate).terms(), l2, epsilon

    def weights(self, slots: int, intercept: bool) -> Weights:
        rule = Rule.DECAYING_ADAGRAD if self._l2 else Rule.ADAGRAD
        return Weights(rule, slots, self._rate, intercept, beta=self._epsilon, l2=self._l2)


class FTRL(Optimizer):
    """FTRL-Proximal, whose L1 penalty gives exact zeros (McMahan et al. 2013, Algorithm 1).

    alpha, beta: a feature's rate is α / (β + √Σg²).
    l1, l2: the penalties, on the sum of the losses and not their mean.
    """

    def __init__(
        self, alpha: float = 0.05, beta: float = 1.0, l1: float = 0.0, l2: float = 0.0
    ) -> None:
        check_number("alpha", alpha, above=0)
        for name, value in ("beta", beta), ("l1", l1), ("l2", l2):
            check_number(name, value, at_least=0)
        self._rate = Constant(alpha).terms()
        # With β = 0 an untouched cell would be 0/0.
        self._terms = beta or 1e-100, l1, l2

    def weights(self, slots: int, intercept: bool) -> Weights:
        return Weights(Rule.FTRL, slots, self._rate, intercept, *self._terms)


class RMSProp(Optimizer):
    """AdaGrad with a moving mean of g² in place of the sum (Tieleman and Hinton 2012).

    learning_rate: η, a number or a schedule over the rows learned.
    rho: the share of the mean that is kept on each row that has the feature.
    epsilon: added to the mean's root.

    >>> RMSProp(rho=0.9)
    RMSProp(rho=0.9)
    """

    def __init__(
        self, learning_rate: float | Schedule = 0.003, rho: float = 0.99, epsilon: float = 1e-8
    ) -> None:
        check_number("rho", rho, at_least=0, below=1)
        check_number("epsilon", epsilon, above=0)
        self._rate, self._memory = as_schedule(learning_rate).terms(), (0, rho)
        self._epsilon = epsilon

    def weights(self, slots: int, intercept: bool) -> Weights:
        return Weights(
            Rule.RMSPROP, slots, self._rate, intercept, self._epsilon, memory=self._memory
        )


class Adam(Optimizer):
    """Moving means of g and g², corrected for their start at 0 (Kingma and Ba 2015, Algorithm 1).

    A feature's means, step count and weight move only on the rows that have it.

    learning_rate: α, a number or a schedule over the rows learned.
    beta1, beta2: the shares of the two means that a step keeps.
    epsilon: added to the root of the second.

    >>> Adam(learning_rate=0.001)
    Adam(learning_rate=0.001)
    """

    def __init__(
        self,
        learning_rate: float | Schedule = 0.005,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
    ) -> None:
        check_number("beta1", beta1, at_least=0, below=1)
        check_number("beta2", beta2, at_least=0, below=1)
        check_number("epsilon", epsilon, above=0)
        self._rate, self._memory = as_schedule(learning_rate).terms(), (beta1, beta2)
        self._epsilon = epsilon

    def weights(self, slots: int, intercept: bool) -> Weights:
        return Weights(Rule.ADAM, slots, self._rate, intercept, self._epsilon, memory=self._memory)


class ImplicitSGD(OGD):
    """Proximal steps, w ← w − ηg(new w), which no rate makes diverge (Toulis and Airoldi 2017).

    learning_rate: η, a number or a schedule over the rows learned.
    l2: λ. A step divides every weight by 1 + ηλ, and the intercept's rate too.

    >>> ImplicitSGD(learning_rate=100)
    ImplicitSGD(learning_rate=100)
    """

    def weights(self, slots: int, intercept: bool) -> Weights:
        return Weights(Rule.OGD, slots, self._rate, intercept, l2=self._l2, implicit=True)
