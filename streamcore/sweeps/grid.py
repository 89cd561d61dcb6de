"""From `--grid` to one set of options for each combination."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamcore.evaluation.options import Options

MOST_SETTINGS = 1024
_OWN_OPTIONS = ("model", "optimizer", "bits")
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class Setting(NamedTuple):
    """`values` are the grid's choices, as the leaderboard shows them."""

    values: dict[str, Any]
    options: Options


def settings_of(options: Options) -> list[Setting]:
    """Every combination, of one grid or of each in a list."""
    grids = [options.grid] if isinstance(options.grid, Mapping) else options.grid
    if not (grids and isinstance(grids, Sequence) and all(map(_is_grid, grids))):
        raise ValueError(f"grid must map names to lists of values, not {options.grid!r}")
    axes = [{n.replace("-", "_"): _choices(n, v) for n, v in grid.items()} for grid in grids]
    if (count := sum(math.prod(map(len, each.values())) for each in axes)) > MOST_SETTINGS:
        raise ValueError(f"the grid has {count:,} combinations; the most is {MOST_SETTINGS:,}")
    settings = {}
    for each in axes:
        for values in itertools.product(*each.values()):
            chosen = dict(zip(each, values, strict=True))
            shown = {name: _shown(name, value) for name, value in chosen.items()}
            settings[repr(sorted(shown.items()))] = Setting(shown, _applied(options, chosen))
    return list(settings.values())


def _is_grid(grid: Any) -> bool:
    return isinstance(grid, Mapping) and bool(grid) and all(isinstance(name, str) for name in grid)


def _choices(name: str, values: Any) -> list[Any]:
    choices = [values] if isinstance(values, str) or not hasattr(values, "__iter__") else values
    choices = [c.item() if isinstance(c, np.generic) else c for c in choices]
    if not choices:
        raise ValueError(f"--grid gives {name} no values")
    return choices


def _crosses(value: Any) -> list[Any]:
    """One cross, several joined by + or in a list, or none."""
    if isinstance(value, str):
        return [] if value.strip().lower() in ("", "none") else value.split("+")
    return list(value or ())


def _shown(name: str, value: Any) -> Any:
    if name == "cross":
        parts = (c if isinstance(c, str) else ":".join(map(str, c)) for c in _crosses(value))
        return "+".join(part.strip() for part in parts) or "none"
    return value if isinstance(value, str | int | float | None) else repr(value)


def _applied(options: Options, chosen: dict[str, Any]) -> Options:
    parameters = {name.replace("-", "_"): value for name, value in (options.set or {}).items()}
    own: dict[str, Any] = {}
    for name, value in chosen.items():
        if name == "cross":
            base = [options.cross] if isinstance(options.cross, str) else options.cross or ()
            own["cross"] = [*base, *_crosses(value)] or None
        elif name in parameters or (name in _OWN_OPTIONS and getattr(options, name) is not None):
            raise ValueError(f"{name} is in the grid, so it cannot also have a value of its own")
        elif name in _OWN_OPTIONS:
            own[name] = value
        else:
            parameters[name] = value
    return options._replace(set=parameters or None, grid=None, **own)


def check_memory(needed: int, count: int) -> None:
    from psutil import virtual_memory

    free = virtual_memory().available
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdecimal():
        free = min(free, int(limit))
    if needed > free:
        raise MemoryError(
            f"the grid's {count:,} models need {needed / 1e9:,.1f} GB or more, but "
            f"{free / 1e9:,.1f} GB are free; lower --bits, or split the grid"
        )
