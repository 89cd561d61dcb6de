"""Whether a window is out of line, from what a frozen checkpoint predicts for its rows."""

import math
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LEAST_PROBABILITY = 1e-6
#: Four standard errors of a difference between two windows.
STANDARD_ERRORS = 4 * math.sqrt(2)
#: Five standard deviations, from the median step between neighbouring windows.
MEDIAN_STEPS = 5 / (0.6745 * math.sqrt(2))
REMEMBERED_WINDOWS = 48
#: Until so many windows have shown what is usual, tolerances are doubled.
SETTLED_WINDOWS = 4


class Reading(NamedTuple):
    """One measure of a window. A change within `tolerance` is never an incident."""

    value: float
    error: float
    tolerance: float
    #: What a sound checkpoint gives at worst, if that is known beforehand.
    expected: float | None
    #: What is wrong, should the value be out of line.
    complaint: str
    two_sided: bool = False


class Finding(NamedTuple):
    complaint: str
    #: How far out of line the window is, in tolerances.
    severity: float


def measure(verdicts: NDArray[np.float64], classes: int) -> dict[str, Reading]:
    """`verdicts` are the witness's, and `classes` is 0, 2 or more."""
    y, weight, stride, amends = verdicts[:, :4].T
    outputs, w = verdicts[:, 4:], weight / weight.max() * stride
    if classes == 2:
        return _two_classes(y, w, w / stride, 1 - amends, outputs[:, 1])
    if classes:
        known = (y >= 0) & (y < outputs.shape[1])
        p = outputs[np.arange(len(y)), np.where(known, y, 0).astype(np.intp)] * known
        losses, floor, factor, name = -np.log(p.clip(LEAST_PROBABILITY)), 0.02, 1.5, "log loss"
    else:
        losses = (outputs[:, 0] - y).clip(-1e70, 1e70) ** 2
        floor, factor, name = 1e-3 * np.var(y.clip(-1e70, 1e70)) + 1e-300, 2.5, "squared error"
    mean = np.average(losses, weights=w)
    error = np.linalg.norm(w * (losses - mean)) / w.sum() / (mean + floor)
    complaint = f"the checkpoint's mean {name} has risen to {mean:.4g}"
    return {
        "loss": Reading(math.log(mean + floor), float(error), math.log(factor), None, complaint)
    }


def _two_classes(y: Any, w: Any, own_weight: Any, is_row: Any, p: Any) -> dict[str, Reading]:
    """The loss alone would miss an outage: with no clicks at all, it falls."""
    p = p.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    total = max(w @ is_row, w @ y)
    rows = total**2 / max(w @ own_weight, 1e-300)  # as many of equal weight would be worth
    observed, predicted = w @ y / total, w @ (is_row * p) / total
    counts = rows * np.array([[observed, 1 - observed], [predicted, 1 - predicted]]) + 0.5
    odds = counts[:, 0] / counts[:, 1]
    level = Reading(
        math.log(odds[0] / odds[1]),
        math.sqrt((counts.prod(axis=0) ** -0.5).sum()),
        math.log(1.5),
        0.0,
        f"{observed:.2%} of the labels are positive, where the checkpoint predicts {predicted:.2%}",
        two_sided=True,
    )

    def losses(q: Any) -> Any:  # An amendment takes back the loss of a negative.
        return -y * np.log(q) - (is_row - y) * np.log1p(-q)

    ours, constant = losses(p), losses(odds[0] / (1 + odds[0]))
    scale = max(w @ constant, 1e-300)
    ratio = float(w @ ours / scale)
    error = np.linalg.norm(w * (ours - ratio * constant)) / scale + abs(ratio) / counts[0].min()
    complaint = f"the checkpoint's log loss is {ratio:.0%} of that of predicting the base rate"
    return {"level": level, "skill": Reading(ratio, float(error), 0.05, 1.0, complaint)}


def judge(readings: dict[str, Reading], norms: dict[str, Any]) -> Finding | None:
    """The first reading that is out of line with the `norms`, which `remember` keeps."""
    for name, reading in readings.items():
        norm = norms.get(name, {"passed": [], "all": []})
        # After a lasting change, nothing is known until one window has been measured.
        usual = median(norm["passed"]) if norm["passed"] else reading.expected
        if usual is None or (norm.get("changed") and not norm["passed"]):
            continue
        settled = len(norm["all"]) >= SETTLED_WINDOWS
        bar = max(
            reading.tolerance * (1 if settled else 2),
            STANDARD_ERRORS * reading.error,
            MEDIAN_STEPS * float(np.median(np.abs(np.diff(norm["all"])))) if settled else 0,
        )
        excess = abs(reading.value - usual) if reading.two_sided else reading.value - usual
        if excess > bar:
            return Finding(reading.complaint, excess / reading.tolerance)
    return None


def remember(readings: dict[str, Reading], norms: dict[str, Any], passed: bool) -> None:
    for name, reading in readings.items():
        norm = norms.setdefault(name, {"passed": [], "all": []})
        for kind in ("all", "passed") if passed else ("all",):
            norm[kind] = [*norm[kind], reading.value][-REMEMBERED_WINDOWS:]


def forget_levels(norms: dict[str, Any]) -> None:
    """The stream has changed for good. How much it varies is still worth knowing."""
    for norm in norms.values():
        norm.update(passed=[], changed=True)
