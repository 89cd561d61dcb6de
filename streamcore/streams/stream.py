"""What the generators share: seeding, drift, label noise, and the forms in which rows come."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcore.errors import check_number
from streamcore.storage.parameters import Configured
from streamcore.streams.changes import MAX_ROWS, Abrupt, Drift

# Each block has its own seed and is always drawn whole, so no row depends on how it is asked for.
BLOCK_ROWS = 4096
MAX_CELLS_AT_ONCE = 2**29

Columns = dict[str, NDArray[Any]]


class _Block(NamedTuple):
    features: Columns
    labels: NDArray[np.int64]
    concepts: NDArray[np.int64]


class Stream(Configured):
    """A repeatable stream of rows with labels 0 and 1. Iterating gives (dict, label) pairs.

    A generator implements `_draw` and `_classify`. Drift and noise change only the labels.
    """

    def __init__(
        self, n_rows: int, drift: Drift | None, concepts: Sequence[int], noise: float, seed: int
    ) -> None:
        check_number("n_rows", n_rows, at_least=1, at_most=MAX_ROWS, whole=True)
        check_number("noise", noise, at_least=0, at_most=1)
        check_number("seed", seed, at_least=0, whole=True)
        if not isinstance(drift, Drift | None):
            raise TypeError(f"drift must be Abrupt, Gradual, Recurring or None, not {drift!r}")
        if np.ndim(concepts) != 1 or len(concepts) < (1 if drift is None else 2):
            raise ValueError(f"concepts must list one concept, or two to drift, not {concepts!r}")
        for concept in concepts:
            check_number("a concept", concept, at_least=0, below=self._n_concepts, whole=True)
        self._n_rows, self._noise, self._seed = int(n_rows), noise, seed
        self._drift, self._concepts = drift or Abrupt([]), np.array(concepts, np.int64)

    _n_concepts: int

    def _draw(self, random: np.random.Generator, rows: int) -> Columns:
        raise NotImplementedError

    def _classify(self, features: Columns, concept: int) -> NDArray[np.bool_]:
        raise NotImplementedError

    def _present(self, features: Columns, random: np.random.Generator) -> Columns:
        """The features as the learner sees them, once they have been classified."""
        return features

    def _blocks(self) -> Iterator[_Block]:
        for start in range(0, self._n_rows, BLOCK_ROWS):
            random = np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(0, start)))
            features = self._draw(random, BLOCK_ROWS)
            luck, flips = random.random((2, BLOCK_ROWS))
            changes = self._drift.changes_before(np.arange(start, start + BLOCK_ROWS), luck)
            concepts = self._concepts[changes % len(self._concepts)]
            labels = flips < self._noise
            for concept in np.flatnonzero(np.bincount(concepts)).tolist():
                labels ^= (concepts == concept) & self._classify(features, concept)
            kept = slice(self._n_rows - start)
            shown = {name: column[kept] for name, column in self._present(features, random).items()}
            yield _Block(shown, labels[kept].astype(np.int64), concepts[kept])

    def _check_fits(self, columns: int) -> None:
        if self._n_rows * columns > MAX_CELLS_AT_ONCE:
            raise ValueError(
                f"{self._n_rows:,} rows hold over {MAX_CELLS_AT_ONCE:,} values, too many to "
                "return at once; use batches()"
            )

    def __len__(self) -> int:
        return self._n_rows

    def __iter__(self) -> Iterator[tuple[dict[str, Any], int]]:
        for features, labels in self.batches():
            rows = zip(*(column.tolist() for column in features.values()), strict=True)
            for row, label in zip(rows, labels.tolist(), strict=True):
                yield dict(zip(features, row, strict=True)), label

    def batches(self) -> Iterator[tuple[Columns, NDArray[np.int64]]]:
        """The columns and labels of 4,096 rows at a time, in constant memory."""
        return ((block.features, block.labels) for block in self._blocks())

    def columns(self) -> tuple[Columns, NDArray[np.int64]]:
        """Every feature's whole column by name, ready for a data frame, and the labels."""
        names = list(next(self.batches())[0])
        self._check_fits(len(names))
        parts, labels = zip(*self.batches(), strict=True)
        whole = {name: np.concatenate([part[name] for part in parts]) for name in names}
        return whole, np.concatenate(labels)

    def arrays(self) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """A matrix with one row per row, and the labels. With categories it holds objects."""
        features, labels = self.columns()
        numeric = all(column.dtype.kind == "f" for column in features.values())
        dtype = np.dtype(np.float64 if numeric else object)
        return np.stack(list(features.values()), axis=1, dtype=dtype), labels

    def row_concepts(self) -> NDArray[np.int64]:
        """The concept that labelled each row: the truth to judge a detector by."""
        self._check_fits(1)
        return np.concatenate([block.concepts for block in self._blocks()])
