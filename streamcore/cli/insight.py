"""The commands for a finished model: `explain` and `export`."""

from collections.abc import Sequence
from typing import Any

import click

import streamcore as sc
from streamcore.cli import options
from streamcore.cli.commands import reporting, show_json, streamcore
from streamcore.cli.options import option, switch
from streamcore.evaluation.shown import printable

MOST_LINES, WIDEST_CELL, BAR_WIDTH = 50, 40, 20

scoring = options.group(
    option("--sample", "ROWS", "The most rows to score (default 100,000).", type=int),
    option("--label", "COLUMN", "The labels, if the model does not know their column."),
    option("--conversions", "FILE", "The second log, if labels come from a join.", multiple=True),
    option("--as-of", "TIME", "The logs are complete up to this time."),
    switch("--flush", "The logs are complete: rows still within their window count too."),
    switch("--sort", "Order the rows by their time first."),
    options.files,
    options.running,
    options.as_json,
)


@streamcore.command()
@click.argument("model")
@click.argument("logs", nargs=-1, required=True)
@option("--row", "N", "Explain only this row of LOGS, counted from 0.", type=int)
@option("--top", "N", "How many values to list (default 20).", type=int, default=20)
@click.option(
    "--held-out/--no-held-out",
    default=None,
    help="Whether MODEL has not learned LOGS; by default its history tells.",
)
@scoring
def explain(model: str, logs: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Show which columns and values matter to MODEL on LOGS, or why it scores one row so."""
    settings["conversions"] = settings["conversions"] or None
    with reporting() as terminal:
        found = sc.explain(model, logs, **settings, **terminal).to_json()
    if as_json:
        show_json(found)
    else:
        click.echo("\n".join(_log_lines(found) if "columns" in found else _row_lines(found)))


@streamcore.command()
@click.argument("model")
@click.argument("output")
@click.argument("logs", nargs=-1)
@option("--max-size", "SIZE", "Prune the model until its file has at most this size, as in 100kB.")
@scoring
def export(model: str, output: str, logs: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Write MODEL to OUTPUT as a small model that only predicts. LOGS show the cost in loss."""
    settings["conversions"] = settings["conversions"] or None
    with reporting() as terminal:
        done = sc.export(model, output, logs or None, **settings, **terminal).to_json()
    if as_json:
        show_json(done)
    else:
        click.echo("\n".join(_export_lines(done, output)))


def _table(alignments: str, rows: Sequence[Sequence[str]]) -> list[str]:
    texts = [[printable(cell) for cell in row] for row in rows]
    texts = [
        [t if len(t) <= WIDEST_CELL else t[: WIDEST_CELL - 3] + "..." for t in row] for row in texts
    ]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(alignments, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in texts]


def _fixed(largest: float) -> str:
    """One format for a column of numbers, which shows four digits of the largest."""
    decimals = 3 - int(f"{abs(largest):e}".partition("e")[2] or 0)
    return f"+z,.{max(decimals, 0)}f" if -12 < decimals < 12 else "+z.3e"


def _log_lines(found: dict[str, Any]) -> list[str]:
    loss, columns = found["loss"], found["columns"][:MOST_LINES]
    name = loss["name"].replace("_", " ")
    lines = [
        f"Rise in held-out {name} ({loss['value']:.5g}) when a column is shuffled, "
        f"on {loss['rows']:,} of {found['rows']:,} rows."
    ]
    if found["judged"] == "copy":
        reasons = {
            True: " The model has learned this log.",
            None: " The model may have learned this log; if not, --held-out judges it instead.",
        }
        lines.append(
            f"Judged by a fresh copy, trained without those.{reasons.get(found['seen'], '')}"
        )
    largest = max((abs(column["importance"]) for column in columns), default=0) or 1
    style, rows = _fixed(largest), [("Column", "Importance", "95% interval", "")]
    for column in columns:
        low, mean, high = (format(column[key], style) for key in ("low", "importance", "high"))
        bar = "#" * max(round(BAR_WIDTH * column["importance"] / largest), 1)
        rows.append((column["column"], mean, f"{low} to {high}", bar * (column["low"] > 0)))
    lines += ["", *_table("<>><", rows)]
    if more := len(found["columns"]) - len(columns):
        lines.append(f"and {more:,} more; --json lists all")
    if values := found["values"]:
        style = _fixed(max(abs(value["effect"]) for value in values))
        cells = [("Column", "Value", "Effect", "Rows", "")]
        for value in values:
            notes = [f"for {value['class']}"] if "class" in value else []
            notes += ["per standard deviation"] * value["per_deviation"]
            numbers = format(value["effect"], style), f"{value['support']:,}"
            cells.append((value["column"], value["value"], *numbers, ", ".join(notes)))
        title = f"The strongest values, and their effect on the predicted {found['scale']}."
        lines += ["", title, "", *_table("<<>><", cells)]
    return lines


def _row_lines(found: dict[str, Any]) -> list[str]:
    parts = found["contributions"]
    style = _fixed(max(abs(part["contribution"]) for part in parts))
    rows = [("Column", "Value", "Contribution")]
    rows += [(p["column"], p["value"], format(p["contribution"], style)) for p in parts]
    rows.append((f"Margin ({found['scale']})", "", format(found["margin"], style)))
    what = "Prediction" if found["class"] is None else f"Probability of {found['class']}"
    return [*_table("<<>", rows), "", f"{printable(what)}: {found['prediction']:.6g}"]


def _export_lines(done: dict[str, Any], output: str) -> list[str]:
    kept = f"{done['cells']:,} of {done['trainer_cells']:,} cells, rounded"
    lines = {
        "Model": done["model"],
        "File": f"{output}, {done['size']:,} bytes",
        "Kept": "everything: it predicts exactly as the trainer does" if done["exact"] else kept,
    }
    if loss := done["loss"]:
        lines["Loss"] = (
            f"{loss['name'].replace('_', ' ')} {loss['export']:.5g}, against the trainer's "
            f"{loss['trainer']:.5g}, on {loss['rows']:,} rows"
        )
        lines["Cost"] = "{cost:+.3g} (95% interval {low:+.3g} to {high:+.3g})".format(**loss)
    return [f"{title:<12}{printable(text)}" for title, text in lines.items()]
