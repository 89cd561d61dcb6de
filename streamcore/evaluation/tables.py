"""A history's totals as tables for people. Each is a list of dicts of JSON values."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.replay.recorder import POINT
from _streamcore.replay.scores import ClassScores
from _streamcore.replay.slices import SUMS, Tallies
from streamcore.evaluation.history import History
from streamcore.sources.times import show_time

Table = list[dict[str, Any]]

QUANTILES = 20


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None


def _loss(loss: float, weight: float, classes: int) -> float | None:
    mean = _ratio(max(loss, 0), weight)
    return mean if classes or mean is None else math.sqrt(mean)


def _slice_metrics(tallies: Tallies, classes: int) -> Table:
    _, sums, bins = tallies.contents()
    negatives, positives = bins[..., 0], bins[..., 1]
    table = []
    for place, values in enumerate(sums.tolist()):
        s = dict(zip(SUMS, values, strict=True))
        row: dict[str, Any] = {"rows": int(s["rows"])}
        if classes == 2:
            below = np.cumsum(negatives[place]) - negatives[place] / 2
            pairs = positives[place].sum() * negatives[place].sum()
            row["positives"] = int(s["positives"])
            row["log_loss"] = _loss(s["loss"], s["weight"], classes)
            row["auc"] = _ratio(positives[place] @ below, pairs)
            row["calibration"] = _ratio(s["predicted"], s["labels"])
        else:
            row["log_loss" if classes else "rmse"] = _loss(s["loss"], s["weight"], classes)
            row["accuracy" if classes else "mae"] = _ratio(s["hits"], s["weight"])
        if classes <= 2:
            row["predicted"] = _ratio(s["predicted"], s["weight"])
            row["observed"] = _ratio(s["labels"], s["weight"])
        table.append(row)
    return table


def segments(history: History) -> Table:
    """Largest first within each column. A blank is "", and None stands for all other values."""
    slices, table = history.recorder.slices, []
    for number, column in enumerate(history.settings.get("by", ())):
        assert slices is not None
        metrics = _slice_metrics(slices.children[str(number)], history.classes)  # type: ignore[arg-type]
        rows = [
            {"column": column, "value": name} | row
            for name, row in zip(slices.facts["names"][number], metrics, strict=True)
            if row["rows"]
        ]
        table += sorted(rows, key=lambda row: (row["value"] is None, -row["rows"], row["value"]))
    return table


def windows(history: History) -> Table:
    """Rows count in the window in which they were shown, whenever their label came."""
    if (slices := history.recorder.slices) is None or not slices.length:
        return []
    tallies: Any = slices.children["windows"]
    starts = tallies.contents()[0].view(np.float64) * slices.length
    shown = show_time if isinstance(history.settings["every"], str) else int
    metrics = _slice_metrics(tallies, history.classes)
    return [
        {"start": shown(starts[place]), "end": shown(starts[place] + slices.length)}
        | metrics[place]
        for place in np.argsort(starts).tolist()
    ]


def curve(history: History) -> Table:
    """Up to 512 steps: the metrics of the rows in each, and of all rows so far."""
    classes, settings = history.classes, history.settings
    name = "log_loss" if classes else "rmse"
    timed = "time" in settings and int not in map(type, map(settings.get, ("delay", "window")))
    points = [dict(zip(POINT, point, strict=True)) for point in history.recorder.curve().tolist()]
    table = []
    for before, now in pairwise([dict.fromkeys(POINT, 0.0), *points]):
        step = {total: now[total] - before[total] for total in POINT}
        row = {
            "rows": int(now["rows"]),
            "time": show_time(now["time"]) if timed and math.isfinite(now["time"]) else None,
            "weight": step["weight"],
            name: _loss(step["loss"], step["weight"], classes),
            f"baseline_{name}": _loss(step["baseline_loss"], step["weight"], classes),
            f"{name}_so_far": _loss(now["loss"], now["weight"], classes),
            f"baseline_{name}_so_far": _loss(now["baseline_loss"], now["weight"], classes),
        }
        if classes <= 2:
            row["predicted"] = _ratio(step["predicted"], step["weight"])
            row["observed"] = _ratio(step["labels"], step["weight"])
        table.append(row)
    return table


def calibration(history: History) -> Table:
    """The mean prediction and the observed rate in each twentieth of the rows, by prediction."""
    if history.classes != 2 or not isinstance(scores := history.scores, ClassScores):
        return []
    bins: NDArray[np.float64] = scores.arrays["bins"]
    used = np.unique(np.flatnonzero(bins.reshape(-1) != 0) // 2)
    weights = bins[used].sum(axis=1)
    if not len(used):
        return []
    middles = (np.cumsum(weights) - weights / 2) / weights.sum()
    groups = (middles * QUANTILES).astype(np.intp)
    weight, predicted, observed = (
        np.bincount(groups, each)
        for each in (weights, weights * scores._bin_scores(used), bins[used, 1])
    )
    return [
        {"weight": w, "predicted": p / w, "observed": o / w}
        for w, p, o in zip(weight.tolist(), predicted.tolist(), observed.tolist(), strict=True)
        if w
    ]


def delays(history: History) -> Table:
    """How many labels took from `at_least` up to `below` seconds to arrive."""
    settings = history.settings
    if history.queue is None or not ("label_time" in settings or "on" in settings):
        return []
    edges, counts = history.queue.delay_counts()
    return [
        {"at_least": float(edges[i] / 1e6), "below": float(edges[i + 1] / 1e6), "labels": int(n)}
        for i, n in enumerate(counts.tolist())
        if n
    ]


def tables(history: History) -> dict[str, Table]:
    return {
        make.__name__: make(history) for make in (segments, windows, curve, calibration, delays)
    }
