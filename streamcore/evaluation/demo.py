"""A first run that needs no data."""

import os
import shlex
from pathlib import Path
from typing import Any

from streamcore.evaluation.options import flag
from streamcore.evaluation.result import Run
from streamcore.evaluation.run import replay
from streamcore.storage.atomic import replacing
from streamcore.streams.clicks import click_log

# Names of their own, so that no file of the user's is overwritten.
LOG, MODEL, REPORT = "demo-clicks.csv", "demo-model.sc", "demo-report.html"
BOT_HOUR = 33
SETTINGS: dict[str, Any] = {
    "label": "sold",
    "time": "ts",
    "label_time": "sold_at",
    "window": "6h",
    "grid": {"optimizer": ["auto", "ftrl"], "cross": ["none", "site:device", "ad:country"]},
    "by": "device",
    "every": "1h",
    "guard": "rollback",
}


def demo(
    folder: str | os.PathLike[str] = "streamcore-demo",
    rows: int = 300_000,
    seed: int = 0,
    **options: Any,
) -> Run:
    """Write a click log into `folder`, and replay it into a model and a report there.

    The log drifts, its labels are late, and a bot spoils one hour. `options` go to `replay`.
    """
    import pyarrow as pa
    from pyarrow import csv

    generated = click_log(rows, seed, bot_hour=BOT_HOUR)
    columns = {name: pa.array(values, from_pandas=True) for name, values in generated.items()}
    columns["sold_at"] = columns["sold_at"].cast(pa.int64())
    log = Path(folder, LOG)
    log.parent.mkdir(parents=True, exist_ok=True)
    with replacing(log) as stream:
        csv.write_csv(pa.table(columns), stream, csv.WriteOptions(quoting_style="none"))
    settings = SETTINGS | {"bits": 18, "save": Path(folder, MODEL), "report": Path(folder, REPORT)}
    if notify := options.get("on_notice"):
        notify(f"wrote {rows:,} rows; running: {_command(log, settings)}")
    return replay(log, **settings | options)


def _command(log: Path, settings: dict[str, Any]) -> str:
    words = ["streamcore", "replay", str(log)]
    for name, value in settings.items():
        values = [f"{k}={','.join(v)}" for k, v in value.items()] if name == "grid" else [value]
        words += [word for each in values for word in (flag(name), str(each))]
    return shlex.join(words)
