"""Seeded synthetic streams with known drift."""

from streamcore.streams.agrawal import Agrawal
from streamcore.streams.changes import Abrupt, Drift, Gradual, Recurring
from streamcore.streams.planes import SEA, Hyperplane
from streamcore.streams.stream import Stream

__all__ = ["SEA", "Abrupt", "Agrawal", "Drift", "Gradual", "Hyperplane", "Recurring", "Stream"]
