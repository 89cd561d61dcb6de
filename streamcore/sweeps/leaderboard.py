"""Settings ranked by loss, each with a paired confidence interval against the best."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _streamcore.replay.recorder import POINT
from streamcore.evaluation.history import History

NORMAL_95 = 1.96


class Standing(NamedTuple):
    """How one setting did. `curve` is its recorder's, and `error` why it dropped out."""

    settings: dict[str, Any]
    metrics: dict[str, float | None]
    curve: NDArray[np.float64]
    error: str | None = None

    @classmethod
    def of(cls, settings: dict[str, Any], history: History, error: str | None) -> "Standing":
        return cls(settings, history.scores.values, history.recorder.curve(), error)


def total_loss(curve: NDArray[np.float64]) -> float:
    loss = float(curve[-1, POINT.index("loss")]) if len(curve) else 0.0
    return math.inf if math.isnan(loss) else loss


def leaderboard(standings: Sequence[Standing]) -> list[dict[str, Any]]:
    ranked = sorted(standings, key=lambda s: (s.error is not None, total_loss(s.curve)))
    table = []
    for rank, standing in enumerate(ranked, 1):
        metrics = {
            name: None if standing.error else value
            for name, value in standing.metrics.items()
            if name in ("log_loss", "auc", "calibration", "accuracy", "rmse", "mae")
        }
        gap = dict.fromkeys(("difference", "low", "high")) | _gap(standing, ranked[0])
        row = {"rank": rank, "settings": standing.settings}
        table.append(row | metrics | gap | {"error": standing.error})
    return table


def _gap(standing: Standing, best: Standing) -> dict[str, Any]:
    """Both scored the same rows, so most of the noise cancels step by step."""
    if standing.error or len(best.curve) < 2 or not math.isfinite(total_loss(standing.curve)):
        return {}
    loss, weight = POINT.index("loss"), best.curve[-1, POINT.index("weight")]
    steps = np.diff(standing.curve[:, loss] - best.curve[:, loss], prepend=0) / weight
    # From neighbours' differences: a setting that learns faster has a trend, which is not noise.
    spread = math.hypot(*np.diff(steps)) * math.sqrt(len(steps) / (len(steps) - 1) / 2)
    # The difference of two roots is that of their squares, over the roots' sum.
    unit = sum(each.metrics.get("rmse") or 0 for each in (standing, best)) or 1
    difference, margin = float(steps.sum()) / unit, NORMAL_95 * spread / unit
    return {"difference": difference, "low": difference - margin, "high": difference + margin}
