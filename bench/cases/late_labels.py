"""Replay with 432,000 rows pending: a 6-hour window over 20 rows a second."""

import time

from bench.clicklog import click_log, ours
from bench.harness import Result, case

ROWS, LATE = 2_000_000, "--mean-delay 1800 --drift-at 0.5"
WINDOW = "--time time --label-time label_time --window 6h"


@case
def against_no_delay(space):
    log = click_log(space, "tsv", ROWS, LATE)
    for optimizer in "auto", "adagrad":
        plain = ours(log, f"--optimizer {optimizer} --drop time,label_time")
        for policy in "corrected", "wait":
            run = ours(log, f"--optimizer {optimizer} {WINDOW} --delay-policy {policy}")
            yield Result(f"Delayed, {optimizer}, {policy}", "no delay", run.seconds, plain.seconds, 0.5)


@case
def against_river(space):
    from pyarrow import csv
    from river import evaluate, linear_model, metrics, optim

    log, rows = click_log(space, "tsv", ROWS, LATE), space.rows(500_000)
    table = csv.read_csv(log, parse_options=csv.ParseOptions(delimiter="\t"))[:rows]
    ids = [name for name in table.column_names if name[0] in "IC"]
    # River gets its rows already parsed and one-hot, and only the first of the log.
    pairs = [
        (dict.fromkeys((f"{name}={row[name]}" for name in ids), 1), bool(row["label"]))
        for batch in table.to_batches(10_000)
        for row in batch.to_pylist()
    ]
    model = linear_model.LogisticRegression(optim.AdaGrad(0.05))
    start = time.perf_counter()
    evaluate.progressive_val_score(pairs, model, metrics.LogLoss(), delay=space.rows(400_000))
    theirs = (time.perf_counter() - start) / rows
    for optimizer in "auto", "adagrad":
        seconds = ours(log, f"--optimizer {optimizer} {WINDOW} --delay-policy corrected").seconds
        per_row = seconds / space.rows(ROWS)
        yield Result(f"Delayed, {optimizer}", "river AdaGrad", per_row * 1e6, theirs * 1e6, 50, "µs/row")
