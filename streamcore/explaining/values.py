"""The values, and the crossed values, that move a model's margin most."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import Batch
from _streamcore.linear.features import pattern_matches
from _streamcore.serving.sampling import drop_entries
from streamcore.explaining.losses import Floats, Margins
from streamcore.explaining.sample import Sample
from streamcore.exporting.models import trainer_params
from streamcore.linear.crosses import parse_crosses
from streamcore.models.base import Model

Indices = NDArray[np.int64]

#: Of the values in at least so many sampled rows, the most common are measured.
FEWEST_ROWS, MOST_CANDIDATES = 3, 20_000
#: On how many of its rows an effect is measured.
ROWS_PER_VALUE, ROWS_PER_NUMBER = 16, 256
MOST_COMBINATIONS = 4_000_000
#: The most features that are scored for single values, and again for all crosses.
MOST_WORK = 100_000_000
BATCH_ROWS = 2048


class Value(NamedTuple):
    """`parts` are (field, key) pairs: one, or those of a cross."""

    parts: list[tuple[int, int]]
    effect: float
    #: The share of rows that have it.
    share: float
    #: The effect is that of a rise by one standard deviation.
    is_number: bool
    output: int

    @property
    def strength(self) -> float:
        return float(abs(self.effect) * self.share**0.5)


def strongest_values(margins: Margins, sample: Sample, top: int) -> list[Value]:
    entries, crosses = _Entries(margins, sample), _crosses(margins.model)
    found = entries.measure(entries.filled[:, None], len(sample.batch), top, MOST_WORK)
    for cross in crosses:
        picks, rows = entries.crossed(cross, MOST_COMBINATIONS // len(crosses))
        found += entries.measure(picks, rows, top, MOST_WORK // len(crosses))
    distinct = {frozenset(value.parts): value for value in found if value.effect}
    return sorted(distinct.values(), key=lambda value: -value.strength)[:top]


def _crosses(model: Model) -> list[list[str]]:
    params = trainer_params(model)[1]
    if isinstance(wrapped := params.get("model"), Model):
        return _crosses(wrapped)
    return parse_crosses(params.get("cross", ()))


class _Entries:
    """The sample's entries. A `picks` array has a row of entry numbers for each occurrence."""

    def __init__(self, margins: Margins, sample: Sample) -> None:
        self._margins, self._sample = margins, sample
        self._starts, self._keys, self._fields, self._values = sample.batch.entries()
        self._rows = np.repeat(np.arange(len(sample.batch)), np.diff(self._starts))
        self.filled = np.flatnonzero(np.abs(self._values) > 0)

    def crossed(self, cross: list[str], most: int) -> tuple[Indices, int]:
        """The cross's occurrences in a share of the rows, and how many rows that is."""
        size, names = len(self._sample.batch), self._sample.names
        fields, sides = np.unique(self._fields).tolist(), []
        for pattern in cross:
            matching = [f for f in fields if pattern_matches(pattern, names.get(f, str(f)))]
            sides.append(self.filled[np.isin(self._fields[self.filled], matching)])
        counts = [np.bincount(self._rows[side], minlength=size) for side in sides]
        step = int(np.prod(counts, axis=0, dtype=float).sum() // most) + 1
        picks = sides[0][self._rows[sides[0]] % step == 0, None]
        for side, count in zip(sides[1:], counts[1:], strict=True):
            rows = self._rows[picks[:, 0]]
            partners = side[_ranges((np.cumsum(count) - count)[rows], count[rows])]
            picks = np.column_stack([np.repeat(picks, count[rows], axis=0), partners])
        picks = picks[(np.diff(np.sort(picks, axis=1), axis=1) > 0).all(axis=1)]
        return picks, -(-size // step)

    def measure(self, picks: Indices, rows: int, top: int, work: int) -> list[Value]:
        """The strongest among the values that occur at `picks`, which cover `rows` rows."""
        picks, firsts, counts = self._grouped(picks)
        width = len(self._keys) / len(self._sample.batch) + 1
        most = min(int(work / width / ROWS_PER_VALUE) >> picks.shape[1], MOST_CANDIDATES)
        common = np.argsort(-counts, kind="stable")[: max(most, 1)]
        common = common[counts[common] >= FEWEST_ROWS]
        if not len(common):
            return []
        amounts = self._values[picks].prod(axis=1)
        varies = np.minimum.reduceat(amounts, firsts) < np.maximum.reduceat(amounts, firsts)
        mean, square = (np.add.reduceat(amounts**power, firsts)[common] / rows for power in (1, 2))
        firsts, counts, varies = firsts[common], counts[common], varies[common]

        quotas = np.where(
            varies & (np.cumsum(varies) * ROWS_PER_NUMBER * width < work),
            ROWS_PER_NUMBER,
            ROWS_PER_VALUE,
        )
        quotas = np.minimum(counts, quotas)
        groups = np.repeat(np.arange(len(quotas)), quotas)
        tried = firsts[groups] + _ranges(0 * quotas, quotas) * counts[groups] // quotas[groups]
        # A value's effect is the mean of its changes. A number's is their slope, times its spread.
        x = amounts[tried]
        spread = np.sqrt(np.maximum(square - mean**2, 0))
        # Rows that lack a number have it at 0, and then the line goes through the origin.
        x -= np.where(counts > rows / 2, np.bincount(groups, x) / quotas, 0)[groups]
        slopes = x * (spread / np.maximum(np.bincount(groups, x * x), 1e-300))[groups]
        shares = np.where(varies[groups], slopes, 1 / quotas[groups])
        effects = np.zeros((len(quotas), max(len(self._margins.classes), 1)))
        for part, changes in self._changes(picks[tried]):
            np.add.at(effects, groups[part], changes * shares[part, None])
        if picks.shape[1] == 1:
            self._centre(effects, picks[firsts, 0], counts / rows, varies)

        outputs = effects.argmax(axis=1)
        values = (
            Value(
                [(int(self._fields[entry]), int(self._keys[entry])) for entry in picks[firsts[i]]],
                float(effects[i, outputs[i]]),
                float(counts[i] / rows),
                bool(varies[i]),
                int(outputs[i]),
            )
            for i in range(len(quotas))
        )
        return sorted(values, key=lambda value: -value.strength)[:top]

    def _grouped(self, picks: Indices) -> tuple[Indices, Indices, Indices]:
        """The occurrences ordered by value, one a row; each value's first, and its count."""
        identities = np.zeros(len(picks), np.uint64)
        for keys in np.sort(self._keys[picks], axis=1).T:
            identities = identities * np.uint64(0x9E3779B97F4A7C15) + keys
        order = np.argsort(identities, kind="stable")
        picks, identities = picks[order], identities[order]
        new, rows = np.ones(len(picks), bool), self._rows[picks[:, 0]]
        new[1:] = identities[1:] != identities[:-1]
        once = new | (np.diff(rows, prepend=-1) != 0)
        firsts = np.flatnonzero(new[once])
        return picks[once], firsts, np.diff(firsts, append=once.sum())

    def _changes(self, picks: Indices) -> Iterator[tuple[slice, Floats]]:
        """What each occurrence adds to its row's margin; for a cross, beyond what its parts do."""
        order, work = picks.shape[1], Batch()
        for start in range(0, len(picks), BATCH_ROWS):
            part = slice(start, start + BATCH_ROWS)
            rows = self._rows[picks[part, 0]]
            places = picks[part] - self._starts[rows, None]
            changes: Any = 0
            for count in range(order + 1):
                for dropped in combinations(range(order), count):
                    drop_entries(self._sample.batch, rows, places[:, list(dropped)], work)
                    changes = changes + (-1) ** count * self._margins(work)
            yield part, changes

    def _centre(
        self, effects: Floats, entries: Indices, shares: Floats, varies: NDArray[np.bool_]
    ) -> None:
        """Where a row has one of a column's values, only the differences between them count."""
        tokens = self.filled[self._keys[self.filled] != self._fields[self.filled]]
        cells = np.sort(self._rows[tokens] << 32 | self._fields[tokens])
        many = np.unique(cells[1:][cells[1:] == cells[:-1]] & 0xFFFFFFFF)
        fields = self._fields[entries]
        single = ~varies & (self._keys[entries] != fields) & ~np.isin(fields, many)
        distinct, columns = np.unique(fields[single], return_inverse=True)
        means = np.zeros((len(distinct), effects.shape[1]))
        np.add.at(means, columns, effects[single] * shares[single, None])
        effects[single] -= means[columns]


def _ranges(starts: Indices, lengths: Indices) -> Indices:
    """The ranges of these starts and lengths, one after the other."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
