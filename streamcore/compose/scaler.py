"""The running standard scaler."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.dense.compose import RecordScaler, ScalerLearner
from streamcore.errors import check_number
from streamcore.models.batches import is_frame, is_records
from streamcore.models.coordinates import Features, Transformer, feature_key
from streamcore.models.pooling import Floats, Part, PooledModel, pooled_columns


class StandardScaler(PooledModel, Transformer):
    """Each number's distance from its running mean, in standard deviations; up to 1,024 numbers.

    A missing value, and any value of a feature that has not varied, becomes 0. In a pipeline and
    in `transform_one`, categories pass unchanged.

    clip: the largest score either way, or None. Early estimates of a deviation can be tiny.

    >>> scaler = StandardScaler()
    >>> scaler.learn_many([{"age": 20}, {"age": 40}])
    >>> scaler.transform_one({"age": 50, "city": "Oslo"})
    {'age': 2.0, 'city': 'Oslo'}

    Welford (1962), Note on a method for calculating corrected sums of squares and products.
    """

    _kernel: ScalerLearner

    def __init__(self, clip: float | None = 10.0) -> None:
        if clip is not None:
            check_number("clip", clip, above=0)
        super().__init__(ScalerLearner(clip or math.inf))

    def bind(self) -> None:
        super().bind()
        self._records = RecordScaler(lru_cache(4096)(partial(feature_key, self.schema)))

    def transform_one(self, x: Mapping[Any, Any]) -> dict[Any, Any]:
        """The entries of x, with its numbers scaled."""
        return self._records.scaled(self, x)

    def transform_many(self, X: Any) -> NDArray[np.float64]:
        """The scores, with a column for each column of X. One of categories is all 0."""
        scores = self._outputs_many(X)
        if is_records(X):
            return self._by_feature(scores, list(dict.fromkeys(name for x in X for name in x)))
        if is_frame(X):
            return self._by_feature(scores, list(getattr(X, "column_names", None) or X.columns))
        return self._by_feature(scores, range(np.shape(X)[-1]))

    def mean(self, features: Features = None) -> NDArray[np.float64]:
        with self._reading():
            return self._by_feature(self._kernel.arrays["columns"][0], features)

    def std(self, features: Features = None) -> NDArray[np.float64]:
        """The population standard deviations."""
        with self._reading():
            _, squares, missing = self._kernel.arrays["columns"]
            weights = self._kernel.arrays["total"] - missing
            return self._by_feature(np.sqrt(squares / np.where(weights > 0, weights, 1)), features)

    def _weight(self) -> float:
        return float(self._kernel.arrays["total"][0])

    def _pooled(self, parts: Sequence[Part]) -> dict[str, Floats]:
        columns, total = pooled_columns(
            parts,
            [part.by_feature(part.kernel.arrays["columns"]) for part in parts],
            [part.kernel.arrays["total"].reshape(()) for part in parts],
        )
        return {"columns": columns, "total": total.reshape(1)}
