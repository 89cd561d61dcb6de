"""Any bytes, and any dicts, give rows or a clear error."""

import datetime
import decimal
import math
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import atheris
import numpy as np

import streamcore as sc
from _streamcore.core.batch import Batch
from bench import formats
from streamcore.sources import text
from streamcore.sources.base import Parser, ReadOptions
from streamcore.sources.files import open_file
from streamcore.sources.memory import memory_source

GOOD_ROWS = 200
# A whole replay costs as much as hundreds of runs of a tokenizer, so only some inputs get one.
REPLAY_ONE_IN = 64
REPLAYS: list[dict[str, Any]] = [
    {},
    {"cross": "*:*"},
    {"by": "site,tags", "every": 3},
    {"model": "hoeffding-tree"},
    {"model": "linear", "monitor": True},
    {"model": "softmax", "delay": 2},
    {"time": "ts", "label_time": "sold_at", "window": "5m"},
    {"decimal": ",", "weight": "hour"},
    {"encoding": "latin-1", "on_bad_row": "stop"},
]
WORDS = [
    *(b"NA", b"null", b"true", b"nan", b"-inf", b"1e999", b"1e-999", b"9" * 20, b"0." + b"0" * 40),
    *(b'""', b"\r\n", b"\xef\xbb\xbf", b"\xc2\xa0", b"\xf0\x9f\x98\x80", b"\\ud800", b"1,234.5"),
    *(b"2026-03-01T12:00:00.5+01:00", b"sep=;\n", b"qid:", b"{0 1, 10 1}", b"@attribute", b"@data"),
    *(b"0.00012345678901234567", b"\\u00e9", b'{"at": {"hour": [1]}}', b"false"),
]


def drain(parser: Parser) -> None:
    while parser.fetch():
        parser.parse(Batch())  # A new batch has the least room, so an overrun shows soonest.


def replay_some(data: bytes, log: Any) -> None:
    choice, rest = divmod(zlib.crc32(data), REPLAY_ONE_IN)
    if not rest:
        options = {"label": "label", "on_bad_row": "skip"} | REPLAYS[choice % len(REPLAYS)]
        try:
            sc.replay(log(), threads=1, bits=None if "model" in options else 6, **options)
        except ValueError as error:
            # Subclasses such as UnicodeError come from libraries, and name no place.
            if type(error) not in (ValueError, sc.InputError):
                raise


class Text:
    """Each input is read as more rows of a good file. Some are also replayed as a whole file."""

    words = WORDS

    def __init__(self, kind: str, scratch: Path) -> None:
        text.CHUNK_BYTES = 256  # So that rows meet the ends of chunks, and outgrow them.
        self.kind, self.path = kind, scratch / f"input.{kind}"
        good = formats.write_log(scratch, kind, GOOD_ROWS)
        self.plan = formats.plan_for(good)
        self.header = b"".join(good.read_bytes().splitlines(True)[:-GOOD_ROWS])
        self.sources = [open_file(str(good), ReadOptions(decimal=mark)) for mark in ".,"]
        self.parsers = [source.parsers(self.plan)() for source in self.sources]

    def seeds(self) -> Iterator[bytes]:
        for rows in 1, 2, 8:
            whole = formats.TEXT_FORMATS[self.kind](formats.records(rows)).encode()
            yield from (whole, whole.removeprefix(self.header), whole.replace(b",", b"\t"))

    def __call__(self, data: bytes) -> None:
        if isinstance(self.parsers[0], text.ChunkParser):
            self.sources[len(data) % 2].stream.put_back(data)
            drain(self.parsers[len(data) % 2])
        else:  # A source of lines cannot go on once it has ended.
            path = self.written(self.header * (len(data) % 2) + data)
            with suppress(sc.InputError), closing(open_file(path, ReadOptions())) as source:
                drain(source.parsers(self.plan)())
        replay_some(data, lambda: self.written(self.header * (len(data) % 2) + data))

    def written(self, content: bytes) -> str:
        self.path.write_bytes(content)
        return str(self.path)


ODD_VALUES = [
    *(None, True, math.nan, math.inf, -0.0, 2**63, -(2**64), 10**400, 1j, b"\xff", "\ud800", ""),
    *(np.float32(1.5), np.uint64(2**64 - 1), np.bool_(True), np.str_("a"), np.datetime64("NaT")),
    *(np.arange(3), np.zeros((2, 2)), np.array(1.0), decimal.Decimal("NaN"), frozenset("ab")),
    *(datetime.date.min, datetime.datetime.max, datetime.timedelta(1), "a|b " * 300, [1] * 300),
]


class Records:
    """Dicts of any Python values, for models with a schema and without."""

    words = WORDS

    def __init__(self) -> None:
        good = formats.records(GOOD_ROWS)
        self.plan, self.names = formats.plan_for(good), [*good[0], 0, 1, -1, 2**32, None, (1, 2)]
        self.models = [
            sc.linear.LogisticRegression(bits=6, cross=["site:tags"]),
            sc.replay(good, label="label", bits=6).model,
            sc.replay(good, label="label", model="hoeffding-tree").model,
        ]

    def seeds(self) -> Iterator[bytes]:
        return (np.random.RandomState(seed).bytes(60) for seed in range(20))

    def record(self, draw: Any, depth: int) -> dict[Any, Any]:
        def name() -> Any:
            if draw.ConsumeBool():
                return draw.PickValueInList(self.names)
            return draw.ConsumeUnicode(draw.ConsumeIntInRange(0, 20))

        return {name(): self.value(draw, depth) for _ in range(draw.ConsumeIntInRange(0, 6))}

    def value(self, draw: Any, depth: int) -> Any:
        kind, size = draw.ConsumeIntInRange(0, 6 if depth < 4 else 4), draw.ConsumeIntInRange(0, 40)
        return [
            draw.ConsumeFloat,
            lambda: draw.ConsumeInt(size % 10),
            lambda: draw.ConsumeUnicode(size),
            lambda: draw.ConsumeBytes(size).decode(errors="ignore"),
            lambda: ODD_VALUES[size % len(ODD_VALUES)],
            lambda: [self.value(draw, depth + 1) for _ in range(size % 5)],
            lambda: self.record(draw, depth + 1),
        ][kind]()

    def __call__(self, data: bytes) -> None:
        draw = atheris.FuzzedDataProvider(data)
        rows = [{"label": label} | self.record(draw, 0) for label in (0, 1)]
        for model in self.models:
            for row in rows:
                with suppress(ValueError):
                    model.predict_one(row)
        with suppress(sc.InputError):
            drain(memory_source(rows).parsers(self.plan)())
        replay_some(data, lambda: rows)
