"""The options of a replay, and which of them a resumed run inherits."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple, Self

from streamcore.errors import check_choice, check_number
from streamcore.schema.columns import Schema, folded
from streamcore.sources.base import ReadOptions
from streamcore.sources.times import parse_span

FilePath = str | os.PathLike[str]

POLICIES = ("instant", "wait", "corrected")

#: What a model's metrics and pending rows mean depends on these, so a resumed run must agree.
FIXED = (
    *("label", "positive", "weight", "offset", "negatives_kept", "drop", "role", "monitor"),
    *("time", "label_time", "delay", "window", "delay_policy", "on"),
)
#: A resumed run inherits these, and may change them.
INHERITED = (
    *("encoding", "separator", "decimal", "time_format"),
    *("on_bad_row", "checkpoint_every", "max_pending", "sort"),
    *("by", "every", "guard"),
)


class Options(NamedTuple):
    """None means "not given". docs/replay.md and docs/late-labels.md describe each."""

    # The model
    model: Any = None
    optimizer: Any = None
    set: Mapping[str, Any] | None = None
    bits: int | None = None
    cross: Any = None
    passes: int | None = None
    shuffle: bool | None = None
    # Deciding
    grid: Any = None
    by: Sequence[str | int] | None = None
    every: int | str | timedelta | None = None
    monitor: bool | None = None
    guard: str | None = None
    report: FilePath | None = None
    # The columns
    label: str | int | None = None
    positive: Any = None
    weight: str | int | None = None
    offset: str | int | None = None
    negatives_kept: float | None = None
    drop: Sequence[str | int] | None = None
    role: Mapping[str, str] | None = None
    schema: Schema | FilePath | None = None
    # Late labels
    time: str | int | None = None
    label_time: str | int | None = None
    time_format: str | None = None
    delay: int | str | timedelta | None = None
    window: int | str | timedelta | None = None
    delay_policy: str | None = None
    conversions: Any = None
    on: str | None = None
    as_of: Any = None
    flush: bool | None = None
    sort: bool | None = None
    max_pending: int | str | None = None
    # Reading
    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    on_bad_row: str | None = None
    threads: int | None = None
    # Scaling
    workers: int | None = None
    scheduler: str | None = None
    client: Any = None
    shards: int | None = None
    sync_every: int | None = None
    hogwild: bool | None = None
    # Writing
    resume: Any = None
    save: FilePath | None = None
    checkpoint_every: int | None = None
    predictions: FilePath | None = None
    rejects: FilePath | None = None
    # Reporting
    on_notice: Callable[[str], None] | None = None
    on_progress: Callable[[int, float | None], None] | None = None

    @classmethod
    def checked(cls, given: Mapping[str, Any], allowed: Sequence[str] = ()) -> Self:
        """The options, each in one standard spelling."""
        for name in given:
            check_choice("option", name, allowed or cls._fields)
        values = {name: value for name, value in given.items() if value is not None}
        for name, standard in _STANDARD.items():
            if name in values:
                values[name] = standard(values[name], flag(name))
        return cls(**values)

    def resuming(self, saved: Mapping[str, Any], schema: Schema | None) -> Self:
        """These options completed by a saved run's."""

        def comparable(value: Any) -> Any:
            if isinstance(value, dict | list):
                return sorted(map(folded, value.items() if isinstance(value, dict) else value))
            return folded(value)

        for name in FIXED:
            given, before = getattr(self, name), saved.get(name)
            if name in _COLUMN_OPTIONS and schema is not None and str(given).isdecimal():
                given = schema.names.resolve(given, flag(name))
            if given is not None and comparable(given) != comparable(before):
                raise conflict(flag(name), given, before)
        inherited = {name: saved.get(name) for name in INHERITED if getattr(self, name) is None}
        return self._replace(**{name: saved.get(name) for name in FIXED}, **inherited)

    @property
    def distributed(self) -> bool:
        return any(value is not None for value in (self.workers, self.scheduler, self.client))

    def settings(self) -> dict[str, Any]:
        """What is saved with the model."""
        given = {name: getattr(self, name) for name in (*FIXED, *INHERITED)}
        off = {"by": [], "every": 0, "guard": "off"}
        return {name: v for name, v in given.items() if v is not None and v != off.get(name)}

    def reading(self, schema: Schema | None) -> ReadOptions:
        files = self.format, self.encoding, self.separator, self.decimal, self.header
        named = (c for c in (self.label, self.time) if c is not None)
        return ReadOptions(*files, self.label, schema, landmark=next(named, None))


_COLUMN_OPTIONS = ("label", "weight", "offset", "time", "label_time", "on")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def conflict(option: str, given: Any, saved: Any) -> ValueError:
    before = "without it" if saved is None else f"with {saved!r}"
    return ValueError(
        f"{option} is {given!r}, but the resumed model was trained {before}; "
        "leave the option out, or start a new model"
    )


def parse_bytes(size: int | str, option: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if match is None:
        raise ValueError(f"{option} must be a size such as 100kB or 8GB, not {size!r}")
    power = "kmgt".index(match[2]) + 1 if match[2] else 0
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def _one_of(*choices: str) -> Callable[[Any, str], str]:
    def standard(value: Any, option: str) -> str:
        check_choice(option, folded(value), choices)
        return folded(value)

    return standard


def _within(**bounds: Any) -> Callable[[Any, str], Any]:
    def standard(value: Any, option: str) -> Any:
        check_number(option, value, **bounds)
        return int(value) if bounds.get("whole") else float(value)

    return standard


def _separator(value: str, option: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise ValueError(f"{option} must be one ASCII character, or 'tab', not {value!r}")
    return separator


def _names(value: Any, option: str) -> list[str | int]:
    names = [value] if isinstance(value, str | int) else value
    return [part for n in names for part in (n.split(",") if isinstance(n, str) else [n])]


_STANDARD: dict[str, Callable[[Any, str], Any]] = {
    "delay": parse_span,
    "window": parse_span,
    "max_pending": parse_bytes,
    "separator": _separator,
    "drop": _names,
    "by": lambda names, option: [name for name in _names(names, option) if name != ""],
    "every": parse_span,
    "guard": _one_of("off", "warn", "rollback"),
    "role": lambda roles, option: {str(name): role for name, role in roles.items()},
    "delay_policy": _one_of(*POLICIES),
    "on_bad_row": _one_of("stop", "skip"),
    "decimal": _one_of(".", ","),
    "format": lambda name, option: folded(name),
    "negatives_kept": _within(above=0, at_most=1),
    "threads": _within(at_least=1, at_most=256, whole=True),
    "workers": _within(at_least=1, at_most=1024, whole=True),
    "shards": _within(at_least=1, at_most=4096, whole=True),
    "sync_every": _within(at_least=1, whole=True),
    "passes": _within(at_least=1, at_most=100_000, whole=True),
    "checkpoint_every": _within(at_least=1, whole=True),
}
