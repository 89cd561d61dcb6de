"""What the terminal shows."""

import sys
import textwrap
import time
from collections import defaultdict
from itertools import groupby
from typing import Any, Self

import click

from streamcore.evaluation.result import Run
from streamcore.evaluation.shown import (
    METRICS,
    POLICIES,
    ShownTable,
    metric_note,
    metric_text,
    printable,
    row_counts,
    shown_table,
)
from streamcore.schema.columns import FEATURE_ROLES, Column, Schema

# Quick runs end before the bar would show, and never pay for importing it.
SECONDS_BEFORE_BAR = 0.4
MOST_NAMES = 12
MOST_LINES = 60
MOST_CHARACTERS = 70


class Progress:
    def __init__(self) -> None:
        self._shows_at = time.monotonic() + SECONDS_BEFORE_BAR if sys.stderr.isatty() else None
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def notice(self, text: str) -> None:
        click.echo(f"Note: {printable(text)}", file=sys.stderr)

    def update(self, rows: int, share: float | None) -> None:
        if self._shows_at is None or time.monotonic() < self._shows_at:
            return
        self._shows_at = time.monotonic() + 0.1
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._task = self._bar.add_task(f"{rows:,} rows", total=None if share is None else 1)
            self._bar.start()
        self._bar.update(self._task, description=f"{rows:,} rows", completed=share or 0)


def _section(title: str, lines: list[str]) -> list[str]:
    shown = [
        part
        for line in lines
        for part in textwrap.wrap(printable(line), 88, subsequent_indent="  ")
    ]
    return [f"{title if i == 0 else '':<12}{line}" for i, line in enumerate(shown)]


def _role_lines(schema: Schema) -> list[str]:
    groups = defaultdict(list)
    for column in schema.columns:
        unused = column.role not in (*FEATURE_ROLES, "label", "weight", "offset")
        groups[f"left out ({column.why or column.role})" if unused else column.role].append(
            column.name
        )
    return [
        f"{role}: {', '.join(names[:MOST_NAMES])}"
        + (f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else "")
        for role, names in groups.items()
    ]


def _metric_lines(metrics: dict[str, float | None]) -> list[str]:
    lines = []
    for name, (title, _) in METRICS.items():
        if name in metrics:
            note = metric_note(name, metrics)
            lines.append(
                f"{title:<12}{metric_text(name, metrics[name])}" + f"   ({note})" * bool(note)
            )
    return lines


def run_summary(run: Run, saved: str | None, report: str | None = None) -> str:
    rows = "; ".join([f"{run.rows:,}", *row_counts(run)])
    lines = _section("Columns", _role_lines(run.schema)) if run.schema else []
    model = [repr(run.model)]
    if len(classes := list(getattr(run.model, "classes", ()))) == 2 and classes[1] is not True:
        model.append(f"the positive class is {classes[1]!r}")
    lines += _section("Model", model + ([f"saved as {saved}"] if saved else []))
    if policy := run.settings.get("delay_policy"):
        odd = [f"{n:,} {what}" for what, n in run.labels.items() if n or "on" in run.settings]
        notes = [
            f"{policy}: {POLICIES[policy]}",
            ", ".join(odd).replace("ahead", "ahead of the clock"),
        ]
        if run.pending:
            notes.append(
                "pending rows are settled by the next --resume, or now by --as-of or --flush"
            )
        lines += _section("Labels", notes)
    if run.settings.get("monitor") or "guard" in run.settings:
        messages = [incident["message"] for incident in run.incidents]
        lines += _section("Incidents", _elided(messages, "... {:,} more ...") or ["none found"])
    lines += _section("Rows", [f"{rows} ({run.seconds:.2f} s)"])
    lines += _section("Report", [report] if report else [])
    for name in ("leaderboard",) if report else ("windows", "segments", "leaderboard"):
        if rows_of_table := shown_table(name, run.tables[name]):
            lines += ["", *_table_lines(rows_of_table, name)]
    return "\n".join([*lines, "", *_metric_lines(run.metrics)])


def _elided(lines: list[str], gap: str) -> list[str]:
    if len(lines) <= MOST_LINES + 1:
        return lines
    return [
        *lines[: MOST_LINES // 2],
        gap.format(len(lines) - MOST_LINES),
        *lines[-MOST_LINES // 2 :],
    ]


def _table_lines(table: ShownTable, name: str) -> list[str]:
    cells = [
        [printable(cell)[:MOST_CHARACTERS] for cell in row] for row in [table.heads, *table.rows]
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    head, *lines = (
        "  ".join(
            cell.rjust(width) if numeric else cell.ljust(width)
            for cell, width, numeric in zip(row, widths, table.numeric, strict=True)
        ).rstrip()
        for row in cells
    )
    gap = (
        f"... {{:,}} more {name if name != 'leaderboard' else 'settings'}; --json has them all ..."
    )
    if name != "segments":
        return [head, *_elided(lines, gap)]
    by_column = groupby(zip(table.rows, lines, strict=True), lambda pair: pair[0][0])
    return [head, *(x for _, part in by_column for x in _elided([line for _, line in part], gap))]


def _details(column: Column) -> str:
    details = [column.why]
    if column.scale:
        details.append(f"centre {column.center:g}, scale {column.scale:g}")
    return "; ".join(filter(None, details))


def schema_table(schema: Schema) -> str:
    rows = [("Column", "Role", "Why")]
    rows += [(printable(c.name), c.role, printable(_details(c))) for c in schema.columns]
    width = min(max(len(name) for name, _, _ in rows), 40)
    return "\n".join(f"{name:<{width}}  {role:<8}  {why}".rstrip() for name, role, why in rows)
