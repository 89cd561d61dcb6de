"""Sharded replays on a local Dask cluster: their quality, their speed, and what a round costs."""

import json
import math
import pickle
import time
from itertools import islice

import numpy as np

import streamcore as sc
from bench.clicklog import STREAMCORE, click_log, process
from bench.harness import Result, best_seconds, case
from streamcore.evaluation.options import Options
from streamcore.scaling.cluster import connected
from streamcore.scaling.replicas import TableReplica

ROWS, HELD_OUT_SHARE = 4_000_000, 0.05
OPTIMIZERS = "adagrad", "ftrl", "auto"
ALL_PAIRS = "C*:C*"
LEAST_SECONDS = 30
NETWORK_BYTES_PER_SECOND = 1.25e9  # 10 Gbit/s


def split_log(space, name, *counts):
    """Consecutive parts of the click log, each with the header."""
    paths = [space.folder / f"{name}-{n}-{space.seed}-{rows}.tsv" for n, rows in enumerate(counts)]
    with click_log(space, "tsv").open() as lines:
        header = next(lines)
        for path, rows in zip(paths, counts, strict=True):
            with path.open("w") as part:
                part.write(header)
                part.writelines(islice(lines, rows))
    return paths


def held_out_loss(model, log):
    metrics = sc.metrics.Classification()
    metrics.update_many(np.loadtxt(log, usecols=0, skiprows=1), sc.predict(model, log))
    return metrics.values["log_loss"]


@case
def quality(space):
    held_rows = int(space.rows(ROWS) * HELD_OUT_SHARE)
    train, held = split_log(space, "quality", space.rows(ROWS) - held_rows, held_rows)
    with connected(Options(workers=2)) as client:
        for optimizer in OPTIMIZERS:
            alone = sc.replay(train, label="label", optimizer=optimizer)
            theirs = held_out_loss(alone.model, held)
            for shards in 2, 8, 32:
                run = sc.replay(
                    train, label="label", optimizer=optimizer, client=client, shards=shards
                )
                ours = held_out_loss(run.model, held)
                prequential = run.metrics["log_loss"] / alone.metrics["log_loss"] - 1
                note = f"{ours / theirs - 1:+.3%} on {theirs:.5f}; prequential {prequential:+.3%}"
                work = f"Held-out loss, {optimizer}, {shards} shards"
                yield Result(work, "sequential", ours, theirs, 1 / 1.003, "", note)
    train.unlink()


@case
def two_workers(space):
    """Whole processes, the cluster's start included. The log repeats until one takes 30 s."""
    log = click_log(space, "tsv")

    def seconds(copies, *cluster):
        options = "--label", "label", "--cross", ALL_PAIRS, "--threads", 1, *cluster
        return process(*STREAMCORE, "replay", *[log] * copies, *options, repeats=1).seconds

    copies = math.ceil(LEAST_SECONDS * space.scale / seconds(1))
    one, two = seconds(copies, "--workers", 1), seconds(copies, "--workers", 2)
    work = f"All pairs of ids, {copies * space.rows(ROWS):,} rows, two workers"
    yield Result(work, "one worker", two, one, 1.7, note=f"no cluster: {seconds(copies):.1f} s")


@case
def hogwild(space):
    log = click_log(space, "tsv")

    def run(copies, *threads):
        options = "--label", "label", "--cross", ALL_PAIRS, "--json", *threads
        done = process(*STREAMCORE, "replay", *[log] * copies, *options, repeats=1)
        return done.seconds, json.loads(done.output.splitlines()[0])["metrics"]["log_loss"]

    copies = math.ceil(LEAST_SECONDS * space.scale / run(1, "--threads", 1)[0])
    one, two = run(copies, "--threads", 1), run(copies, "--threads", 2, "--hogwild")
    work = f"All pairs of ids, {copies * space.rows(ROWS):,} rows, two Hogwild threads"
    note = f"log loss {two[1]:.5f} against {one[1]:.5f}"
    note += f"; two threads without Hogwild: {run(copies, '--threads', 2)[0]:.1f} s"
    yield Result(work, "one thread", two[0], one[0], 1.5, note=note)


@case
def rounds(space):
    """The terms of the formula in docs/scaling.md, and its projections. Each line compares the
    projected time of a round with that of one process on the same rows."""
    rows = space.rows(1_000_000)
    start, *blocks = split_log(space, "rounds", rows, rows, rows)
    per_block = _seconds_per_block(start)
    for optimizer in "adagrad", "auto":
        model = sc.replay(start, label="label", optimizer=optimizer, threads=1).model
        client, shards = TableReplica(model), []
        for block in blocks:
            copy = TableReplica(model.clone())
            copy.follow(client.whole(), True)
            learning = sc.replay(block, model=copy.model, label="label", threads=1).seconds
            began = time.perf_counter()
            shards.append(copy.hand_over())
            handing = time.perf_counter() - began
        began = time.perf_counter()
        change = client.merge(shards)
        merging = (time.perf_counter() - began) / len(shards)
        following = best_seconds(lambda: copy.follow(change, False), 1)  # noqa: B023
        up, table = len(pickle.dumps(shards[0])), model.nbytes + 4 * 2**model.bits
        terms = (
            f"learn {learning:.3f} s, scan {handing + following:.3f} s, merge {merging:.3f} s, "
            f"task {per_block:.3f} s, up {up / 1e6:.1f} MB, down at most {table / 1e6:.1f} MB"
        )
        for workers in 16, 64, 256:
            network = (workers * up + (1 + math.log2(workers)) * table) / NETWORK_BYTES_PER_SECOND
            whole = learning + handing + following + workers * (merging + per_block) + network
            note = f"{workers * rows / whole / 1e6:.1f}M rows/s; {terms}"
            work = f"Projected round, {optimizer}, {workers} workers"
            yield Result(work, "one process", whole, workers * learning, 1, note=note)
    for path in start, *blocks:
        path.unlink()


def _seconds_per_block(log):
    """Dask's and our own fixed cost, from blocks and a table that are too small to matter."""
    small, shards, done = log.with_suffix(".small.tsv"), 8, []
    with log.open() as lines:
        small.write_text("".join(islice(lines, 20_000)))
    options = {"label": "label", "bits": 8, "shards": shards, "sync_every": 100}
    sc.replay(small, **options, workers=2, on_progress=lambda *_: done.append(time.perf_counter()))
    small.unlink()
    return float(np.median(np.diff(done))) / shards
