"""Models that hold models: ensembles, and wrappers that adapt any model to drift."""

from streamcore.models.base import Model

__all__: list[str] = []

MODELS: dict[str, type[Model]] = {}
