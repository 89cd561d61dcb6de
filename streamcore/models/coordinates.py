"""Models that give each feature a coordinate of its own, and the transformers among them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.hashing import name_key
from _streamcore.dense.learner import CoordinateLearner
from streamcore.models.base import Model
from streamcore.schema.columns import Schema

#: Names or positions of numbers, and (name, category) pairs. None means an array's columns.
Features = Sequence[str | int | tuple[str, str]] | None

_LARGEST_POSITION = 2**24


def feature_key(schema: Schema | None, feature: str | int | tuple[str, str]) -> int:
    if isinstance(feature, tuple):
        return name_key(feature[1], feature_key(schema, feature[0]))
    if schema is not None:
        return schema.field(schema[feature].name)
    is_position = isinstance(feature, int | np.integer) and 0 <= feature < 2**32
    return int(feature) if is_position else name_key(str(feature))


class CoordinateModel(Model):
    """Each number and each category gets a coordinate when it first appears, up to a limit."""

    _kernel: CoordinateLearner

    def __init__(self, kernel: CoordinateLearner) -> None:
        self._kernel = kernel
        super().__init__(kernel)

    @property
    def n_features(self) -> int:
        """How many features have had a value other than 0."""
        return self._kernel.coordinates.size

    def _by_feature(self, values: NDArray[np.float64], features: Features) -> NDArray[np.float64]:
        """A copy with the last axis in the order of `features`. Those never seen get 0."""
        coordinates = self._kernel.coordinates
        if features is None:
            keys = coordinates.known_keys().astype(np.int64)
            if (last := keys.max(initial=-1)) >= _LARGEST_POSITION:
                raise ValueError("this model's features have names: list those that you want")
            features = range(last + 1)
        places = coordinates.places(feature_key(self.schema, each) for each in features)
        return np.where(places >= 0, values[..., places], 0.0)


class Transformer(CoordinateModel):
    """Learns without labels, and turns a row into numbers. It can be a step of a pipeline."""

    supervised = False

    def bind(self) -> None:
        super().bind()
        self._codes = {None: 0.0}  # Spares `learn_one` a Python call for the absent label.

    def transform_one(self, x: Mapping[Any, Any]) -> dict[Any, Any]:
        """The outputs for the dict `x`, by position."""
        return dict(enumerate(self._outputs_one(x)))

    def transform_many(self, X: Any) -> NDArray[np.float64]:
        """One row of outputs per row of X."""
        return self._outputs_many(X)

    def predict_one(self, x: Mapping[Any, Any]) -> Any:
        raise TypeError(f"{type(self).__name__} predicts nothing; use transform_one")

    def _as_step(self) -> "Transformer":
        """An untrained copy that suits a pipeline."""
        return self.clone()
