"""Learning rates as functions of the step t, counted from 1."""

from streamcore.errors import check_number
from streamcore.storage.parameters import Configured


class Schedule(Configured):
    """The rate max(scale / t**power, floor)."""

    def __init__(self, scale: float, power: float, floor: float) -> None:
        check_number("the learning rate", scale, above=0)
        check_number("floor", floor, at_least=0)
        self._terms = {"scale": scale, "power": power, "floor": floor}

    def terms(self) -> dict[str, float]:
        """The fields of the kernels' `Rate`."""
        return self._terms

    def __call__(self, t: float) -> float:
        return float(max(self._terms["scale"] / t ** self._terms["power"], self._terms["floor"]))


class Constant(Schedule):
    """The same rate at every step. A plain number means this."""

    def __init__(self, rate: float) -> None:
        super().__init__(rate, 0, 0)


class InverseSqrt(Schedule):
    """scale / √t, the rate for convex losses (Zinkevich 2003). A `floor` keeps tracking drift.

    >>> InverseSqrt(0.5, floor=0.1)(4), InverseSqrt(0.5, floor=0.1)(100)
    (0.25, 0.1)
    """

    def __init__(self, scale: float = 1.0, floor: float = 0.0) -> None:
        super().__init__(scale, 0.5, floor)


class InverseTime(Schedule):
    """scale / t (Robbins and Monro 1951)."""

    def __init__(self, scale: float = 1.0, floor: float = 0.0) -> None:
        super().__init__(scale, 1, floor)


class StronglyConvex(Schedule):
    """1 / (λt), the rate for λ-strongly convex losses (Hazan, Agarwal and Kale 2007)."""

    def __init__(self, strength: float, floor: float = 0.0) -> None:
        check_number("strength", strength, above=0)
        super().__init__(1 / strength, 1, floor)


def as_schedule(learning_rate: float | Schedule) -> Schedule:
    return learning_rate if isinstance(learning_rate, Schedule) else Constant(learning_rate)
