"""The work that is counted. Run under callgrind, this module prints each case's name as it ends."""

import gc
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

import streamcore as sc
from bench import formats
from bench.subjects import steps, subjects, table
from streamcore.evaluation.options import POLICIES
from streamcore.models.batches import matrix_batch
from streamcore.schema.plan import Plan
from streamcore.sources.base import ReadOptions
from streamcore.sources.files import Inputs
from streamcore.sources.pipeline import read_batches

ROWS = 2000
# Small enough that trees grow, and windows and budgets fill, within so few rows.
PARAMETERS = {"bits": 14, "n_trees": 3, "n_models": 3, "grace_period": 50, "tie_threshold": 0.3}
PARAMETERS |= {"window": 800, "check_period": 200, "budget": 64}

Case = tuple[str, Callable[[], object]]


def kernel_cases(rows: int) -> Iterator[Case]:
    X, y, _ = table(rows)
    # Each value moves to one of a thousand columns of its own, as categories would.
    scattered = sparse.csr_array(X)
    places = 1000 * scattered.indices + (999 * scattered.data).astype(scattered.indices.dtype)
    scattered = sparse.csr_array((scattered.data, places, scattered.indptr))
    for name, make in subjects(**PARAMETERS):
        subject = make()
        yield from ((f"{name}: {step}", work) for step, work in steps(subject, rows).items())
        if "bits" in subject.params:
            yield f"{name}: learn_many, sparse", partial(make().learn_many, scattered, y > 0.8)
    yield from table_cases(scattered, y > 0.8)
    domain = sc.convex.Simplex(X.shape[1])
    yield "Simplex: project", lambda: list(map(domain.project, X[: rows // 10]))


def table_cases(X: Any, y: Any) -> Iterator[Case]:
    """What is done with a trained table, or done for it."""
    crossed = sc.linear.LogisticRegression(bits=14, cross="*:*")
    yield "crossing ahead", partial(crossed._learner.preparer(), matrix_batch(X))
    for optimizer in "auto", "adagrad", "ftrl":
        (model := sc.linear.LogisticRegression(optimizer, bits=14)).learn_many(X, y)
        yield f"export-{optimizer}: predict_many", partial(_exported(model).predict_many, X)
        yield f"logistic-{optimizer}: merge", partial(model.copy().merge, model)


def _exported(model: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return sc.export(model, Path(folder, "small.sc")).model


class _InPython:
    """A learner that does nothing, so that only its adapter is counted."""

    def learn_one(self, x: object, y: object) -> None:
        pass

    def predict_one(self, x: object) -> float:
        return 0.0


def _read(log: Any, plan: Plan) -> None:
    with closing(Inputs(log, ReadOptions())) as inputs:
        for _ in read_batches(inputs[0], plan, threads=1, spare=[]):
            pass


def reader_cases(logs: dict[str, Any]) -> list[Case]:
    cases: list[Case] = [
        (f"read: {kind}", partial(_read, log, formats.plan_for(log))) for kind, log in logs.items()
    ]
    replay = partial(sc.replay, logs["csv"], bits=14, threads=1, on_notice=lambda notice: None)
    cases += [
        (f"replay: {name}", partial(replay, label="label", drop=["sold_at"], **options))
        for name, options in {
            "plain": {},
            "delay": {"delay": 50},
            "monitor": {"monitor": True},
            "slices and guard": {"by": "site", "every": 400, "guard": "rollback"},
            "sweep": {"optimizer": "ftrl", "grid": {"alpha": [0.05, 0.1, 0.2, 0.4]}},
        }.items()
    ]
    model = replay(label="label", drop=["sold_at"]).model
    cases.append(("explain", partial(sc.explain, model, logs["csv"], sample=200, threads=1)))
    cases.append(
        ("replay: Python learner", partial(replay, label="price", model=_InPython(), bits=None))
    )
    late = partial(replay, time="ts", label_time="sold_at", window="10m", drop=["label"])
    return cases + [(f"replay: {name}", partial(late, delay_policy=name)) for name in POLICIES]


def write_logs(folder: Path) -> dict[str, Any]:
    logs: dict[str, Any] = {k: formats.write_log(folder, k, ROWS) for k in formats.TEXT_FORMATS}
    logs["dicts"] = formats.records(ROWS)
    logs["frame"] = pa.Table.from_pylist(logs["dicts"])
    logs["parquet"] = folder / "log.parquet"
    pq.write_table(logs["frame"], logs["parquet"])
    return logs


def start_counting() -> None:
    """Until now callgrind has run without counting, which is ten times faster."""
    line = ["vgdb", "--max-invoke-ms=0", f"--pid={os.getpid()}", "instrumentation", "on"]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as request:
        while request.poll() is None:  # Valgrind listens only while its program is running.
            pass


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        readers = reader_cases(write_logs(Path(folder)))
        for _, work in *kernel_cases(20), *readers:  # Whatever is imported on first use.
            work()
        cases = [*kernel_cases(ROWS), *readers]
        gc.disable()
        start_counting()
        for name, work in cases:
            os.getpgrp()  # Callgrind is told to zero its counts at this call...
            work()
            os.getppid()  # ...and to write them out at this one.
            print(name)


if __name__ == "__main__":
    main()
