"""Detectors beside river and MOA. `python -m bench.cases.drift` prints their alarms and delays."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import streamcore as sc
from bench.harness import Result, Workspace, best_seconds, case
from bench.moa import time_java
from bench.updates import update_seconds

MOA_ADWIN = """
var detector = new moa.classifiers.core.driftdetection.ADWIN();
for (double value : rows[0]) detector.setInput(value);
return detector.getNumberDetections();
"""


def river_detectors() -> dict[str, Any]:
    from river import drift

    return {"ADWIN": drift.ADWIN, "DDM": drift.binary.DDM, "PageHinkley": drift.PageHinkley}


def errors(space: Workspace) -> np.ndarray:
    """Mistakes of a model whose error rate moves between 0.2 and 0.4 every 100,000 rows."""
    rows = space.rows(2_000_000)
    rates = np.where(np.arange(rows) // 100_000 % 2, 0.4, 0.2)
    return (np.random.default_rng(space.seed).random(rows) < rates).astype(float)


def batch_seconds(name: str, values: np.ndarray) -> float:
    return best_seconds(lambda: getattr(sc.drift, name)().update_many(values))


@case
def detectors(space: Workspace) -> Iterator[Result]:
    values = errors(space)
    listed = values.tolist()
    for name, peer in river_detectors().items():
        theirs = update_seconds(peer, listed)
        ours = update_seconds(getattr(sc.drift, name), listed)
        yield Result(f"{name}, per call", "river", ours, theirs, 2)
        yield Result(f"{name}, batch", "river", batch_seconds(name, values), theirs, 5)


@case
def moa(space: Workspace) -> Iterator[Result]:
    values = errors(space)
    theirs = time_java(MOA_ADWIN, values)
    note = f"{len(sc.drift.ADWIN().update_many(values))} alarms; MOA {theirs.outcome:.0f}"
    yield Result(
        "ADWIN, batch", "MOA", batch_seconds("ADWIN", values), theirs.seconds, 5, note=note
    )


def alarms(detector: Any, values: np.ndarray) -> np.ndarray:
    if isinstance(detector, sc.drift.Detector):
        return detector.update_many(values)
    fired = (detector.update(value) or detector.drift_detected for value in values.tolist())
    return np.flatnonzero(np.fromiter(fired, bool))


def false_alarms(make: Any, rate: float) -> float:
    """Per million rows, over 100 streams of 50,000."""
    streams = (np.random.default_rng(seed).random(50_000) < rate for seed in range(100))
    return sum(len(alarms(make(), stream.astype(float))) for stream in streams) / 5


def median_delay(make: Any, after: float) -> float:
    """Over 200 streams. The change comes near row 10,000, so that no clock is favoured."""
    delays = []
    for seed in range(200):
        change = 10_000 + seed
        rates = np.repeat([0.2, after], [change, 5000])
        values = np.random.default_rng(seed).random(len(rates)) < rates
        fired = alarms(make(), values.astype(float)) - change + 1
        delays.append(min(fired[fired > 0], default=np.inf))
    return float(np.median(delays))


def print_quality() -> None:
    print(
        "| Detector | False alarms per million at 0.01 | 0.2 | 0.5 | Delay, 0.2 to 0.3 | to 0.5 |"
    )
    print("|---" * 6 + "|")
    for name, peer in river_detectors().items():
        for label, make in (name, getattr(sc.drift, name)), (f"river's {name}", peer):
            cells = [f"{false_alarms(make, rate):.1f}" for rate in (0.01, 0.2, 0.5)]
            cells += [f"{median_delay(make, after):,.0f}" for after in (0.3, 0.5)]
            print(f"| {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print_quality()
