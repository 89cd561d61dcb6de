"""Predict-only models. `streamcore.export` writes them, and `streamcore.load` opens them."""

from streamcore.exporting.models import ExportedClassifier, ExportedRegressor

__all__ = ["ExportedClassifier", "ExportedRegressor"]
