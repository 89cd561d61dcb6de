"""The command line's options, in groups that commands share."""

import re
from collections.abc import Callable
from typing import Any

import click

from streamcore import registry

Command = Callable[..., Any]


def group(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _pairs(texts: tuple[str, ...]) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise click.BadParameter(f"expected NAME=VALUE, not {text!r}")
    return {name.strip(): value.strip() for name, value in (text.split("=", 1) for text in texts)}


def parse_value(text: str) -> Any:
    """A number, true, false, none, a list, a call such as InverseSqrt(0.5), or else the text."""
    import ast

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return {"true": True, "false": False, "none": None}.get(node.id.lower(), node.id)
        if isinstance(node, ast.Call):
            cls = registry.find_class(ast.unparse(node.func))
            return cls(
                *map(value, node.args), **{str(k.arg): value(k.value) for k in node.keywords}
            )
        return [*map(value, node.elts)] if isinstance(node, ast.List) else ast.literal_eval(node)

    try:
        node = ast.parse(text, mode="eval").body
        return value(node) if isinstance(node, ast.Call) else _or_text(lambda: value(node), text)
    except (SyntaxError, RecursionError):
        return text
    except (ValueError, TypeError) as error:
        raise click.BadParameter(f"{text}: {error}") from None


def _or_text(parse: Callable[[], Any], text: str) -> Any:
    try:
        return parse()
    except ValueError:
        return text


def _settings(context: Any, option: Any, texts: tuple[str, ...]) -> dict[str, Any] | None:
    return {name: parse_value(text) for name, text in _pairs(texts).items()} or None


def _grid(context: Any, option: Any, texts: tuple[str, ...]) -> dict[str, list[Any]] | None:
    grid: dict[str, list[Any]] = {}
    for name, values in (pair for text in texts for pair in _pairs((text,)).items()):
        # A comma within brackets belongs to its value, as in InverseSqrt(0.5, 10).
        parts = [part.strip() for part in re.split(r",(?![^(\[]*[)\]])", values)]
        grid.setdefault(name, []).extend(parts if name == "cross" else map(parse_value, parts))
    return grid or None


def _roles(context: Any, option: Any, texts: tuple[str, ...]) -> dict[str, str] | None:
    return _pairs(texts) or None


def _many(context: Any, option: Any, texts: tuple[str, ...]) -> list[str] | None:
    return list(texts) or None


def option(name: str, metavar: str, text: str, **more: Any) -> Callable[[Command], Command]:
    return click.option(name, metavar=metavar, help=text, **more)


def switch(name: str, text: str) -> Callable[[Command], Command]:
    return click.option(name, is_flag=True, default=None, help=text)


columns = group(
    option("--label", "COLUMN", "What to predict: a name, or a position from 0."),
    option("--positive", "LABEL", "Which of two labels is the positive one."),
    option("--weight", "COLUMN", "Each row's weight."),
    option("--offset", "COLUMN", "Another model's margin, to learn on top of."),
    option("--time", "COLUMN", "When each row was shown."),
    option("--label-time", "COLUMN", "When its label arrived."),
    option("--drop", "A,B", "Columns to leave out.", multiple=True, callback=_many),
    option("--role", "COLUMN=ROLE", "Override a column's role.", multiple=True, callback=_roles),
    option("--schema", "FILE", "Roles from a TOML file that `inspect -o` wrote."),
    option("--model", "NAME", "logistic, softmax, linear, ...; by default the label decides."),
)
learning = group(
    option("--optimizer", "NAME", "auto (the default), ogd, adagrad, ftrl, ..."),
    option(
        "--set",
        "NAME=VALUE",
        "A parameter of the model or optimizer.",
        multiple=True,
        callback=_settings,
    ),
    option("--bits", "N", "The table has 2^N weights (default 20).", type=int),
    option("--cross", "A:B", "Cross columns; wildcards work.", multiple=True, callback=_many),
    option("--passes", "N", "Learn the rows N times; only the first is scored.", type=int),
    switch("--shuffle", "Take the passes after the first in random order."),
    option("--negatives-kept", "SHARE", "The log kept only this share of negatives.", type=float),
)
deciding = group(
    option(
        "--grid",
        "NAME=A,B",
        "Train every combination of these values in one pass, and keep the best.",
        multiple=True,
        callback=_grid,
    ),
    option("--by", "COLUMN", "Metrics for each value of a column.", multiple=True, callback=_many),
    option("--every", "SPAN", "Metrics for each window of so many rows, or a duration such as 1h."),
    option(
        "--guard", "warn|rollback", "Judge each window with a checkpoint; list or undo bad ones."
    ),
    switch("--monitor", "Report covariate shift and real drift, by column."),
    option("--report", "FILE", "Write the results as one HTML page."),
)
late_labels = group(
    option("--delay", "SPAN", "Labels arrive after this many rows, or a duration such as 30m."),
    option("--window", "SPAN", "No conversion within this time means a negative."),
    option("--delay-policy", "NAME", "corrected, wait, or instant (which leaks the future)."),
    option(
        "--conversions",
        "FILE",
        "A second log, with one row per conversion.",
        multiple=True,
        callback=_many,
    ),
    option("--on", "COLUMN", "The key that joins the two logs."),
    option("--as-of", "TIME", "The logs are complete up to this time."),
    switch("--flush", "The logs are complete: settle every pending row."),
    switch("--sort", "Order the rows by --time first."),
    option("--time-format", "FORMAT", "s, ms, us, ns, d, day-first, month-first or a %-pattern."),
    option("--max-pending", "SIZE", "The most memory for pending rows (default 4GB)."),
)
files = group(
    option("--format", "NAME", "csv, vw, libsvm, jsonl, arff, parquet or arrow."),
    option("--encoding", "NAME", "Of text files (default UTF-8)."),
    option("--separator", "CHAR", "Between cells; found from the file by default."),
    option("--decimal", "CHAR", "The decimal mark; found from the file by default."),
    click.option("--header/--no-header", default=None, help="Found from the file by default."),
)
running = group(
    option("--on-bad-row", "stop|skip", "What a bad row does (default stop)."),
    option("--rejects", "FILE", "Write the skipped rows here, with their reasons."),
    option("--threads", "N", "Threads in all; results do not depend on it.", type=int),
)
cluster = group(
    option("--workers", "N", "Work on N processes of this machine.", type=int),
    option("--scheduler", "ADDRESS", "Work on a running Dask cluster."),
)
sharding = group(
    option(
        "--shards",
        "N",
        "Learn N parts of the log side by side (default: one per worker).",
        type=int,
    ),
    option("--sync-every", "ROWS", "Merge the shards' models after this many rows each.", type=int),
    switch("--hogwild", "Let all threads learn one model, without locks. Not reproducible."),
)
saving = group(
    option("--save", "FILE", "Write the model, also if the run is cut short."),
    option("--resume", "FILE", "Go on from a saved model, with its settings."),
    option("--checkpoint-every", "ROWS", "Also save after this many rows.", type=int),
    option("--predictions", "FILE", "Write each row's prediction, made before learning it."),
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
