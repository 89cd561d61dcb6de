"""Optimizers and learning-rate schedules."""

from streamcore.optim.optimizers import (
    FTRL,
    OGD,
    AdaGrad,
    Adam,
    Auto,
    ImplicitSGD,
    Optimizer,
    RMSProp,
)
from streamcore.optim.schedules import Constant, InverseSqrt, InverseTime, Schedule, StronglyConvex

OPTIMIZERS = {
    "auto": Auto,
    "ogd": OGD,
    "adagrad": AdaGrad,
    "ftrl": FTRL,
    "rmsprop": RMSProp,
    "adam": Adam,
    "implicit": ImplicitSGD,
}

__all__ = [
    "FTRL",
    "OGD",
    "AdaGrad",
    "Adam",
    "Auto",
    "Constant",
    "ImplicitSGD",
    "InverseSqrt",
    "InverseTime",
    "Optimizer",
    "RMSProp",
    "Schedule",
    "StronglyConvex",
]
