"""What replay needs from any input."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from _streamcore.core.batch import Batch
from _streamcore.reading.encoder import Kind
from streamcore.schema.columns import Schema
from streamcore.schema.plan import ColumnPlan, Plan
from streamcore.schema.sample import Sample

#: The name of a label that has none in the input.
LABEL = "label"


class ReadOptions(NamedTuple):
    """How files are written; None is decided from each file. The rest find headers."""

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    label: str | int | None = None
    schema: Schema | None = None
    #: A column that is known to be there, such as the label.
    landmark: str | int | None = None


class Extent(NamedTuple):
    """Where the rows of a file lie, in its own positions: bytes of text, or rows of Parquet."""

    start: int
    stop: int
    #: The positions that a row takes, judging by the first rows.
    per_row: float


class Parser(Protocol):
    """One thread's way through a source."""

    def fetch(self) -> bool:
        """Take the source's next piece; False at its end. Threads take turns at this."""

    def parse(self, batch: Batch) -> None:
        """Fill the batch from that piece. Threads do this side by side."""


class Source:
    name: str
    #: What `place` counts, and the number of the first.
    unit, first_line = "line", 1
    has_header = True
    #: Rows list their own features, so there are no columns and no schema.
    lists_features = False
    #: Rows are dicts, which may bring new keys at any time.
    has_open_columns = False
    #: The label's name if the format says which column that is.
    own_label: str | None = None
    #: Whether reading gains from threads, and whether it may wait forever.
    threaded, may_block = True, False
    path: str | None = None
    #: The fields to announce with the first batch, by name.
    fields: Mapping[str, int] = MappingProxyType({})

    def sample(self, rows: int) -> Sample:
        """The first rows. They are still read afterwards."""
        raise NotImplementedError

    def parsers(self, plan: Plan) -> Callable[[], Parser]:
        """Start reading. Each thread calls the result for a parser of its own."""
        raise NotImplementedError

    def _locate(self, plan: Plan, kinds: Mapping[Any, Kind]) -> tuple[list[ColumnPlan], list[int]]:
        """For a table with these columns: what to read, and from which of them."""
        columns = plan.columns(kinds)
        if plan.schema is None and plan.announces:
            self.fields = {column.name: column.field for column in columns[len(plan.facts) :]}
        return columns, plan.places(self.name, [str(name) for name in kinds], columns)

    def extent(self) -> Extent | None:
        """Before reading: None unless the source can be read in parts, by the next three."""
        return None

    def narrow(self, start: int, stop: int, first_line: int | None) -> None:
        """Read only the rows between two positions. Those move on to where rows seem to start.

        With `first_line`, a row is known to start at `start`. Without, lines count from 0.
        """
        raise NotImplementedError

    def covered(self, lines: int) -> tuple[int, int, int]:
        """Once the part is read into batches of so many lines: its true start, stop and lines."""
        raise NotImplementedError

    def locate(self, line: int) -> tuple[int, int]:
        """The `start` and the `first_line` of a part that begins with the row on this line."""
        raise NotImplementedError

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def share_read(self) -> float | None:
        """How far reading has come, from 0 to 1, if that is known."""
        return None

    def close(self) -> None:
        pass
