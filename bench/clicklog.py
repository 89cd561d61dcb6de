"""The generated click logs, and whole processes timed on them."""

import gzip
import json
import re
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bench.harness import Workspace

STREAMCORE = (sys.executable, "-m", "streamcore")
REPEATS = 3


def click_log(space: Workspace, suffix: str, rows: int = 4_000_000, options: str = "") -> Path:
    """A Criteo-shaped log as tsv, vw, parquet, tsv.gz or vw.gz, written on first use."""
    stem = space.folder / f"clicks-{space.rows(rows)}-{space.seed}{re.sub(r'[ .-]+', '_', options)}"
    path = Path(f"{stem}.{suffix}")
    if not path.exists() and suffix.endswith(".gz"):
        plain = click_log(space, suffix.removesuffix(".gz"), rows, options)
        with plain.open("rb") as source, gzip.open(path, "wb", compresslevel=1) as target:
            shutil.copyfileobj(source, target)
    elif not path.exists():
        sizes = ["--rows", str(space.rows(rows)), "--seed", str(space.seed)]
        line = [space.shared / "tools/make_clicks.py", stem, *sizes, "--formats", suffix]
        subprocess.run([sys.executable, *line, *options.split()], check=True, capture_output=True)
    return path


class Process(NamedTuple):
    seconds: float
    output: str
    loss: float = 0.0


def process(*line: object, repeats: int = REPEATS) -> Process:
    """The fastest of several runs of a command."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        done = subprocess.run(list(map(str, line)), capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        runs.append(Process(time.perf_counter() - start, done.stdout + done.stderr))
    return min(runs)


@cache
def ours(log: Path, options: str) -> Process:
    label = [] if ".vw" in log.suffixes else ["--label", "label"]
    run = process(*STREAMCORE, "replay", log, *label, "--bits", 22, "--json", *options.split())
    return run._replace(loss=json.loads(run.output)["metrics"]["log_loss"])


@cache
def vowpal_wabbit(
    log: Path, rows: int, options: str, repeats: int = REPEATS, bits: int = 22
) -> Process:
    line = ["-m", "vowpalwabbit", "-d", log, "-b", bits, "--loss_function", "logistic"]
    run = process(sys.executable, *line, *options.split(), repeats=repeats)
    if f"number of examples = {rows}\n" not in run.output:  # It exits with 0 on errors.
        raise RuntimeError(run.output)
    return run._replace(loss=float(re.search(r"average loss = (\S+)", run.output)[1]))


def peak_megabytes(*line: object) -> float:
    """Through a small process in between, because a child inherits its parent's peak."""
    code = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(process(sys.executable, "-c", code, *line, repeats=1).output) / 1024
