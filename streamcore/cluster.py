"""Clustering."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.learner import MAX_CLASSES
from _streamcore.dense.kmeans import KMeansLearner
from streamcore.errors import check_number
from streamcore.models.coordinates import Features, Transformer

__all__ = ["MiniBatchKMeans"]


class MiniBatchKMeans(Transformer):
    """k-means on a stream, for up to 8,192 features. It transforms a row to its k distances.

    n_clusters: k, up to 1,024.
    batch_size: the centres move after this many rows, however the rows are handed over.
    sample_size: the centres are seeded from a random sample of this many rows, and again when
        the stream has changed. None means 1,024, or 16 per cluster if that is more.
    seed: of the seeding.

    >>> model = MiniBatchKMeans(n_clusters=2)
    >>> model.learn_many([[1.0], [3.0], [10.0], [12.0]])
    >>> sorted(model.centers().ravel().tolist())
    [2.0, 11.0]

    Sculley (2010), Web-scale k-means clustering.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        batch_size: int = 256,
        sample_size: int | None = None,
        seed: int = 0,
    ) -> None:
        check_number("n_clusters", n_clusters, at_least=1, at_most=MAX_CLASSES, whole=True)
        check_number("batch_size", batch_size, at_least=1, at_most=2**40, whole=True)
        check_number("seed", seed, at_least=0, below=2**64, whole=True)
        if sample_size is None:
            sample_size = max(1024, 16 * n_clusters)
        check_number("sample_size", sample_size, at_least=n_clusters, at_most=2**20, whole=True)
        super().__init__(KMeansLearner(n_clusters, batch_size, sample_size, seed))

    def predict_one(self, x: Mapping[Any, Any]) -> int:
        """The number of the nearest centre."""
        distances = self._outputs_one(x)
        return distances.index(min(distances))

    def predict_many(self, X: Any) -> NDArray[np.intp]:
        return np.asarray(self.transform_many(X).argmin(axis=1))

    def centers(self, features: Features = None) -> NDArray[np.float64]:
        """One row per cluster, with a column for each of `features` or of the array."""
        with self._reading():
            return self._by_feature(self._kernel.arrays["centres"], features)


MODELS = {"k-means": MiniBatchKMeans}
