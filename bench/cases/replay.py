"""The main job: whole processes on a 4,000,000-row click log."""

import shutil
import sys

from bench.clicklog import STREAMCORE, click_log, ours, process, vowpal_wabbit
from bench.harness import Result, case

ROWS = 4_000_000
ADAGRAD, VW_ADAGRAD = "--optimizer adagrad", "--adaptive -l 0.05"


def against_vw(space, work, suffix, options, vw_options, target, repeats=3):
    their_log = click_log(space, "vw.gz" if suffix.endswith(".gz") else "vw")
    theirs = vowpal_wabbit(their_log, space.rows(ROWS), vw_options, repeats)
    run = ours(click_log(space, suffix), options)
    note = f"log loss {run.loss:.5f} against {theirs.loss:.5f}"
    return Result(work, f"VW {vw_options}".strip(), run.seconds, theirs.seconds, target, note=note)


@case
def text(space):
    yield against_vw(space, "TSV, AdaGrad", "tsv", ADAGRAD, VW_ADAGRAD, 10)
    yield against_vw(space, "TSV, FTRL", "tsv", "--optimizer ftrl", "--ftrl", 10)
    yield against_vw(space, "TSV, default", "tsv", "", "", 5)
    yield against_vw(space, "VW text, AdaGrad", "vw", ADAGRAD, VW_ADAGRAD, 8)
    yield against_vw(space, "Parquet, AdaGrad", "parquet", ADAGRAD, VW_ADAGRAD, 6)


@case
def gzip(space):
    yield against_vw(space, "Gzipped TSV, AdaGrad", "tsv.gz", ADAGRAD, VW_ADAGRAD, 2, 1)


@case
def crosses(space):
    options = f"{ADAGRAD} --set learning_rate=0.01 --cross c:c", "--adaptive -l 0.01 -q cc"
    yield against_vw(space, "VW text, all pairs of ids", "vw", *options, 4, 1)


@case
def overheads(space):
    log = click_log(space, "tsv")
    plain = ours(log, ADAGRAD)
    writing = ours(log, f"{ADAGRAD} --predictions {space.folder / 'scores.csv'}")
    yield Result("With --predictions", "without", writing.seconds, plain.seconds, 1 / 1.3)

    small = space.folder / "small.tsv"
    with log.open() as lines:
        small.write_text("".join(line for line, _ in zip(lines, range(1001), strict=False)))
    short = process(*STREAMCORE, "replay", small, "--label", "label", repeats=20)
    numpy = process(sys.executable, "-c", "import numpy", repeats=20)
    yield Result("1,000 rows", "import numpy", short.seconds, numpy.seconds, 0.5)


@case
def memory(space):
    log, long = click_log(space, "tsv"), space.folder / "long.tsv"
    with long.open("wb") as target:
        for copy in range(10):
            with log.open("rb") as source:
                target.write(source.readline() * (copy == 0))
                shutil.copyfileobj(source, target)
    allowed = 2**22 * 16 / 2**20 + 100
    for rows, path in (400_000, click_log(space, "tsv", 400_000)), (10 * ROWS, long):
        work = f"Peak memory, {space.rows(rows):,} rows"
        yield Result(work, "table + 100 MB", ours(path, ADAGRAD).megabytes, allowed, 1, "MB")
    long.unlink()
