"""Sweeps, and what the guard, slices and the report cost, on the 4,000,000-row click log."""

import json

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from bench.cases.replay import ROWS
from bench.clicklog import STREAMCORE, click_log, ours, process, vowpal_wabbit
from bench.harness import Result, case

ROWS_PER_HOUR = 72_000
SWEEPS = {
    "FTRL": ("--optimizer ftrl", "--grid alpha=0.02,0.05,0.1,0.2 --grid l1=0,1", "--ftrl"),
    "AdaGrad": (
        "--optimizer adagrad",
        "--grid learning_rate=0.005,0.01,0.02,0.03,0.05,0.1,0.2,0.5",
        "--adaptive -l 0.05",
    ),
    "the default, over crosses": (
        "",
        "--grid cross=none,C6:C17,C14:C23,C6:C17+C14:C23,C1:C2,C5:C6,C9:C20,I1:C9",
        "",
    ),
}


@case
def sweeps(space):
    log = click_log(space, "tsv")
    for name, (options, grid, vw_options) in SWEEPS.items():
        one, eight = ours(log, options), ours(log, f"{options} {grid}")
        assert len(json.loads(eight.output)["leaderboard"]) == 8
        yield Result(f"Eight settings of {name}", "one setting", eight.seconds, one.seconds, 1 / 4)
        vw = vowpal_wabbit(click_log(space, "vw"), space.rows(ROWS), vw_options)
        yield Result(
            f"Eight settings of {name}", "8 × one VW run", eight.seconds, 8 * vw.seconds, 20
        )


def timed_log(space):
    """The click log with a time, at 20 rows a second."""
    path = space.folder / f"timed-{space.rows(ROWS)}-{space.seed}.tsv"
    if not path.exists():
        table = parquet.read_table(click_log(space, "parquet"))
        times = pa.array(1_700_000_000 + np.arange(len(table)) * 3600 // ROWS_PER_HOUR)
        plain = csv.WriteOptions(delimiter="\t", quoting_style="none")
        csv.write_csv(table.add_column(1, "time", times), path, plain)
    return path


@case
def watching(space):
    """By each run's own clock, which stops before the report is drawn."""

    def seconds(options):
        line = "replay", timed_log(space), "--label=label", "--time=time", "--json"
        runs = (process(*STREAMCORE, *line, *options.split(), repeats=1) for _ in range(3))
        return min(json.loads(run.output)["seconds"] for run in runs)

    watchers = f"--by C6 --every 1h --guard rollback --report {space.folder / 'report.html'}"
    for options in "", "--bits 22", "--optimizer adagrad --bits 22", "--optimizer ftrl":
        work = f"Guard, slices and report: {options or 'defaults'}"
        yield Result(work, "without", seconds(f"{options} {watchers}"), seconds(options), 1 / 1.5)
