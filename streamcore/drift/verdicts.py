"""From the monitor's tallies of one episode to what it says about them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.drift.columns import OUTER_BINS, chi_squared_bound

COVARIATE_SHIFT, REAL_DRIFT = "covariate shift", "real drift"
# These tests only explain an alarm that has already been raised, so they need not be as strict.
STRICTNESS = 6.0
STANDARD_ERRORS = 1.5
LEAST_REFERENCE_ROWS = 5
MOST_COLUMNS_LISTED = 20
ROWS, LOSS, LABEL = range(3)  # The parts of a tally.


def judge(watch: Any, columns: NDArray[Any], name_of: Callable[[int], str]) -> list[dict[str, Any]]:
    """The incidents of an episode: a covariate shift, a real drift, or one of each."""

    def incident(kind: str, scores: NDArray[Any], wording: str) -> dict[str, Any]:
        ranked = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
        names = [name_of(int(field)) for field in columns["field"][ranked[:MOST_COLUMNS_LISTED]]]
        shown = ", ".join(map(repr, names[:5]))
        shown += f" and {len(ranked) - 5:,} more" * (len(ranked) > 5)
        row = int(watch["noticed"])
        message = f"{kind} by row {row:,}: {wording.format(shown)}"
        return {"kind": kind, "row": row, "columns": names, "message": message}

    shifted, rose = columns[columns["distance"] > 0], bool(watch["loss_rose"])
    is_real = rose and not (len(shifted) and _shift_accounts_for_rise(watch, shifted))
    incidents = []
    if len(shifted):
        effect = "the new inputs account for a higher loss" if rose else "the loss did not rise"
        wording = "the distribution of {} changed" + ("" if is_real else f"; {effect}")
        incidents.append(incident(COVARIATE_SHIFT, columns["distance"], wording))
    if is_real:
        # A model may adapt within a few rows, but the labels' new relation to a column stays.
        for part in LABEL, LOSS:
            unevenness = np.array([_unevenness(watch, column, part) for column in columns])
            if unevenness.any():
                break
        wording = "the loss rose on inputs like the earlier ones"
        wording += ", most clearly along {}" * bool(unevenness.any())
        incidents.append(incident(REAL_DRIFT, unevenness, wording))
    return incidents


def _variance(watch: Any, part: int) -> float:
    sums, squares = watch["losses"] + watch["reference_losses"]
    rows = max(sums[ROWS], 1)
    return float(max(squares[part] / rows - (sums[part] / rows) ** 2, 1e-12))


def _rises(new: NDArray[Any], old: NDArray[Any], part: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each comparable bin's rise in mean, and how many rows that estimate is worth."""
    comparable = (new[:, ROWS] > 0) & (old[:, ROWS] >= LEAST_REFERENCE_ROWS)
    new, old = new[comparable].T, old[comparable].T
    return new[part] / new[ROWS] - old[part] / old[ROWS], 1 / (1 / new[ROWS] + 1 / old[ROWS])


def _shift_accounts_for_rise(watch: Any, shifted: NDArray[Any]) -> bool:
    """Whether most of the rise goes when like is compared with like, bin by bin."""
    overall, _ = _rises(watch["losses"][:1], watch["reference_losses"][:1], LOSS)
    rise, explained = overall.sum(), 0.0
    for column in shifted:
        # The outer bins are open, so their old and new rows need not be alike.
        new, old = (np.delete(column[n], OUTER_BINS, 0) for n in ("losses", "reference_losses"))
        rises, worth = _rises(new, old, LOSS)
        if rises @ worth <= STANDARD_ERRORS * np.sqrt(_variance(watch, LOSS) * worth.sum()):
            return True
        explained += max(rise - np.average(rises, weights=worth), 0)
    return bool(explained > rise / 2)


def _unevenness(watch: Any, column: Any, part: int) -> float:
    """How much the rise differs between the column's bins (Cochran's Q); 0 if by chance."""
    rises, worth = _rises(column["losses"], column["reference_losses"], part)
    if (freedom := len(rises) - 1) < 1:
        return 0.0
    q = worth @ (rises - np.average(rises, weights=worth)) ** 2 / _variance(watch, part)
    return float(q - freedom) if q > chi_squared_bound(freedom, STRICTNESS) else 0.0
