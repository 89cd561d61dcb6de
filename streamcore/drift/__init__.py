"""Detectors of change in the mean of a stream, and a monitor of a model's inputs and loss."""

from streamcore.drift.detectors import ADWIN, DDM, Detector, PageHinkley
from streamcore.drift.monitor import Monitor

__all__ = ["ADWIN", "DDM", "Detector", "Monitor", "PageHinkley"]
