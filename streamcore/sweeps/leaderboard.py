"""Settings ranked by loss, each with a paired confidence interval against the best."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _streamcore.replay.recorder import POINT
from streamcore import registry
from streamcore.evaluation.shown import METRICS
from streamcore.models.base import Model

NORMAL_95 = 1.96


class Standing(NamedTuple):
    """How one setting did. `curve` has the loss that ranks it, and `error` why it dropped out."""

    settings: dict[str, Any]
    metrics: dict[str, float | None]
    curve: NDArray[np.float64]
    error: str | None = None

    @classmethod
    def of(cls, settings: dict[str, Any], model: Model, error: str | None = None) -> "Standing":
        metrics, curve = model.history.scores.values, model.history.recorder.curve()
        if (quantile := quantile_of(model)) is not None:
            totals = dict(zip(POINT, curve.T, strict=True))
            excess = totals["labels"] - totals["predicted"]
            totals["loss"][:] = totals["absolute_error"] / 2 + (quantile - 0.5) * excess
            mean = total_loss(curve) / float(totals["weight"][-1]) if len(curve) else None
            metrics = {"pinball_loss": mean} | metrics
        return cls(settings, metrics, curve, error)


def quantile_of(model: Any) -> float | None:
    """The quantile that a model predicts, if it predicts one. RMSE would favour the mean."""
    params = model.params
    if isinstance(inner := params.get("model"), Model | str):
        return quantile_of(registry.find("model", inner)() if isinstance(inner, str) else inner)
    if params.get("loss") == "quantile":
        return float(params["loss_parameter"] or 0.5)
    return None if params.get("quantile") is None else float(params["quantile"])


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
            if name in METRICS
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
    unit = 1 if "pinball_loss" in best.metrics else unit
    difference, margin = float(steps.sum()) / unit, NORMAL_95 * spread / unit
    return {"difference": difference, "low": difference - margin, "high": difference + margin}
