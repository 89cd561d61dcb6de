"""A first run that needs no data."""

import os
import shlex
from pathlib import Path
from typing import Any

from streamcore.evaluation.result import Run
from streamcore.evaluation.run import replay
from streamcore.storage.atomic import replacing
from streamcore.streams.clicks import click_log

SETTINGS = {
    "label": "sold",
    "time": "ts",
    "label_time": "sold_at",
    "window": "6h",
    "cross": "site:device",
}


def demo(
    folder: str | os.PathLike[str] = "streamcore-demo",
    rows: int = 300_000,
    seed: int = 0,
    **options: Any,
) -> Run:
    """Write a click log with late labels into `folder`, and replay it with any `options`."""
    import pyarrow as pa
    from pyarrow import csv

    columns = {
        name: pa.array(values, from_pandas=True) for name, values in click_log(rows, seed).items()
    }
    columns["sold_at"] = columns["sold_at"].cast(pa.int64())
    # A name of its own, so that no log of the user's is overwritten.
    log = Path(folder, "demo-clicks.csv")
    log.parent.mkdir(parents=True, exist_ok=True)
    with replacing(log) as stream:
        csv.write_csv(pa.table(columns), stream, csv.WriteOptions(quoting_style="none"))
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in SETTINGS.items())
    if notify := options.get("on_notice"):
        notify(f"wrote {rows:,} rows; running: streamcore replay {shlex.quote(str(log))} {flags}")
    return replay(log, **SETTINGS | options)
