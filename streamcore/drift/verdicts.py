"""From the monitor's tallies of one episode to what it says about them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.drift.monitor import OUTER_BINS, chi_squared_bound

COVARIATE_SHIFT, REAL_DRIFT = "covariate shift", "real drift"
# These tests only explain an alarm that has already been raised, so they need not be as strict.
STRICTNESS = 6.0
STANDARD_ERRORS = 4.0
LEAST_REFERENCE_ROWS = 5
MOST_COLUMNS_LISTED = 20


def judge(
    watch: Any, columns: NDArray[Any], classifies: bool, name_of: Callable[[int], str]
) -> list[dict[str, Any]]:
    """The incidents of an episode: a covariate shift, a real drift, or one of each."""

    def incident(kind: str, scores: NDArray[Any], wording: str) -> dict[str, Any]:
        ranked = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
        names = [name_of(int(field)) for field in columns["field"][ranked[:MOST_COLUMNS_LISTED]]]
        shown = ", ".join(map(repr, names[:5]))
        shown += f" and {len(ranked) - 5:,} more" * (len(ranked) > 5)
        row = int(watch["noticed"])
        message = f"{kind} by row {row:,}: {wording.format(shown)}"
        return {"kind": kind, "row": row, "columns": names, "message": message}

    shifted, rose = columns[columns["distance"] > 0], watch["loss_after"] > 0
    losses = watch["losses"]
    rows = max(losses["rows"], 1)
    variance = max(losses["squares"] / rows - (losses["total"] / rows) ** 2, 1e-12)
    is_real = rose and all(_rose_within_bins(column, variance) for column in shifted)
    if len(shifted) and classifies:
        is_real = is_real and _is_more_surprised(watch, variance)

    incidents = []
    if len(shifted):
        effect = "the new inputs account for a higher loss" if rose else "the loss did not rise"
        wording = "the distribution of {} changed" + ("" if is_real else f"; {effect}")
        incidents.append(incident(COVARIATE_SHIFT, columns["distance"], wording))
    if is_real:
        unevenness = np.array([_unevenness(column, variance) for column in columns])
        wording = "the loss rose on inputs like the earlier ones"
        wording += ", most clearly along {}" * bool(unevenness.any())
        incidents.append(incident(REAL_DRIFT, unevenness, wording))
    return incidents


def _rises(column: Any, without: list[int]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each comparable bin's rise in mean loss, and how many rows that estimate is worth."""
    new, old = (np.delete(column[name], without, 0) for name in ("losses", "reference_losses"))
    comparable = (new[:, 0] > 0) & (old[:, 0] >= LEAST_REFERENCE_ROWS)
    (rows, total), (old_rows, old_total) = new[comparable].T, old[comparable].T
    return total / rows - old_total / old_rows, 1 / (1 / rows + 1 / old_rows)


def _rose_within_bins(column: Any, variance: float) -> bool:
    """Whether like is worse than like. The outer bins are open, so their rows are not alike."""
    rises, worth = _rises(column, without=OUTER_BINS)
    return bool(np.sum(rises * worth) > STANDARD_ERRORS * np.sqrt(variance * worth.sum()))


def _is_more_surprised(watch: Any, variance: float) -> bool:
    """Harder inputs raise a classifier's loss, but then its own probabilities expect that."""
    new, old = watch["losses"], watch["reference_losses"]
    if not new["rows"] or not old["rows"]:
        return False
    rise = new["surprise"] / new["rows"] - old["surprise"] / old["rows"]
    return bool(rise > STANDARD_ERRORS * np.sqrt(variance * (1 / new["rows"] + 1 / old["rows"])))


def _unevenness(column: Any, variance: float) -> float:
    """How much the rise differs between the column's bins (Cochran's Q); 0 if by chance."""
    rises, worth = _rises(column, without=[])
    if len(rises) < 2:
        return 0.0
    q = np.sum(worth * (rises - np.average(rises, weights=worth)) ** 2) / variance
    return float(q - len(rises) + 1) if q > chi_squared_bound(len(rises) - 1, STRICTNESS) else 0.0
