"""Moving state between two objects of one kind, for checkpoints that are taken often."""

import copy
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.state import Stateful, aligned_zeros
from streamcore.storage.state import Snapshot, adopt_state, live_state

BYTES_PER_THREAD = 4 << 20
MOST_THREADS = 4  # More would only share the memory's bandwidth.


def _copy(source: NDArray[Any], target: NDArray[Any], threads: int) -> None:
    parts = min(threads, MOST_THREADS, source.nbytes // BYTES_PER_THREAD)
    if parts < 2:
        return np.copyto(target, source)
    with ThreadPoolExecutor(parts - 1) as pool:
        first, *rest = zip(
            np.array_split(target, parts), np.array_split(source, parts), strict=True
        )
        for pair in rest:
            pool.submit(np.copyto, *pair)
        np.copyto(*first)


def copy_state(source: Stateful, target: Stateful, threads: int = 1) -> None:
    """Into the target's own arrays where they fit, since fresh pages cost more than the copy."""
    state, arrays = live_state(source), live_state(target).arrays
    for path, array in state.arrays.items():
        if arrays[path].shape != array.shape:
            arrays[path] = aligned_zeros(array.shape, array.dtype)
        _copy(array, arrays[path], threads)
    adopt_state(target, Snapshot(arrays, copy.deepcopy(state.facts)))


def swap_states(one: Stateful, other: Stateful) -> None:
    states = live_state(one), live_state(other)
    adopt_state(one, states[1])
    adopt_state(other, states[0])
