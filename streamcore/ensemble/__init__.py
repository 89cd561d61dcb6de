"""Models that hold models: ensembles, and wrappers that adapt any model to drift."""

from streamcore.ensemble.bagging import (
    BaggingClassifier,
    BaggingRegressor,
    LeveragingBaggingClassifier,
    LeveragingBaggingRegressor,
)
from streamcore.ensemble.forest import AdaptiveRandomForestClassifier
from streamcore.ensemble.pool import WeightedPoolClassifier, WeightedPoolRegressor
from streamcore.ensemble.retraining import (
    RetrainClassifier,
    RetrainRegressor,
    SlidingWindowClassifier,
    SlidingWindowRegressor,
)
from streamcore.models.base import Model

__all__ = [
    "AdaptiveRandomForestClassifier",
    "BaggingClassifier",
    "BaggingRegressor",
    "LeveragingBaggingClassifier",
    "LeveragingBaggingRegressor",
    "RetrainClassifier",
    "RetrainRegressor",
    "SlidingWindowClassifier",
    "SlidingWindowRegressor",
    "WeightedPoolClassifier",
    "WeightedPoolRegressor",
]

MODELS: dict[str, type[Model]] = {
    "adaptive-forest": AdaptiveRandomForestClassifier,
    "retrain": RetrainClassifier,
    "retrain-regressor": RetrainRegressor,
    "sliding-window": SlidingWindowClassifier,
    "sliding-window-regressor": SlidingWindowRegressor,
    "bagging": BaggingClassifier,
    "bagging-regressor": BaggingRegressor,
    "leveraging-bagging": LeveragingBaggingClassifier,
    "leveraging-bagging-regressor": LeveragingBaggingRegressor,
    "weighted-pool": WeightedPoolClassifier,
    "weighted-pool-regressor": WeightedPoolRegressor,
}
