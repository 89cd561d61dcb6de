"""A schema from the head of a log, the user's choices, and a check for leaked labels."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from _streamcore.linear.features import pattern_matches
from streamcore.errors import InputError, check_choice
from streamcore.schema.columns import (
    FEATURE_ROLES,
    MAX_COLUMNS,
    ROLES,
    Column,
    Names,
    NumberStyle,
    Schema,
    tidy_spelling,
)
from streamcore.schema.roles import complete, guess_role
from streamcore.schema.sample import SHORT_HEAD, Profile, Sample, long_head_rows
from streamcore.schema.target import Target

FEWEST_CONVERSIONS = 10


class Head:
    """The first rows of a log. The long head is read only if the short one leaves a question."""

    def __init__(self, sample: Callable[[int], Sample]) -> None:
        self._sample, self.short = sample, sample(SHORT_HEAD)
        self._long = self.short if self.short.rows < SHORT_HEAD else None
        self.names = Names(self.short.cells)
        self._profiles: dict[tuple[str, int], Profile] = {}
        if len(self.short.cells) > MAX_COLUMNS:
            raise InputError(f"the log has more than {MAX_COLUMNS:,} columns")

    def profile(self, name: str, long: bool = False) -> Profile:
        if long and self._long is None:
            rows = long_head_rows(len(self.short.cells))
            self._long = self._sample(rows) if rows > SHORT_HEAD else self.short
        sample = self._long if long and self._long is not None else self.short
        key = name, sample.rows
        if key not in self._profiles:
            self._profiles[key] = Profile(name, sample.cells[name])
        return self._profiles[key]

    def matching(self, pattern: str | int, option: str) -> list[str]:
        """The columns that a name, a position or a pattern with wildcards stands for."""
        wild = self.names.place(pattern) is None and {"*", "?"} & set(str(pattern))
        if wild and (names := [n for n in self.names.names if pattern_matches(str(pattern), n)]):
            return names
        return [self.names.resolve(pattern, option)]


def infer_columns(
    head: Head, chosen: Mapping[str, Column], style: NumberStyle, target: Target | None
) -> list[Column]:
    """Every column's role. `chosen` are those that options or a schema file have settled."""
    label = next((column.name for column in chosen.values() if column.role == "label"), None)
    regression = target is not None and target.task == "linear"
    columns = []
    for name in head.names.names:
        profile = head.profile(name)
        if name in chosen:
            columns.append(complete(chosen[name], profile, decide_omits=False))
            continue
        if name in head.short.categories:
            column = Column(name, "category", "declared by the file")
        else:
            column, settled = guess_role(profile, style, regression)
            if not settled:
                profile = head.profile(name, long=True)
                column, _ = guess_role(profile, style, regression)
        if column.role in FEATURE_ROLES:
            column = complete(column, profile)
        if label is not None and target is not None and _leaks(head, profile, label, target):
            column = Column(name, "ignored", "leaks the label: filled only when that is positive")
        columns.append(column)
    return columns


def _leaks(head: Head, profile: Profile, label: str, target: Target) -> bool:
    if target.pair is None or not profile.filled:
        return False
    for long in len(profile.cells) > head.short.rows, True:
        profile = head.profile(profile.name, True) if long else profile
        labels = head.profile(label, long)
        positive = {text for text in labels.counts if target.is_positive(text)}
        rows = zip(profile.present(), labels.cells, strict=True)
        filled = 0
        for present, text in rows:
            if present and text and text not in positive:
                return False
            filled += present and bool(text)
        positives = sum(labels.counts[text] for text in positive)
        if filled < 0.9 * positives:
            return False
        # The chance of this by accident.
        if math.comb(positives, filled) * 1000 < math.comb(labels.filled, filled):
            return True
    return False


def label_copies(head: Head, key: str, conversions: Sample) -> Iterator[str]:
    """In a join, the columns that say which rows convert, as a label that was left in does."""
    if (place := Names(conversions.cells).place(key)) is None:
        return
    converted = set(map(tidy_spelling, list(conversions.cells.values())[place]))
    for long in False, True:
        keys = head.profile(key, long).cells
        rows = [row for row, text in enumerate(keys) if tidy_spelling(text) in converted]
        if len(rows) >= FEWEST_CONVERSIONS:
            break
    else:
        return
    for name in head.names.names:
        profile = head.profile(name, long)
        first, *others = {profile.cells[row] for row in rows}
        # One value marks them, or else being filled does. Later conversions may be yet to come.
        marked = profile.filled if others else profile.counts[first] or len(keys) - profile.filled
        if others and "" in (first, *others):
            continue
        by_chance = math.comb(marked, len(rows)) * 1000 >= math.comb(len(keys), len(rows))
        if marked <= 2 * len(rows) and not by_chance:
            yield name


def choose_columns(
    head: Head, base: Sequence[Column], roles: Mapping[str, str], drop: Sequence[str | int]
) -> dict[str, Column]:
    """The columns that a schema file, then --role, then --drop settle."""
    chosen = {}
    for column in base:
        name = head.names.resolve(column.name, "the schema")
        chosen[name] = column._replace(name=name)
    for pattern, role in roles.items():
        role = role.strip().casefold().replace("-", " ").replace("_", " ")
        check_choice("role", role, ROLES)
        chosen |= {n: Column(n, role, "set by --role") for n in head.matching(pattern, "--role")}
    for dropped in drop:
        chosen |= {n: Column(n, "ignored", "dropped") for n in head.matching(dropped, "--drop")}
    return chosen


def read_columns(path: str | os.PathLike[str]) -> list[Column]:
    """The columns of a TOML schema file."""
    import tomllib

    try:
        document = tomllib.loads(Path(path).read_text("utf-8-sig"))
        if document.keys() != {"columns"}:
            raise ValueError("expected only [columns.NAME] tables")
        columns = []
        for name, fields in document["columns"].items():
            fields = {"role": fields} if isinstance(fields, str) else fields
            for field in fields:
                check_choice(f"field of column {name!r}:", field, Column._fields[1:])
            defaults: dict[str, Any] = {"role": "", "why": "set by the schema file"}
            columns.append(Column(name, **defaults | fields).checked())
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"{path}: {error}") from None
    return columns


def schema_toml(schema: Schema) -> str:
    import tomli_w

    columns = {column.pop("name"): column for column in schema.to_json()["columns"]}
    return f"# Roles: {', '.join(ROLES)}.\n\n{tomli_w.dumps({'columns': columns})}"
