"""Snapshots, and everything that follows from them: copying, comparing, pickling and saving."""

import copy
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.state import Stateful, aligned_zeros
from streamcore.storage.parameters import Configured


class Snapshot(NamedTuple):
    """The state of an object and its children, by path, such as 'learner/weights/cells'."""

    arrays: dict[str, NDArray[Any]]
    facts: dict[str, Any]


def walk(owner: Stateful, prefix: str = "") -> Iterator[tuple[str, Stateful]]:
    """Every object below `owner` with its path, children first."""
    for name, child in owner.children.items():
        yield from walk(child, f"{prefix}{name}/")
    yield prefix, owner


def live_state(owner: Stateful, root: str = "") -> Snapshot:
    """The state itself, not a copy."""
    state = Snapshot({}, {})
    for prefix, part in walk(owner, root):
        state.arrays.update({prefix + name: array for name, array in part.arrays.items()})
        state.facts.update({prefix + name: fact for name, fact in part.facts.items()})
    return state


def adopt_state(owner: Stateful, state: Snapshot) -> None:
    """Give `owner` these very arrays. If a kernel refuses them, the old state is put back."""

    def below(prefix: str, by_path: dict[str, Any]) -> dict[str, Any]:
        names = (path.removeprefix(prefix) for path in by_path if path.startswith(prefix))
        return {name: by_path[prefix + name] for name in names if "/" not in name}

    def assign(new: Snapshot) -> None:
        for prefix, part in walk(owner):
            part.arrays, part.facts = below(prefix, new.arrays), below(prefix, new.facts)
            part.bind()

    old = live_state(owner)
    if differing := old.arrays.keys() ^ state.arrays.keys():
        raise ValueError(f"the state belongs to another kind of object: see {min(differing)!r}")
    try:
        assign(state)
    except BaseException:
        assign(old)
        raise


def _copied(state: Snapshot) -> Snapshot:
    arrays = {path: aligned_zeros(array.shape, array.dtype) for path, array in state.arrays.items()}
    for path, array in arrays.items():
        array[...] = state.arrays[path]
    return Snapshot(arrays, copy.deepcopy(state.facts))


def _same_bits(left: NDArray[Any], right: NDArray[Any]) -> bool:
    return left.shape == right.shape and np.array_equal(
        left.reshape(-1).view(np.uint8), right.reshape(-1).view(np.uint8)
    )


class Persistent(Configured, Stateful):
    """Parameters plus state: every model, detector, metric, statistic and convex player."""

    # Among a class's bases, this must stand before the compiled one.

    def _reading(self) -> AbstractContextManager[Any]:
        """Held while the state is read. Objects that work without the GIL override both guards."""
        return nullcontext()

    def _writing(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def _packed_up_to(self) -> float:
        """Arrays of fewer bytes are compressed in its file, which suits what is written once."""
        return 0

    def snapshot(self) -> Snapshot:
        """A copy of the state, for `restore`."""
        with self._reading():
            return _copied(live_state(self))

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot of this object, or of one with the same parameters."""
        with self._writing():
            adopt_state(self, _copied(snapshot))

    def copy(self) -> Self:
        """An independent object that has learned the same."""
        return copy.deepcopy(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `streamcore.load` reads. An existing file is replaced atomically."""
        from streamcore.storage import modelfile

        with self._reading():
            modelfile.write(path, self)

    @property
    def nbytes(self) -> int:
        """The size of the state's arrays."""
        return sum(array.nbytes for array in live_state(self).arrays.values())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Persistent):
            return NotImplemented
        mine, theirs = live_state(self), live_state(other)
        return (
            Configured.__eq__(self, other)
            and mine.facts == theirs.facts
            and all(_same_bits(array, theirs.arrays[path]) for path, array in mine.arrays.items())
        )

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...], Any]:
        construct, arguments = Configured.__reduce__(self)
        return construct, arguments, self.__getstate__()

    def __getstate__(self) -> Any:
        return self.snapshot()

    def __setstate__(self, state: Any) -> None:
        self.restore(state)
