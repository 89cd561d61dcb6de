"""Work that the calling thread shares with a pool."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, wait


def side_by_side(pool: Executor, calls: Sequence[Callable[[], None]]) -> None:
    """Make the first call here and the rest in the pool. All have ended before any error rises."""
    futures = [pool.submit(call) for call in calls[1:]]
    try:
        calls[0]()
    finally:
        wait(futures)
    for future in futures:
        future.result()
