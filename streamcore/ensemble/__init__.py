"""Models that hold models: ensembles, and wrappers that adapt any model to drift."""

from streamcore.ensemble.forest import AdaptiveRandomForestClassifier
from streamcore.models.base import Model

__all__: list[str] = ["AdaptiveRandomForestClassifier"]

MODELS: dict[str, type[Model]] = {"adaptive-forest": AdaptiveRandomForestClassifier}
