"""Loops that feed an object one value at a time, the same for both sides of a ratio."""

from collections.abc import Callable, Sequence
from typing import Any

from bench.harness import best_seconds


def update_seconds(make: Callable[[], Any], values: Sequence[Any]) -> float:
    """The time of `update` on each value, for a new object."""

    def work() -> None:
        fed = make()
        for value in values:
            fed.update(value)

    return best_seconds(work)
