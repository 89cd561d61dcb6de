"""Each command is a thin shell over the Python function of the same name."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import streamcore as sc
from streamcore.cli import options
from streamcore.cli.display import Progress, run_summary, schema_table
from streamcore.evaluation.interrupts import Terminated
from streamcore.evaluation.shown import printable


@contextmanager
def reporting() -> Iterator[dict[str, Any]]:
    """Gives the options that report to the terminal, and turns errors into messages."""
    try:
        with Progress() as progress:
            yield {"on_notice": progress.notice, "on_progress": progress.update}
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or Python complains as it exits.
        sys.exit(141)
    except (ValueError, OSError, MemoryError, KeyboardInterrupt) as error:
        message, status = f"Error: {error}", 1
        if isinstance(error, KeyboardInterrupt):
            message, status = "Interrupted.", 143 if isinstance(error, Terminated) else 130
        elif isinstance(error, OSError) and error.filename:
            message = f"Error: {error.filename}: {error.strerror}"
        for line in message, *getattr(error, "__notes__", ()):
            click.echo(printable(line), err=True)
        sys.exit(status)


def show_json(value: Any) -> None:
    import orjson

    click.echo(orjson.dumps(value))


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(sc.__version__, prog_name="streamcore")
def streamcore() -> None:
    """Replay logs into a leak-free evaluation and a usable model. Try: streamcore demo"""


@streamcore.command()
@click.argument("logs", nargs=-1)
@options.columns
@options.learning
@options.deciding
@options.saving
@options.late_labels
@options.files
@options.running
@options.cluster
@options.sharding
@options.as_json
def replay(logs: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Predict each row of LOGS, score the prediction, then learn from the row.

    LOGS are files, globs or folders; - is stdin. A resumed run that only settles pending rows
    needs none.
    """
    if not logs and not settings["resume"]:
        raise click.UsageError("Missing argument 'LOGS...'.")
    with reporting() as terminal:
        run = sc.replay(logs, **settings, **terminal)
    if as_json:
        show_json(run.to_json())
    else:
        summary = run_summary(run, settings["save"], settings["report"])
        click.echo(summary, err=settings["predictions"] == "-")


@streamcore.command()
@click.argument("model")
@click.argument("logs", nargs=-1, required=True)
@click.option("-o", "--output", default="-", metavar="FILE", help="A CSV file (default stdout).")
@options.files
@options.running
@options.cluster
def predict(model: str, logs: tuple[str, ...], **settings: Any) -> None:
    """Write MODEL's prediction for each row of LOGS."""
    with reporting() as terminal:
        sc.predict(model, logs, **settings, **terminal)


@streamcore.command()
@click.argument("logs", nargs=-1, required=True, metavar="LOGS|MODEL")
@click.option("-o", "--output", metavar="FILE", help="Write the roles as TOML, for --schema.")
@options.columns
@options.files
@options.as_json
def inspect(logs: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Show each column's role, and why."""
    with reporting():
        schema = sc.inspect(logs[0] if len(logs) == 1 else logs, **settings)
    if as_json:
        show_json(schema.to_json())
    else:
        click.echo(schema_table(schema))


@streamcore.command()
@click.option("--folder", default="streamcore-demo", show_default=True, help="For the files.")
@click.option("--rows", default=300_000, show_default=True)
@click.option("--seed", default=0, show_default=True)
@options.as_json
def demo(as_json: bool, **settings: Any) -> None:
    """Write a click log whose labels arrive late, replay it, and write a report."""
    from streamcore.evaluation.demo import MODEL, REPORT

    with reporting() as terminal:
        run = sc.demo(**settings, **terminal)
    if as_json:
        show_json(run.to_json())
    else:
        click.echo(run_summary(run, *(str(Path(settings["folder"], n)) for n in (MODEL, REPORT))))
