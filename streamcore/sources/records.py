"""Sources whose rows are dicts."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any

from _streamcore.core.batch import BadRow, Batch
from _streamcore.reading.records import flat_record
from streamcore.errors import InputError
from streamcore.schema.columns import Names
from streamcore.schema.plan import Plan
from streamcore.schema.sample import Sample, as_text, long_head_rows
from streamcore.sources.base import LABEL, Parser, Source

BATCH_ROWS = 1024
FEW_KEYS = 1000

#: A row's number, its dict (or why it has none), and its label if that comes apart.
Record = tuple[int, Any, Any]


class KeyedSource(Source):
    """Finds the columns among the keys of the first rows."""

    has_open_columns, label_apart = True, False
    _keys: list[Any] | None = None
    declared_categories: frozenset[str] = frozenset()

    def _head(self, rows: int) -> list[Record]:
        raise NotImplementedError

    def sample(self, rows: int) -> Sample:
        records = self._head(rows)
        head = [self._flat(x, y) for _, x, y in records]
        if head and not any(head) and isinstance(error := records[0][1], BadRow):
            raise InputError(f"{self.place(records[0][0])}: {error}")
        if self._keys is None:
            self._keys = self._choose_keys(head)
        cells: dict[str, Any] = {}
        for key in self._keys:
            column = [as_text(record[key]) if key in record else "" for record in head]
            name = str(key).strip()
            cells[name] = list(map(max, cells[name], column)) if name in cells else column
        return Sample(len(head), cells, self.declared_categories)

    def _flat(self, x: Any, y: Any) -> dict[Any, Any]:
        with suppress(BadRow):
            if isinstance(x, dict):
                return flat_record(x) | {self.own_label: y} if self.label_apart else flat_record(x)
        return {}

    def _choose_keys(self, head: list[dict[Any, Any]]) -> list[Any]:
        """The keys that become columns. Any others are read by their content, as they come."""
        counts = Counter(chain.from_iterable(head))
        if len(counts) > FEW_KEYS:  # A vocabulary, of which each row has a few.
            return [key for key, count in counts.items() if count > len(head) / 10]
        # As in a table, a column that starts out blank is a column.
        ahead = self._head(long_head_rows(len(counts))) if self.has_open_columns else []
        keys = dict.fromkeys(chain(counts, *(self._flat(x, y) for _, x, y in ahead[len(head) :])))
        return list(keys if len(keys) <= FEW_KEYS else counts)

    @cached_property
    def _first_names(self) -> Names:
        return Names({key for _, x, y in self._head(BATCH_ROWS) for key in self._flat(x, y)})

    def _check_keys(self, plan: Plan) -> None:
        names = self._first_names
        if names.names:
            # Any other key may be absent for a while; one of these must be there.
            label, features = plan.label(), plan.schema.features if plan.schema else []
            if label is not None and names.place(label.name) is None:
                raise InputError(f"{self.name} has no key {label.name!r} in its first rows")
            if features and all(names.place(column.name) is None for column in features):
                plan.notify(f"{self.name} starts with none of the model's columns")


class RecordSource(KeyedSource):
    # Python does the work here, and a user's iterable may belong to its thread.
    threaded = False

    def _start(self, records: Iterator[Record]) -> None:
        self.first_line = 0  # Records carry their own numbers.
        self._records, self._held = records, deque[Record]()

    def _head(self, rows: int) -> list[Record]:
        self._held += islice(self._records, max(rows - len(self._held), 0))
        return list(islice(self._held, rows))

    def take(self) -> list[Record]:
        held = [self._held.popleft() for _ in range(min(len(self._held), BATCH_ROWS))]
        return held or list(islice(self._records, BATCH_ROWS))

    def parsers(self, plan: Plan) -> Callable[[], Parser]:
        self._check_keys(plan)
        return lambda: _RecordParser(self, plan)


class _RecordParser:
    def __init__(self, source: RecordSource, plan: Plan) -> None:
        self._source, self._reader = source, plan.record_reader(source.label_apart)

    def fetch(self) -> bool:
        self._records = self._source.take()
        return bool(self._records)

    def parse(self, batch: Batch) -> None:
        self._reader.read(self._records, batch)


class IterableSource(RecordSource):
    """Items are (dict, label) pairs, or dicts that hold their own label."""

    unit = "row"

    def __init__(self, items: Iterable[Any], label: str | int | None, name: str) -> None:
        self.name = name
        self._start(self._numbered(items))
        self._head(1)
        if self.label_apart:
            self.own_label = LABEL if label is None else str(label)

    def _numbered(self, items: Iterable[Any]) -> Iterator[Record]:
        for row, item in enumerate(items):
            paired = isinstance(item, tuple | list) and len(item) == 2
            self.label_apart |= paired and row == 0
            x, y = item if paired else (item, None)
            if isinstance(x, Mapping) and paired == self.label_apart:
                yield row, dict(x), y  # A copy, because an iterable may reuse its dict.
            else:
                wanted = "a (dict, label) pair" if self.label_apart else "a dict"
                yield row, BadRow(f"expected {wanted}, but got {item!r:.60}"), None
