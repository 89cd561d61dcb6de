"""Seeded synthetic streams with known drift."""

from streamcore.streams.agrawal import Agrawal
from streamcore.streams.changes import Abrupt, Drift, Gradual, Recurring
from streamcore.streams.clicks import click_log
from streamcore.streams.planes import SEA, Hyperplane
from streamcore.streams.stream import Stream

__all__ = [
    "SEA",
    "Abrupt",
    "Agrawal",
    "Drift",
    "Gradual",
    "Hyperplane",
    "Recurring",
    "Stream",
    "click_log",
]
