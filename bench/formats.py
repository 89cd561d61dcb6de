"""One small log in every format, with a column of each role: input for the gate and the fuzzer."""

import csv
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from _streamcore.reading.encoder import Kind
from streamcore.evaluation.run import inspect
from streamcore.schema.plan import ColumnPlan, Plan

Rows = list[dict[str, Any]]


def records(rows: int) -> Rows:
    draws = np.random.RandomState(0).randint(0, 10**6, (rows, 6)).tolist()
    return [
        {
            "ts": 1_772_323_200 + 10 * i,
            "sold_at": 1_772_323_200 + 10 * i + c % 500 if a % 5 + b % 3 < 2 else None,
            "site": f"site-{a % 50}",
            "user": f"{b % 997 * 2654435761:020x}",
            "ad_id": c % 300,
            "visits": 10**6 // (d + 1) if d % 9 else None,
            "hour": i % 24,
            "price": e % 10**4 / 100,
            "tags": "|".join("abcdefg"[f % 4 : f % 4 + 1 + a % 3]),
            "title": f'Word{d % 89} and "w{e % 97}", then é{f % 83}',
            "label": int(a % 5 + b % 3 < 2),
        }
        for i, (a, b, c, d, e, f) in enumerate(draws)
    ]


def _csv(rows: Rows) -> str:
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _vw(rows: Rows) -> str:
    line = "{} 2 'r{ts} |ids {site} {user} a{ad_id} |n:0.5 price:{price} hour:{hour} | {title}\n"
    return "".join(line.format(2 * row["label"] - 1, **row) for row in rows)


def _libsvm(rows: Rows) -> str:
    line = "{label} qid:7 1:{price} 2:{hour} 1{ad_id}:1 900000:-{price}e-3 # {site}\n"
    return "".join(line.format(**row) for row in rows)


def _jsonl(rows: Rows) -> str:
    nested = (row | {"tags": row["tags"].split("|"), "at": {"hour": row["hour"]}} for row in rows)
    return "".join(json.dumps(row) + "\n" for row in nested)


def _arff(rows: Rows) -> str:
    kinds = {name: "string" if isinstance(v, str) else "numeric" for name, v in rows[0].items()}
    lines = [f"@attribute {name} {kind}" for name, kind in (kinds | {"label": "{0,1}"}).items()]
    data = [",".join("?" if v is None else repr(v) for v in row.values()) for row in rows]
    return "\n".join(["@relation log", *lines, "@data", *data, ""])


TEXT_FORMATS: dict[str, Callable[[Rows], str]] = {
    "csv": _csv,
    "vw": _vw,
    "libsvm": _libsvm,
    "jsonl": _jsonl,
    "arff": _arff,
}


def write_log(folder: Path, kind: str, rows: int) -> Path:
    path = folder / f"log.{kind}"
    path.write_bytes(TEXT_FORMATS[kind](records(rows)).encode())
    return path


def plan_for(log: Any) -> Plan:
    """What a replay would read from the log, so that a reader can run with no learner behind it."""
    facts = [ColumnPlan("label", Kind.NUMBER_LABEL)]
    if isinstance(log, Path) and log.suffix in (".vw", ".libsvm"):
        return Plan(None, facts)
    return Plan(inspect(log, label="label", drop=["sold_at"], on_notice=lambda notice: None), facts)
