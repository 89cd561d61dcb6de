"""Plots of a whole run: calibration, segments, the leaderboard and label delays."""

from typing import Any

import numpy as np
from matplotlib import ticker

from streamcore.evaluation.result import Run
from streamcore.evaluation.shown import segment_text, settings_text
from streamcore.report.style import (
    BASELINE,
    MODEL,
    OBSERVED,
    add_legend,
    loss_of,
    name_rows,
    styled,
    table_of,
)
from streamcore.schema.columns import Names

MOST_BARS = 12
_DURATIONS = {"1ms": 1e-3, "1s": 1, "10s": 10, "1m": 60, "10m": 600, "1h": 3600, "6h": 21_600}
_DURATIONS |= {"1d": 86_400, "7d": 604_800, "30d": 2_592_000}


def _height(bars: int) -> float:
    return 0.9 + 0.24 * bars


def calibration(run: Run, axes: Any = None) -> Any:
    """The observed rate against the predicted one, in twenty quantiles of the prediction."""
    table, axes = table_of(run, "calibration", "two classes"), styled(axes)
    predicted, observed = (np.array([row[n] for row in table]) for n in ("predicted", "observed"))
    ends = [predicted.min(), predicted.max()]
    axes.plot(ends, ends, color=BASELINE, linestyle="--", linewidth=1, label="Perfect")
    axes.plot(predicted, observed, "o-", color=MODEL, markersize=4, linewidth=1, label="Model")
    axes.set(xlabel="Predicted rate", ylabel="Observed rate")
    # Click rates span orders of magnitude, but a quantile without a click has no logarithm.
    if ends[1] > 20 * ends[0] and observed.min() > 0:
        axes.set(xscale="log", yscale="log")
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
            axis.set_minor_locator(ticker.NullLocator())
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    add_legend(axes)
    return axes


def segments(run: Run, axes: Any = None, column: str | None = None) -> Any:
    """Predicted and observed means in the largest segments of a column, by default the first."""
    table = table_of(run, "segments", "by=")
    name = Names(run.settings["by"]).resolve(0 if column is None else column, "column")
    rows = [row for row in table if row["column"] == name][:MOST_BARS]
    axes, places = styled(axes, _height(len(rows))), np.arange(len(rows))
    if "observed" in rows[0]:
        observed, predicted = ([row[n] for row in rows] for n in ("observed", "predicted"))
        axes.barh(places, predicted, 0.6, color=MODEL, alpha=0.75, label="Predicted")
        axes.plot(observed, places, "|", color=OBSERVED, markersize=12, mew=2, label="Observed")
        if "log_loss" in run.metrics:
            axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    else:
        axes.barh(places, [row["log_loss"] for row in rows], 0.6, color=MODEL, label="Log loss")
    name_rows(axes, [segment_text(row["value"]) for row in rows])
    add_legend(axes)
    return axes


def leaderboard(run: Run, axes: Any = None) -> Any:
    """How far the leading settings are behind the best, with 95% intervals."""
    table = table_of(run, "leaderboard", "grid=")
    rows = [row for row in table if row["difference"] is not None][:MOST_BARS] or table[:1]
    axes = styled(axes, _height(len(rows)))
    gaps, highs = (np.array([row[n] or 0 for row in rows]) for n in ("difference", "high"))
    axes.axvline(0, color=BASELINE, linewidth=1)
    axes.errorbar(gaps, range(len(rows)), xerr=highs - gaps, fmt="o", color=MODEL, ms=4, capsize=3)
    loss = "Pinball loss" if "pinball_loss" in table[0] else loss_of(run)[1]
    axes.set_xlabel(f"{loss} above the best")
    axes.xaxis.set_major_locator(ticker.MaxNLocator(4))
    name_rows(axes, [settings_text(row["settings"]) for row in rows])
    return axes


def delays(run: Run, axes: Any = None) -> Any:
    """The share of labels that had arrived, by the time since their row was shown."""
    table, axes = table_of(run, "delays", "label_time= or conversions="), styled(axes)
    shares = np.cumsum([row["labels"] for row in table]) / sum(row["labels"] for row in table)
    ages = np.array([row["below"] for row in table])
    shown = (shares >= 0.002) & (ages >= min(1e-3, ages[-1]))
    axes.plot(ages[shown], shares[shown], color=MODEL, marker="o" if shown.sum() < 3 else None)
    axes.fill_between(ages[shown], shares[shown], color=MODEL, alpha=0.1, linewidth=0)
    axes.set(xscale="log", ylim=(0, 1.02), xlabel="Time since shown", ylabel="Labels arrived")
    axes.xaxis.set_major_locator(ticker.FixedLocator(list(_DURATIONS.values())))
    axes.xaxis.set_major_formatter(ticker.FixedFormatter(list(_DURATIONS)))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    return axes
