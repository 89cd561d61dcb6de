"""Models that learn every pair of features, without being told which pairs matter."""

from streamcore.factorization.machines import FFMClassifier, FFMRegressor, FMClassifier, FMRegressor

MODELS = {
    "fm": FMClassifier,
    "fm-regressor": FMRegressor,
    "ffm": FFMClassifier,
    "ffm-regressor": FFMRegressor,
}

__all__ = ["FFMClassifier", "FFMRegressor", "FMClassifier", "FMRegressor"]
