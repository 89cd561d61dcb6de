"""The head of a log as text, whatever its format, so that every format infers the same schema."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from _streamcore.reading.numbers import read_numbers
from streamcore.schema.columns import Names

#: Stands for a cell that holds a list.
LIST_CELL = "\0list"

# The short head decides all that it can, so a log split into days gets the schema of the whole.
SHORT_HEAD = 1000
LONG_HEAD = 50_000
LONG_HEAD_CELLS = 1_000_000


def long_head_rows(columns: int) -> int:
    return min(LONG_HEAD, LONG_HEAD_CELLS // max(columns, 1))


class Sample(NamedTuple):
    """`cells[name][row]`; a missing cell is "". `categories` are declared so by the file."""

    rows: int
    cells: dict[str, Sequence[str]]
    categories: frozenset[str] = frozenset()

    def then(self, later: "Sample") -> "Sample":
        """This sample followed by the rows of a later file, under this one's columns."""
        if not self.cells:
            return later
        names = Names(later.cells)
        columns = list(later.cells.values())
        cells: dict[str, Sequence[str]] = {
            name: [
                *first,
                *([""] * later.rows if (at := names.place(name)) is None else columns[at]),
            ]
            for name, first in self.cells.items()
        }
        return Sample(self.rows + later.rows, cells, self.categories)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if type(value) is float or type(value) is int:
        return repr(value) if value == value else ""
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, timedelta):
        return repr(value.total_seconds())
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return LIST_CELL if getattr(value, "ndim", 1) == 0 or len(value) else ""
    if value is None or type(value).__name__ == "NAType" or value != value:
        return ""
    return repr(float(value)) if isinstance(value, float | np.floating) else str(value)


class Profile:
    """What one column's cells look like. Each distinct text is parsed once."""

    def __init__(self, name: str, cells: Sequence[str]) -> None:
        self.name, self.cells = name, cells
        self.counts = Counter(cells)
        del self.counts[""]
        self.filled = self.counts.total()
        self.parsed = dict(zip(self.counts, read_numbers(self.counts), strict=True))
        self.words = [text for text, number in self.parsed.items() if number is None]

    @cached_property
    def numbers(self) -> Counter[float]:
        """How often each finite number occurs."""
        numbers = Counter(map(self.parsed.get, self.cells))
        for other in [n for n in numbers if n is None or not math.isfinite(n)]:
            del numbers[other]
        return cast(Counter[float], numbers)

    @cached_property
    def whole(self) -> bool:
        return all(number.is_integer() for number in self.numbers)

    @cached_property
    def is_numeric(self) -> bool:
        """Numbers, but for a few strays that will be reported as bad rows."""
        if len(self.parsed) - len(self.words) < 3 * len(self.words) or not self.numbers:
            return False
        if any(text[0] == "0" and len(text) > 1 for text in filter(str.isdecimal, self.counts)):
            return False  # 007 is a code.
        strays = sum(self.counts[word] for word in self.words)
        return strays <= max(1, self.filled / 100) or (not self.whole and strays < self.filled / 4)

    def in_order(self) -> list[float]:
        """The finite numbers, row by row."""
        numbers = map(self.parsed.get, self.cells)
        return [number for number in numbers if number is not None and math.isfinite(number)]

    def present(self) -> Iterator[bool]:
        """Whether each row has a value: not a blank, nor a word such as NA."""
        numbers = (self.parsed.get(cell, math.nan) for cell in self.cells)
        return (number == number for number in numbers)
