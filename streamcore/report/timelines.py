"""Plots along the stream."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates, ticker
from numpy.typing import NDArray

from streamcore.evaluation.result import Run
from streamcore.evaluation.tables import Table
from streamcore.report.style import (
    ALARM,
    BASELINE,
    DRIFT,
    MODEL,
    OBSERVED,
    add_legend,
    loss_of,
    styled,
    table_of,
)

STEPS = 64
FEWEST_WINDOWS = 8
BASELINES = {"log_loss": "Base rate", "rmse": "Mean"}


class Steps(NamedTuple):
    """Metrics by step. Step i runs from edges[i] to edges[i + 1], in days or in rows."""

    edges: NDArray[np.float64]
    timed: bool
    values: dict[str, NDArray[np.float64]]


def _column(table: Table, name: str) -> NDArray[np.float64]:
    return np.array([row[name] for row in table], float)


def _days(times: list[str]) -> NDArray[np.float64]:
    moments = np.array([time.removesuffix("Z") for time in times], "datetime64[us]")
    return np.asarray(dates.date2num(moments))  # type: ignore[no-untyped-call]


def _hindsight(window: dict[str, Any]) -> dict[str, float]:
    """A window's baseline predicts that window's own rate."""
    if "auc" not in window:
        return {}
    shares = window["observed"], 1 - window["observed"]
    return {"baseline_log_loss": -sum(share * math.log(share) for share in shares if share > 0)}


def _steps(run: Run, names: list[str]) -> Steps:
    """The run's windows, or else its learning curve in a few dozen steps."""
    if len(windows := run.tables["windows"]) >= FEWEST_WINDOWS:
        windows = [window | _hindsight(window) for window in windows]
        bounds = [window[side] for window in windows for side in ("start", "end")]
        timed = isinstance(bounds[0], str)
        # Between two windows lies a step without a value, which is empty unless rows are missing.
        values = {
            name: np.insert(_column(windows, name), range(1, len(windows)), np.nan)
            for name in names
            if name in windows[0]
        }
        edges = _days(bounds) if timed else np.array(bounds, float)
        kept = np.diff(edges) > 0
        return Steps(edges[np.append(True, kept)], timed, {n: v[kept] for n, v in values.items()})
    curve = table_of(run, "curve", "scored rows")
    timed = curve[0]["time"] is not None and curve[0]["time"] != curve[-1]["time"]
    ends = _days([row["time"] for row in curve]) if timed else _column(curve, "rows")
    ends = np.maximum.accumulate(ends)
    starts, weights = np.arange(0, len(curve), -(-len(curve) // STEPS)), _column(curve, "weight")
    values = {}
    for name in names:
        power = 2 if name.endswith("rmse") else 1
        sums = np.add.reduceat(weights * _column(curve, name) ** power, starts)
        values[name] = (sums / np.add.reduceat(weights, starts)) ** (1 / power)
    edges = np.append(ends[0] if timed else 0, ends[np.append(starts[1:], len(curve)) - 1])
    return Steps(edges, timed, values)


def _draw(axes: Any, run: Run, steps: Steps, lines: dict[str, tuple[str, str]]) -> None:
    for name, (label, color) in lines.items():
        if name in steps.values:
            style = {"color": color, "label": label, "linewidth": 1.5, "baseline": None}
            axes.stairs(steps.values[name], steps.edges, **style)
    if steps.timed:
        locator = dates.AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        formatter = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        formatter.offset_formats = [f"{each} UTC".strip() for each in formatter.offset_formats]
        axes.xaxis.set(major_locator=locator, major_formatter=formatter)
        axes.xaxis.get_offset_text().set(size=8, color=BASELINE)
    else:
        _count_rows(axes)
    _mark_incidents(axes, run, steps.timed)
    add_legend(axes)


def _count_rows(axes: Any) -> None:
    axes.set_xlabel("Rows")
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))


def _mark_incidents(axes: Any, run: Run, timed: bool) -> None:
    curve, named = run.tables["curve"], set[str]()
    for incident in run.incidents:
        span: Any = [incident["row"], incident["row"] + incident.get("rows", 0)]
        if timed and incident.get("start"):
            span = _days([incident["start"], incident["end"]])
        elif timed and curve[0]["time"] is None:
            continue
        elif timed:
            span = np.interp(span, _column(curve, "rows"), _days([row["time"] for row in curve]))
        name, color = (
            ("Bad window", ALARM) if incident["kind"] == "bad window" else ("Drift", DRIFT)
        )
        style = {"color": color, "label": None if name in named else name}
        if span[0] < span[1]:
            axes.axvspan(*span, alpha=0.15, linewidth=0, **style)
        else:
            axes.axvline(span[0], linewidth=1, linestyle=":", **style)
        named.add(name)


def learning_curve(run: Run, axes: Any = None) -> Any:
    """The loss over all rows so far, beside that of the running base rate or mean."""
    curve, (loss, title) = table_of(run, "curve", "scored rows"), loss_of(run)
    axes, rows = styled(axes), _column(curve, "rows")
    baseline = BASELINES[loss]
    for name, label, color in (f"baseline_{loss}", baseline, BASELINE), (loss, "Model", MODEL):
        # The first few rows are mostly noise, and would set the scale.
        shown = slice(len(rows) // 50, None)
        axes.plot(rows[shown], _column(curve, f"{name}_so_far")[shown], color=color, label=label)
    axes.set(xlim=(0, None), ylabel=f"{title} so far")
    _count_rows(axes)
    add_legend(axes)
    return axes


def loss_over_time(run: Run, axes: Any = None) -> Any:
    """The loss in each window, with any incidents."""
    (loss, title), axes = loss_of(run), styled(axes)
    lines = {f"baseline_{loss}": (BASELINES[loss], BASELINE), loss: ("Model", MODEL)}
    _draw(axes, run, _steps(run, list(lines)), lines)
    axes.set_ylabel(title)
    return axes


def calibration_over_time(run: Run, axes: Any = None) -> Any:
    """The mean prediction and the mean label in each window."""
    if "observed" not in table_of(run, "curve", "scored rows")[0]:
        raise ValueError("calibration needs two classes or a number")
    axes, lines = styled(axes), {"observed": ("Observed", OBSERVED)}
    lines["predicted"] = "Predicted", MODEL
    _draw(axes, run, _steps(run, list(lines)), lines)
    axes.set_ylabel("Positive rate" if "log_loss" in run.metrics else "Mean")
    if "log_loss" in run.metrics:
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    return axes
