"""Linear models on hashed features."""

from streamcore.linear.models import LinearRegression, LogisticRegression

MODELS = {"logistic": LogisticRegression, "linear": LinearRegression}

__all__ = ["LinearRegression", "LogisticRegression"]
