"""What replay needs from any input."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from _streamcore.core.batch import Batch
from streamcore.schema.columns import Schema
from streamcore.schema.plan import Plan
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

    def sample(self, rows: int) -> Sample:
        """The first rows. They are still read afterwards."""
        raise NotImplementedError

    def parsers(self, plan: Plan) -> Callable[[], Parser]:
        """Start reading. Each thread calls the result for a parser of its own."""
        raise NotImplementedError

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def share_read(self) -> float | None:
        """How far reading has come, from 0 to 1, if that is known."""
        return None

    def close(self) -> None:
        pass
