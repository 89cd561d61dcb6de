"""Optimizers and learning-rate schedules."""

from streamcore.optim.schedules import Constant, InverseSqrt, InverseTime, Schedule, StronglyConvex

__all__ = ["Constant", "InverseSqrt", "InverseTime", "Schedule", "StronglyConvex"]
