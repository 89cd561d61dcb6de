"""Streams of uniform numbers whose classes lie on the two sides of a plane."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamcore.errors import check_number
from streamcore.streams.changes import Drift
from streamcore.streams.stream import Columns, Stream

SEA_THRESHOLDS = (8.0, 9.0, 7.0, 9.5)


def _numbered(columns: NDArray[np.float64]) -> Columns:
    return {f"x{position}": column for position, column in enumerate(columns)}


class SEA(Stream):
    """Three numbers in [0, 10). The label is 1 when x0 + x1 is at most the concept's threshold.

    n_rows: the length of the stream.
    drift: when to move on to the next of `concepts`; after the last comes the first.
    concepts: from 0 to 3, for the thresholds 8, 9, 7 and 9.5.
    noise: the share of labels that are flipped.
    seed: equal seeds give equal rows.

    >>> X, y = SEA(1000).arrays()
    >>> X.shape, bool((y == (X[:, 0] + X[:, 1] <= 8)).all())
    ((1000, 3), True)

    Street and Kim (2001), A streaming ensemble algorithm (SEA) for large-scale classification.
    """

    _n_concepts = len(SEA_THRESHOLDS)

    def __init__(
        self,
        n_rows: int = 100_000,
        drift: Drift | None = None,
        concepts: Sequence[int] = (0, 1, 2, 3),
        noise: float = 0.0,
        seed: int = 0,
    ) -> None:
        super().__init__(n_rows, drift, concepts, noise, seed)

    def _draw(self, random: np.random.Generator, rows: int) -> Columns:
        return _numbered(10 * random.random((3, rows)))

    def _classify(self, features: Columns, concept: int) -> NDArray[np.bool_]:
        return np.asarray(features["x0"] + features["x1"] <= SEA_THRESHOLDS[concept])


class Hyperplane(Stream):
    """Numbers in [0, 1), split by a random plane through the centre of the cube.

    n_rows, drift, noise, seed: as in `SEA`.
    concepts: from 0 to 999. Each names a plane, which also depends on `seed`.
    n_features: up to 4,096.

    >>> stream = Hyperplane(1000, n_features=4)
    >>> X, y = stream.arrays()
    >>> bool((y == ((X - 0.5) @ stream.weights(0) >= 0)).all())
    True

    Hulten, Spencer and Domingos (2001), Mining time-changing data streams.
    """

    _n_concepts = 1000

    def __init__(
        self,
        n_rows: int = 100_000,
        drift: Drift | None = None,
        concepts: Sequence[int] = (0, 1, 2, 3),
        noise: float = 0.0,
        seed: int = 0,
        n_features: int = 10,
    ) -> None:
        super().__init__(n_rows, drift, concepts, noise, seed)
        check_number("n_features", n_features, at_least=1, at_most=4096, whole=True)
        self._n_features = n_features

    def weights(self, concept: int) -> NDArray[np.float64]:
        """The normal of a concept's plane, each entry uniform on [-1, 1)."""
        random = np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(1, concept)))
        return random.uniform(-1, 1, self._n_features)

    def _draw(self, random: np.random.Generator, rows: int) -> Columns:
        return _numbered(random.random((self._n_features, rows)))

    def _classify(self, features: Columns, concept: int) -> NDArray[np.bool_]:
        # Column by column, because a matrix product's rounding depends on the BLAS.
        terms = zip(self.weights(concept), features.values(), strict=True)
        return np.asarray(sum(weight * (column - 0.5) for weight, column in terms) >= 0)
