"""From a schema to the compiled encoder's columns, and from a source's names to those."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from _streamcore.core.hashing import name_key
from _streamcore.reading.encoder import Encoder, Kind, Missing
from _streamcore.reading.records import RecordReader
from streamcore.errors import InputError, nearest
from streamcore.schema.columns import Column, Names, Schema


class ColumnPlan(NamedTuple):
    name: str
    kind: Kind
    field: int = 0
    missing: Missing = Missing.AS_TOKEN
    skips_zero: bool = False
    center: float = 0.0
    scale: float = 0.0
    separator: str = "\0"
    booleans: bool = False


def plan_column(column: Column, field: int) -> ColumnPlan:
    kind = Kind[column.role.upper()]
    if (kind, column.numeric) == (Kind.CATEGORY, True) or (kind, column.exact) == (
        Kind.COUNT,
        True,
    ):
        kind = Kind.CODE
    if column.omits == "missing":
        missing = Missing.AS_NOTHING
    else:
        missing = Missing.AS_NAN if kind in (Kind.VALUE, Kind.ANY) else Missing.AS_TOKEN
    scale = column.scale or float(kind == Kind.NUMBER)
    return ColumnPlan(
        column.name,
        kind,
        field,
        missing,
        skips_zero=column.omits == "zero",
        center=column.center,
        scale=scale,
        separator=column.separator or "\0",
        booleans=column.booleans,
    )


def _speed(column: ColumnPlan) -> int:
    """Plain counts and then plain categories go last, where the encoder takes them in bulk."""
    plain = column == ColumnPlan(column.name, column.kind, column.field)
    return {Kind.COUNT: 1, Kind.CATEGORY: 2}.get(column.kind, 0) if plain else 0


def _plain_field(name: object) -> int:
    """As for the keys of a dict: a position is its own key."""
    return name if isinstance(name, int) and 0 <= name < 2**32 else name_key(str(name))


def _ignore(notice: str) -> None:
    pass


class Plan(NamedTuple):
    """What to read from a source. Without a schema, each value's type decides what it is.

    `facts` are the columns that are not features: the label, the weight, the times and so on.
    `dropped` columns are not read; a schema says so itself.
    The other fields are the `Encoder`'s arguments, `announces` is the `RecordReader`'s.
    """

    schema: Schema | None
    facts: Sequence[ColumnPlan] = ()
    dropped: Sequence[str] = ()
    label_code: Callable[[str], float] | None = None
    read_time: Callable[[str], float] | None = None
    time_unit: float = 0.0
    raw_rows: bool = False
    announces: bool = False
    notify: Callable[[str], None] = _ignore
    name_segment: Callable[[int, str], None] | None = None

    def columns(self, kinds: Mapping[Any, Kind] | None = None) -> list[ColumnPlan]:
        """Facts, then features. Without a schema, those are the source's own: `kinds` by name."""
        if (schema := self.schema) is not None:
            planned = (plan_column(c, schema.field(c.name)) for c in schema.features)
            return [*self.facts, *sorted(planned, key=_speed)]
        facts = [fact.name for fact in self.facts if fact.kind != Kind.SEGMENT]
        taken = Names([*facts, *self.dropped])
        features = [
            ColumnPlan(str(name), kind, _plain_field(name), Missing.AS_NAN)
            for name, kind in (kinds or {}).items()
            if taken.place(name) is None
        ]
        return [*self.facts, *features]

    def encoder(self, columns: Sequence[ColumnPlan], point: str = ".") -> Encoder:
        callbacks = self.label_code, self.read_time
        return Encoder(columns, point, *callbacks, self.time_unit, self.raw_rows, self.name_segment)

    def label(self) -> ColumnPlan | None:
        kinds = Kind.CLASS_LABEL, Kind.NUMBER_LABEL
        return next((fact for fact in self.facts if fact.kind in kinds), None)

    def places(self, source: str, names: Sequence[str], columns: list[ColumnPlan]) -> list[int]:
        """Where each of `columns` stands among a source's columns; -1 if it is not there."""
        present = Names(names)
        if (twice := present.repeated()) is not None:
            raise InputError(f"{source}: two columns are named {twice!r}")
        places = [-1 if (at := present.place(c.name)) is None else at for c in columns]
        for fact, place in zip(self.facts, places, strict=False):
            if place < 0:
                use = " for --by (end that with --by '')" * (fact.kind == Kind.SEGMENT)
                raise InputError(
                    f"{source} has no column {fact.name!r}{use}; {nearest(fact.name, names)}"
                )
        if self.schema is None or not self.schema.features:
            return places
        absent = [column.name for column, place in zip(columns, places, strict=True) if place < 0]
        if len(absent) == len(self.schema.features):
            raise InputError(f"{source} has none of the model's columns, such as {absent[0]!r}")
        if absent:
            self.notify(f"{source} lacks {_listed(absent)}; read as missing")
        if new := [name for name in names if self.schema.names.place(name) is None]:
            self.notify(f"{source} has {_listed(new)}, which the model does not know; not read")
        return places

    def record_reader(self, label_apart: bool = False) -> RecordReader:
        """A reader of dicts. With `label_apart`, the label comes beside the dict and not in it."""
        columns, schema = self.columns(), self.schema
        firsts = {column.name: place for place, column in reversed([*enumerate(columns)])}
        named, places = Names(firsts), list(firsts.values())
        unread = Names(self.dropped) if schema is None else schema.names
        label = self.label()
        label_column = columns.index(label) if label is not None and label_apart else -1

        def place_of(name: object) -> int | None:
            if (place := named.place(name)) is not None:
                return places[place]
            return None if unread.place(name) is None else -1

        # Slicing by a key does not keep it from being a feature.
        others = Names(column.name for column in columns if column.kind != Kind.SEGMENT)
        only_sliced = [
            place
            for place, column in enumerate(columns)
            if others.place(column.name) is None and unread.place(column.name) is None
        ]
        if schema is None:
            columns.append(ColumnPlan("", Kind.VALUE, missing=Missing.AS_NAN))
        elif schema.others != "ignored":
            columns.append(plan_column(Column("", schema.others, omits="missing"), 0))
        return RecordReader(
            self.encoder(columns),
            place_of if places or unread.names else None,
            has_others=schema is None or schema.others != "ignored",
            label_column=label_column,
            announces=self.announces,
            flattens=schema is not None,
            open_columns=only_sliced,
        )


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return f"the column{'s' * (len(names) > 1)} {', '.join(map(repr, names[:5]))}{more}"
