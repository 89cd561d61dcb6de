"""Moving state between two objects of one kind, for checkpoints that are taken often."""

import copy

import numpy as np

from _streamcore.core.state import Stateful, aligned_zeros
from streamcore.storage.state import Snapshot, adopt_state, live_state


def copy_state(source: Stateful, target: Stateful) -> None:
    """Into the target's own arrays where they fit, since fresh pages cost more than the copy."""
    state, arrays = live_state(source), live_state(target).arrays
    for path, array in state.arrays.items():
        if arrays[path].shape != array.shape:
            arrays[path] = aligned_zeros(array.shape, array.dtype)
        np.copyto(arrays[path], array)
    adopt_state(target, Snapshot(arrays, copy.deepcopy(state.facts)))


def swap_states(one: Stateful, other: Stateful) -> None:
    states = live_state(one), live_state(other)
    adopt_state(one, states[1])
    adopt_state(other, states[0])
