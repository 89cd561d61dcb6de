"""Linear models on hashed features."""

from streamcore.linear.margins import (
    LinearSVM,
    PassiveAggressiveClassifier,
    PassiveAggressiveRegressor,
    Perceptron,
)
from streamcore.linear.models import LinearRegression, LogisticRegression
from streamcore.linear.regressors import HuberRegression, PoissonRegression, QuantileRegression
from streamcore.linear.second_order import OnlineNewtonStep, RecursiveLeastSquares
from streamcore.linear.softmax import SoftmaxRegression

MODELS = {
    "logistic": LogisticRegression,
    "linear": LinearRegression,
    "softmax": SoftmaxRegression,
    "svm": LinearSVM,
    "huber": HuberRegression,
    "quantile": QuantileRegression,
    "poisson": PoissonRegression,
    "perceptron": Perceptron,
    "passive-aggressive": PassiveAggressiveClassifier,
    "passive-aggressive-regressor": PassiveAggressiveRegressor,
    "rls": RecursiveLeastSquares,
    "newton": OnlineNewtonStep,
}

__all__ = [
    "HuberRegression",
    "LinearRegression",
    "LinearSVM",
    "LogisticRegression",
    "OnlineNewtonStep",
    "PassiveAggressiveClassifier",
    "PassiveAggressiveRegressor",
    "Perceptron",
    "PoissonRegression",
    "QuantileRegression",
    "RecursiveLeastSquares",
    "SoftmaxRegression",
]
