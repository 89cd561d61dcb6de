"""Columns and their roles. A schema is frozen in the model that learned under it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Self
from unicodedata import normalize

from _streamcore.core.hashing import name_key
from streamcore.errors import check_choice, check_number, nearest

MAX_COLUMNS = 100_000

#: "buckets": integers become tokens. "scaled": all numbers are standardised. "raw": left alone.
NumberStyle = Literal["buckets", "scaled", "raw"]

FEATURE_ROLES = ("category", "count", "number", "value", "mixed", "any", "set", "text")
ROLES = (*FEATURE_ROLES, "label", "weight", "offset", "time", "row id", "ignored")


class Column(NamedTuple):
    """One column. docs/columns.md explains the roles and the fields."""

    name: str
    role: str
    why: str = ""
    numeric: bool = False
    booleans: bool = False
    exact: bool = False
    center: float = 0.0
    scale: float = 0.0
    omits: str = ""
    separator: str = ""

    def checked(self) -> Self:
        if not isinstance(self.name, str) or not isinstance(self.why, str):
            raise ValueError(f"a column's name and reason must be text, not {self.name!r}")
        check_choice(f"role of column {self.name!r}:", self.role, ROLES)
        check_choice(f"omits of column {self.name!r}:", self.omits, ("", "zero", "missing"))
        check_number(f"center of column {self.name!r}", self.center)
        check_number(f"scale of column {self.name!r}", self.scale, at_least=0)
        if not isinstance(self.separator, str) or len(self.separator.encode()) > 1:
            raise ValueError(f"the separator of column {self.name!r} must be one ASCII character")
        return self


def folded(name: object) -> str:
    """A name without what people vary when they type it."""
    return normalize("NFC", str(name)).strip().casefold()


def tidy_spelling(text: str) -> str:
    """One spelling for the texts that the encoder takes for one category."""
    text = re.sub(r"^(-?[0-9]+)[.,]0*$", r"\1", normalize("NFC", text).strip())
    return text.lower() if text.lower() in ("true", "false") else text


class Names:
    """Finds names in any letter case, except among those that differ in nothing else."""

    def __init__(self, names: Iterable[object]) -> None:
        self.names = [str(name).strip() for name in names]
        counts = Counter(map(folded, self.names))
        self._twins = {name for name, count in counts.items() if count > 1}
        self._places = {self.identity(name): place for place, name in enumerate(self.names)}

    def identity(self, name: object) -> str:
        key = folded(name)
        return str(name).strip() if key in self._twins else key

    def place(self, name: object) -> int | None:
        return self._places.get(self.identity(name))

    def repeated(self) -> str | None:
        return next((n for place, n in enumerate(self.names) if self.place(n) != place), None)

    def resolve(self, name: str | int, option: str) -> str:
        """The column that an option names, by name or by position from 0."""
        place = self.place(name)
        if place is None and str(name).isdecimal() and int(name) < len(self.names):
            place = int(name)
        if place is None:
            raise ValueError(f"{option} names no column {name!r}; {nearest(name, self.names)}")
        return self.names[place]


class Schema:
    """The columns in their first file's order, and the role of any `others` in a dict."""

    def __init__(
        self, columns: Sequence[Column], has_header: bool = True, others: str = "ignored"
    ) -> None:
        check_choice("role of other columns:", others, ("ignored", "mixed", "any"))
        self.columns = [column.checked() for column in columns]
        self.has_header, self.others = has_header, others
        self.names = Names(column.name for column in columns)
        if (twice := self.names.repeated()) is not None:
            raise ValueError(f"two columns are named {twice!r}")
        # In a fixed order, so that sums round alike however a file orders its columns.
        self.features = sorted(
            (column for column in columns if column.role in FEATURE_ROLES),
            key=lambda column: self.names.identity(column.name),
        )

    def field(self, name: str) -> int:
        return name_key(self.names.identity(name))

    def __getitem__(self, name: str | int) -> Column:
        return self.columns[self.names.names.index(self.names.resolve(name, "the lookup"))]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and self.to_json() == other.to_json()

    def __repr__(self) -> str:
        return f"Schema({ {column.name: column.role for column in self.columns} })"

    def to_json(self) -> dict[str, Any]:
        defaults = Column._field_defaults
        columns = [
            {key: value for key, value in column._asdict().items() if value != defaults.get(key)}
            for column in self.columns
        ]
        return {"columns": columns, "has_header": self.has_header, "others": self.others}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        columns = [Column(**column) for column in stored["columns"]]
        return cls(columns, stored["has_header"], stored["others"])


def check_same_reading(*stored: dict[str, Any] | None) -> None:
    """Refuse two stored schemas, or their absence, unless they make the same features of a row."""

    def reading(each: dict[str, Any] | None) -> dict[str, object]:
        if each is None:
            return {}
        schema = Schema.from_json(each)
        read = (c for c in schema.columns if c.role in (*FEATURE_ROLES, "offset"))
        columns = {schema.names.identity(c.name): c._replace(name="", why="") for c in read}
        return columns | {"(other keys)": schema.others}

    mine, theirs = map(reading, stored)
    if name := next((n for n in mine | theirs if mine.get(n) != theirs.get(n)), None):
        raise ValueError(
            f"the models' schemas differ in the column {name!r}; replay both with one --schema, "
            "or start both from copies of one model"
        )
