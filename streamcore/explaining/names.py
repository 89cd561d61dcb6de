"""From hashed keys back to the values that they stand for, by reading the data again."""

import math
import pickle
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from _streamcore.core.batch import Batch
from _streamcore.core.hashing import name_key
from streamcore.models.base import Model
from streamcore.schema.columns import Names, Schema
from streamcore.schema.plan import Plan
from streamcore.schema.sample import as_text
from streamcore.sources.base import Source
from streamcore.sources.pipeline import read_batches
from streamcore.sources.text import CHUNK_BYTES, SparseSource

BLANK, NUMBER = "(blank)", "(number)"
BUCKETS = 1 << 13
WORD = re.compile(r"[0-9A-Za-z\x80-\x9f\xa1-\u1fff\u200c\u200d\u2040-\U0010ffff]+")
_LISTS = (list, tuple, set, frozenset, np.ndarray)

Part = tuple[int, int]


def bucket_range(bucket: int) -> str:
    """The numbers whose float64 starts with these 13 bits."""
    near, far = (np.array([bucket, bucket + 1], np.uint64) << np.uint64(51)).view(float).tolist()
    if near == 0 or not math.isfinite(far):
        return f"{near:g}"
    if abs(near) < 4 or abs(near) >= 2**53:
        whole = abs(near) < 4 and near.is_integer()
        return f"{near:g}" if whole else f"{min(near, far):g} to {max(near, far):g}"
    low, high = sorted([int(near), int(far - math.copysign(1, far))])
    return f"{low:,} to {high:,}"


class Namer:
    """Finds the text of some (field, key) pairs. `columns` are the fields' names."""

    def __init__(self, model: Model, columns: Mapping[int, str], parts: Iterable[Part]) -> None:
        self._model, self._columns = model, columns
        self._found: dict[int, str] = {}
        self._wanted: dict[int, int] = {}
        for field, key in parts:
            bucket = (key - field - 1) % 2**32
            if key == field:
                self._found[key] = NUMBER
            elif key == name_key("", field):
                self._found[key] = BLANK
            elif bucket < BUCKETS and self._role(field) in ("count", "mixed"):
                self._found[key] = bucket_range(bucket)
            else:
                self._wanted[key] = field

    def column(self, field: int) -> str:
        return self._columns.get(field, str(field))

    def value(self, key: int) -> str:
        return self._found.get(key, f"(key {key})")

    @property
    def done(self) -> bool:
        return not self._wanted

    def _role(self, field: int) -> str | None:
        if (schema := self._model.schema) is None:
            return None
        place = schema.names.place(self.column(field))
        return schema.others if place is None else schema.columns[place].role

    def _plan(self) -> Plan:
        """Reads only the columns that still have values to find."""
        if (schema := self._model.schema) is None:
            return Plan(None)
        fields = set(self._wanted.values())
        columns = [
            column if schema.field(column.name) in fields else column._replace(role="ignored")
            for column in schema.columns
        ]
        return Plan(Schema(columns, schema.has_header, schema.others))

    def search(self, source: Source) -> None:
        """Read until every value is found."""
        if isinstance(source, SparseSource):
            self._search_lines(source)
            return
        with closing(read_batches(source, self._plan()._replace(raw_rows=True), 1, [])) as batches:
            for batch in batches:
                starts, keys, _, _ = batch.entries()
                # The encoder packs each raw row as a pickle, here and now.
                rows = zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True)
                self.look_at(pickle.loads(keys[a:b].data) for a, b in rows if a < b)
                if self.done:
                    return

    def look_at(self, rows: Iterable[Mapping[Any, Any]]) -> None:
        """Let the model's own encoder say which of these rows' values have the wanted keys."""
        fields = {self.column(field): field for field in self._wanted.values()}
        wanted, roles = Names(fields), [self._role(field) for field in fields.values()]
        places: dict[Any, int | None] = {}
        cells: dict[tuple[Any, str], Any] = {}
        for row in rows:
            for name, value in row.items():
                if name not in places:
                    places[name] = wanted.place(name)
                if (place := places[name]) is not None:
                    for text, cell in _pieces(value, roles[place], self._separator(name)):
                        cells[name, text] = cell
        batch, texts = Batch(), [text for _, text in cells]
        records = [(0, {name: cell}, None) for (name, _), cell in cells.items()]
        self._plan().record_reader().read(records, batch)
        starts, keys, _, _ = batch.entries()
        for entry in np.flatnonzero(np.isin(keys, list(self._wanted))).tolist():
            self._note(int(keys[entry]), texts[np.searchsorted(starts, entry, "right") - 1])

    def _separator(self, name: Any) -> str:
        schema = self._model.schema
        place = None if schema is None else schema.names.place(name)
        return "" if schema is None or place is None else schema.columns[place].separator

    def _note(self, key: int, text: str) -> None:
        if self._wanted.pop(key, None) is not None:
            self._found[key] = text

    def _search_lines(self, source: SparseSource) -> None:
        room, rest, size = memoryview(bytearray(CHUNK_BYTES)), b"", 1
        while size and not self.done:
            size = source.stream.read_into(room)
            *lines, rest = (
                (rest + room[:size] + b"\n" * (not size)).replace(b"\r", b"\n").split(b"\n")
            )
            words: dict[bytes, set[bytes]] = {}
            for line in lines:
                for part in line.split(b"|")[1:]:
                    space, _, features = part.replace(b"\t", b" ").partition(b" ")
                    words.setdefault(space.partition(b":")[0], set()).update(features.split())
            for space, distinct in words.items():
                seed = name_key(space.decode(errors="replace"))
                for word in sorted(distinct):
                    name, _, text = word.decode(errors="replace").partition(":")
                    self._note(key := name_key(name, seed), name)
                    if text:
                        self._note(name_key(text, key), f"{name}:{text}" if space else text)


def _pieces(value: Any, role: str | None, separator: str) -> Iterator[tuple[str, Any]]:
    """Cells that each hold one of this cell's values, with that value's text."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield f"{name}:{inner}" if isinstance(inner, str) else str(name), {name: inner}
    elif isinstance(value, _LISTS):
        for item in value:
            yield as_text(item), [item]
    elif role == "text":
        for word in WORD.findall(as_text(value)):
            yield word.lower(), word
    elif role == "set" and separator:
        for tag in as_text(value).split(separator):
            yield tag.strip("[]{}()'\" "), tag
    else:
        yield as_text(value), value
