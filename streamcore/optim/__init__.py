"""Optimizers and learning-rate schedules."""

from streamcore.optim.optimizers import FTRL, OGD, AdaGrad, Auto, Optimizer
from streamcore.optim.schedules import Constant, InverseSqrt, InverseTime, Schedule, StronglyConvex

OPTIMIZERS = {"auto": Auto, "ogd": OGD, "adagrad": AdaGrad, "ftrl": FTRL}

__all__ = [
    "FTRL",
    "OGD",
    "AdaGrad",
    "Auto",
    "Constant",
    "InverseSqrt",
    "InverseTime",
    "Optimizer",
    "Schedule",
    "StronglyConvex",
]
