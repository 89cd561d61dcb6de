"""The registry of benchmark cases, and how a case is timed beside its peer."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Workspace:
    """Where inputs are generated and kept between runs, and how large they are."""

    folder: Path
    shared: Path
    scale: float
    seed: int

    def rows(self, full_size: int) -> int:
        return max(100, int(full_size * self.scale))


@dataclass(frozen=True)
class Result:
    """One line of the table. `ratio` is the peer's cost over ours: above 1, we are ahead."""

    work: str
    peer: str
    ours: float
    theirs: float
    target: float
    unit: str = "s"
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


Case = Callable[[Workspace], Iterator[Result]]
CASES: dict[str, Case] = {}


def case(function: Case) -> Case:
    """Register a generator of results under 'module.function'."""
    CASES[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = function
    return function


def affordable_rows(work: Callable[[int], object], most: int, seconds: float = 0.1) -> int:
    """How many rows `work(rows)` does in about that time, for peers that are very slow."""
    work(rows := min(most, 20))  # The first call may import.
    while rows < most and (spent := best_seconds(lambda: work(rows), 1)) < seconds / 2:  # noqa: B023
        rows = min(most, int(rows * min(seconds / spent, 8)))
    return rows


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of `repeats` calls. Both sides of a ratio get the same number."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
