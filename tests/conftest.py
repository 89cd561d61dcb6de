import os
import subprocess
import sys
from collections import Counter
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import streamcore as sc

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

SHARED = Path(os.environ.get("STREAMCORE_SHARED", Path(__file__).parents[2] / "shared"))

DURATIONS = "streamcore/durations"
durations = Counter()


def pytest_addoption(parser):
    parser.addoption(
        "--quickest",
        type=float,
        metavar="SECONDS",
        help="Run as many tests as took this long in all, when last run without sanitizers.",
    )


def pytest_runtest_logreport(report):
    durations[report.nodeid] += report.duration


def pytest_sessionfinish(session):
    config = session.config
    is_worker = hasattr(config, "workerinput")
    if hasattr(config, "cache") and not is_worker and "STREAMCORE_CHECKED" not in os.environ:
        config.cache.set(DURATIONS, config.cache.get(DURATIONS, {}) | durations)


def pytest_collection_modifyitems(config, items):
    if seconds := config.getoption("quickest"):
        known = config.cache.get(DURATIONS, {})
        took = {item: known.get(item.nodeid, 0) for item in items}
        by_time = sorted(items, key=took.get)
        totals = accumulate(map(took.get, by_time))
        left_out = {item for item, total in zip(by_time, totals, strict=True) if total > seconds}
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is kept beside the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data sets are not here")
    return SHARED / "data"


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file in the test's folder, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def replayed(tmp_path):
    """Replay, and return the run with its predictions; NaN stands for an empty one."""

    def replayed(data, **options):
        path = tmp_path / "replayed-predictions.csv"
        run = sc.replay(data, predictions=path, **options)
        lines = path.read_text().split()[1:]
        return run, np.array([float(line.strip('"') or "nan") for line in lines])

    return replayed


@pytest.fixture
def command(tmp_path):
    """Run the command line in the test's folder."""

    def command(*arguments, **more):
        line = [sys.executable, "-m", "streamcore", *map(str, arguments)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, **more)

    return command


@pytest.fixture(scope="session")
def clicks():
    """A small log with ids, counts, decimals, blanks, times and late labels. Do not change it."""
    import pandas as pd

    frame = pd.DataFrame(sc.streams.click_log(6000, seed=3, hours=30))
    frame.loc[::7, "country"] = None
    frame.loc[::11, "visits"] = None
    return frame
