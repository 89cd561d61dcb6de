"""Results in words and rounded figures, for the terminal and the report alike."""

from typing import Any, NamedTuple

from streamcore.evaluation.result import Run
from streamcore.evaluation.tables import Table
from streamcore.sources.times import UNITS, span_length

#: Each metric's title, and what its baseline does or what it means.
METRICS = {
    "log_loss": ("Log loss", "predicting the base rate"),
    "auc": ("AUC", ""),
    "calibration": ("Calibration", "predicted over observed"),
    "accuracy": ("Accuracy", "repeating the last label"),
    "pinball_loss": ("Pinball loss", ""),
    "rmse": ("RMSE", "predicting the mean"),
    "mae": ("MAE", ""),
}
POLICIES = {
    "corrected": "conversions are learned as they arrive",
    "wait": "rows are learned once their label is final",
    "instant": "LEAKS THE FUTURE, so these figures are only an upper bound",
}


class ShownTable(NamedTuple):
    heads: list[str]
    rows: list[list[str]]
    numeric: list[bool]


def printable(text: str) -> str:
    """Users' text, with whatever a terminal would act on spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def metric_text(name: str, value: float | None) -> str:
    return (
        "undefined"
        if value is None
        else format(value, ".6g" if name in ("rmse", "mae", "pinball_loss") else ".5f")
    )


def metric_note(name: str, metrics: dict[str, float | None]) -> str:
    note, baseline = METRICS[name][1], f"baseline_{name}"
    return f"{note}: {metric_text(name, metrics[baseline])}" if baseline in metrics else note


def row_counts(run: Run) -> list[str]:
    """What became of the rows, unless all were simply scored."""
    counts = {
        "in this run": run.new_rows if run.new_rows != run.rows else None,
        "scored": run.scored if run.scored != run.rows else None,
        "pending": run.pending or None,
        "bad ones skipped": run.rejected or None,
    }
    return [f"{count:,} {what}" for what, count in counts.items() if count is not None]


def span_text(span: int | str) -> str:
    """In the largest unit that fits it evenly."""
    if isinstance(span, int):
        return f"{span:,} rows"
    length = span_length(span)
    unit = next((u for u in ("d", "h", "m") if length and length % UNITS[u] == 0), None)
    return span if unit is None else f"{length / UNITS[unit]:.0f}{unit}"


def segment_text(value: str | None) -> str:
    return "(all others)" if value is None else value or "(blank)"


def settings_text(settings: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items())


def _behind(row: dict[str, Any]) -> str:
    if row["error"]:
        return "dropped out"
    if row["rank"] == 1 or row["difference"] is None:
        return "best" if row["rank"] == 1 else ""
    style = "+.5f" if "log_loss" in row else "+.4g"
    interval = f"{row['difference']:{style}} ({row['low']:{style}} to {row['high']:{style}})"
    return f"{interval}, a tie" if row["low"] <= 0 else interval


def shown_table(name: str, table: Table) -> ShownTable | None:
    """The "leaderboard", the "segments" or the "windows"."""
    if not table:
        return None
    columns: dict[str, list[str]] = {}
    if name == "leaderboard":
        columns["Setting"] = [settings_text(row["settings"]) for row in table]
    elif name == "segments":
        columns["Column"] = [row["column"] for row in table]
        columns["Value"] = [segment_text(row["value"]) for row in table]
    elif isinstance(table[0]["start"], str):
        columns["Window from"] = [row["start"] for row in table]
    else:
        columns["Window from"] = [f"row {row['start']:,}" for row in table]
    numeric = [False] * len(columns)
    for count in ("rows", "positives"):
        if count in table[0]:
            columns[count.title()] = [f"{row[count]:,}" for row in table]
    for metric, (title, _) in METRICS.items():
        if metric in table[0] and not (metric == "accuracy" and "auc" in table[0]):
            columns[title] = [
                "" if r[metric] is None else metric_text(metric, r[metric]) for r in table
            ]
    numeric += [True] * (len(columns) - len(numeric))
    if name == "leaderboard":
        columns["Behind the best (95% interval)"] = list(map(_behind, table))
        numeric.append(False)
    return ShownTable(list(columns), list(map(list, zip(*columns.values(), strict=True))), numeric)
