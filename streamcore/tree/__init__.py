"""Decision trees that learn from a stream."""

from streamcore.tree.models import (
    CVFDTClassifier,
    HoeffdingAdaptiveTreeClassifier,
    HoeffdingTreeClassifier,
    HoeffdingTreeRegressor,
)

MODELS = {
    "hoeffding-tree": HoeffdingTreeClassifier,
    "adaptive-tree": HoeffdingAdaptiveTreeClassifier,
    "cvfdt": CVFDTClassifier,
    "regression-tree": HoeffdingTreeRegressor,
}

__all__ = [
    "CVFDTClassifier",
    "HoeffdingAdaptiveTreeClassifier",
    "HoeffdingTreeClassifier",
    "HoeffdingTreeRegressor",
]
