"""A block's metrics and slices, on their way from a worker into the client's history."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _streamcore.replay.slices import Slices, Tallies
from streamcore.evaluation.history import History

# The limits in replay/slices.pyx.
MOST_SEGMENTS, MOST_WINDOWS = 4096, 16384

#: The small arrays of the metrics, from which the baselines go on.
Baselines = dict[str, NDArray[Any]]


class Packed(NamedTuple):
    """An array that is mostly zeros."""

    shape: tuple[int, ...]
    places: NDArray[np.intp]
    values: NDArray[Any]

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Packed":
        places = np.flatnonzero(array != 0)
        return cls(array.shape, places, array.reshape(-1)[places])

    def array(self) -> NDArray[Any]:
        array = np.zeros(self.shape, self.values.dtype)
        array.reshape(-1)[self.places] = self.values
        return array


class BlockTotals(NamedTuple):
    scores: dict[str, Packed]
    latest: float
    #: By the name of the slices' child: its contents.
    tallies: dict[str, list[Packed]]
    segment_names: list[list[str | None]]
    window_length: float


def baselines(history: History) -> Baselines:
    arrays = history.scores.arrays
    return {name: arrays[name].copy() for name in arrays.keys() & {"totals", "class weights"}}


def _tallies(slices: Slices | None) -> dict[str, Tallies]:
    return {} if slices is None else slices.children  # type: ignore[return-value]


def start_block(history: History, seen: Baselines) -> None:
    """On a worker. The slices stay the same object, since that knows how keys are spelled."""
    for name, array in history.scores.arrays.items():
        array[:] = seen.get(name, 0)
    if (slices := history.recorder.slices) is not None:
        blank = History(**history.params).children["slices"]
        for name, tallies in _tallies(slices).items():
            tallies.arrays = blank.children[name].arrays
            tallies.bind()
        slices.arrays, slices.facts = blank.arrays, blank.facts
        slices.bind()


def block_totals(history: History) -> BlockTotals:
    slices = history.recorder.slices
    return BlockTotals(
        {name: Packed.of(array) for name, array in history.scores.arrays.items()},
        float(history.recorder.arrays["latest"][0]),
        {name: list(map(Packed.of, each.contents())) for name, each in _tallies(slices).items()},
        [] if slices is None else slices.facts["names"],
        0 if slices is None else slices.length,
    )


def add_block(history: History, block: BlockTotals, seen: Baselines) -> None:
    """On the client. `seen` is what the block started from."""
    theirs, ancestor = history.scores.clone(), history.scores.clone()
    for name, packed in block.scores.items():
        theirs.arrays[name].reshape(-1)[packed.places] = packed.values
    for name, array in seen.items():
        ancestor.arrays[name][:] = array
    history.scores.merge(theirs, ancestor)
    if theirs.count:
        history.recorder.arrays["latest"][0] = block.latest
        history.recorder.catch_up()
    if (slices := history.recorder.slices) is None:
        return
    for name, packed_contents in block.tallies.items():
        keys, sums, bins = (each.array() for each in packed_contents)
        tallies = _tallies(slices)[name]
        if name == "windows":
            keys = _window_keys(slices, keys, block.window_length)
        else:
            names = slices.facts["names"][int(name)]
            keys = _segment_keys(tallies, names, keys, block.segment_names[int(name)])
        tallies.add(keys, sums, bins)


def _segment_keys(
    tallies: Tallies, names: list[str | None], keys: NDArray[Any], spellings: list[str | None]
) -> NDArray[Any]:
    """Names the new segments. Those that find no room get key 0, which stands for all others."""
    known = set(tallies.contents()[0].tolist())
    for place, (key, spelling) in enumerate(zip(keys.tolist(), spellings, strict=True)):
        if key not in known and len(names) < MOST_SEGMENTS:
            names.append(spelling)
        elif key not in known:
            keys[place] = 0
    return keys


def _window_keys(slices: Slices, keys: NDArray[Any], length: float) -> NDArray[Any]:
    """Joins neighbouring windows until both sides' are equally long, and all have room."""

    def joined(keys: NDArray[Any], count: float) -> NDArray[Any]:
        return np.asarray(keys.view(np.float64) // count + 0.0).view(np.uint64)

    windows = _tallies(slices)["windows"]
    while len(keys):
        mine, sums, bins = windows.contents()
        if slices.length >= length:
            keys, length = joined(keys, slices.length / length), slices.length
            if len(np.union1d(mine, keys)) <= MOST_WINDOWS:
                break
        windows.clear()  # type: ignore[attr-defined]
        windows.add(joined(mine, 2), sums, bins)
        slices.arrays["clock"][2] *= 2
    return keys
