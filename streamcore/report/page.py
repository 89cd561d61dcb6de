"""The report: one HTML file that needs no network and runs no script."""

import base64
import io
import os
import warnings
from collections.abc import Callable
from typing import Any

import jinja2
import matplotlib

import streamcore
from streamcore.evaluation import shown
from streamcore.evaluation.options import flag
from streamcore.evaluation.result import Run
from streamcore.report import plots, timelines
from streamcore.storage.atomic import replacing

MOST_TABLE_ROWS = 1000
# Text stays text, so the browser's fonts cover every script. The salt makes the file repeatable.
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "streamcore", "text.usetex": False}


def write(run: Run, path: str | os.PathLike[str]) -> None:
    """Write the run's report. An existing file is replaced atomically."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streamcore.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: shown.printable(value) if type(value) is str else value,
    )
    tables = run.tables
    page = environment.get_template("page.html").render(
        run=run,
        version=streamcore.__version__,
        model=repr(run.model),
        figures=_headline_figures(run),
        settings=_settings(run),
        policy=shown.POLICIES.get(run.settings.get("delay_policy", "")),
        plot=lambda name, **options: _image(run, name, options),
        has_means=bool(tables["curve"]) and "observed" in tables["curve"][0],
        leaderboard=shown.shown_table("leaderboard", tables["leaderboard"]),
        windows=shown.shown_table("windows", tables["windows"]),
        segments={
            column: shown.shown_table("segments", rows)
            for column in run.settings.get("by", ())
            if (rows := [row for row in tables["segments"] if row["column"] == column])
        },
        most_rows=MOST_TABLE_ROWS,
    )
    with replacing(path) as stream:
        stream.write(page.encode())


def _image(run: Run, name: str, options: dict[str, Any]) -> str:
    """As the source of an <img>, within which an SVG can run and load nothing."""
    plot: Callable[..., Any] = getattr(timelines, name, None) or getattr(plots, name)
    image = io.BytesIO()
    with matplotlib.rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plot(run, **options).figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def _headline_figures(run: Run) -> list[tuple[str, str, str]]:
    """Title, value and note. Accuracy says little about rare positives, so AUC takes its place."""
    figures = [
        (title, shown.metric_text(name, run.metrics[name]), shown.metric_note(name, run.metrics))
        for name, (title, _) in shown.METRICS.items()
        if name in run.metrics and not (name == "accuracy" and "auc" in run.metrics)
    ]
    return [*figures, ("Rows", f"{run.rows:,}", "; ".join(shown.row_counts(run)) or "all scored")]


def _settings(run: Run) -> dict[str, str]:
    def text(name: str, value: Any) -> str:
        if name in ("delay", "window", "every"):
            return shown.span_text(value)
        if isinstance(value, dict):
            return shown.settings_text(value)
        return ", ".join(map(str, value)) if isinstance(value, list) else str(value)

    return {flag(name): text(name, value) for name, value in run.settings.items()}
