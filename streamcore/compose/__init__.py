"""Models made of other models."""

from streamcore.compose.hybrid import HybridClassifier, HybridRegressor, hybrid
from streamcore.compose.pipelines import PipelineClassifier, PipelineRegressor, pipeline
from streamcore.compose.scaler import StandardScaler

MODELS = {"scaler": StandardScaler}

__all__ = [
    "HybridClassifier",
    "HybridRegressor",
    "PipelineClassifier",
    "PipelineRegressor",
    "StandardScaler",
    "hybrid",
    "pipeline",
]
