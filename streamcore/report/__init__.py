"""A replay's results as plots, and as one HTML page.

Each plot takes a run and, optionally, the matplotlib axes to draw on. It returns the axes.

>>> import streamcore as sc
>>> run = sc.replay([({"site": site}, site == "news") for site in ["news", "shop"] * 200])
>>> sc.report.learning_curve(run).get_ylabel()
'Log loss so far'
"""

from streamcore.report.page import write
from streamcore.report.plots import calibration, delays, leaderboard, segments
from streamcore.report.timelines import calibration_over_time, learning_curve, loss_over_time

__all__ = [
    "calibration",
    "calibration_over_time",
    "delays",
    "leaderboard",
    "learning_curve",
    "loss_over_time",
    "segments",
    "write",
]
