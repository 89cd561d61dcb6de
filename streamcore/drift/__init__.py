"""Detectors of change in the mean of a stream, such as a model's errors."""

from streamcore.drift.detectors import ADWIN, DDM, Detector, PageHinkley

__all__ = ["ADWIN", "DDM", "Detector", "PageHinkley"]
