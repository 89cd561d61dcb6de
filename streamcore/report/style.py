"""What all plots have in common."""

from typing import Any

from matplotlib.figure import Figure

from streamcore.evaluation.result import Run
from streamcore.evaluation.shown import printable
from streamcore.evaluation.tables import Table

MODEL, BASELINE, OBSERVED, ALARM, DRIFT = "#2563eb", "#94a3b8", "#0f172a", "#dc2626", "#d97706"
GRID, TEXT = "#e2e8f0", "#475569"
SIZE = (5.6, 3.0)  # inches
LONGEST_LABEL = 44


def table_of(run: Run, name: str, needs: str) -> Table:
    if not run.tables[name]:
        raise ValueError(f"this run has no {name}: it needs {needs}")
    return run.tables[name]


def loss_of(run: Run) -> tuple[str, str]:
    """The name of the run's loss, and its title."""
    return ("log_loss", "Log loss") if "log_loss" in run.metrics else ("rmse", "RMSE")


def styled(axes: Any, height: float = SIZE[1]) -> Any:
    """These axes, or those of a new figure."""
    if axes is None:
        axes = Figure((SIZE[0], height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(BASELINE)
    axes.tick_params(color=BASELINE, labelcolor=TEXT, labelsize=9)
    for axis in axes.xaxis, axes.yaxis:
        axis.label.set(color=TEXT, size=9)
    axes.grid(color=GRID, linewidth=0.6)
    axes.set_axisbelow(True)
    return axes


def add_legend(axes: Any) -> None:
    """Above the plot, where it hides nothing."""
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=4,
        frameon=False,
        fontsize=9,
        labelcolor=TEXT,
        borderaxespad=0.1,
        columnspacing=1.2,
        handlelength=1.4,
    )


def name_rows(axes: Any, names: list[str]) -> None:
    """From the top down. A $ in users' text would otherwise start a formula."""
    shown = [printable(name) for name in names]
    shown = [n if len(n) <= LONGEST_LABEL else f"{n[: LONGEST_LABEL - 1]}…" for n in shown]
    axes.set_yticks(range(len(names)), shown, parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(visible=False, axis="y")
