"""Keeping a merged linear model at the level of its shards.

When the base rate moves, every feature of every shard follows it. A merge adds up the moves of
rare features, so it would go several times too far. The intercept takes that back.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import Batch
from streamcore.errors import InputError
from streamcore.explaining.losses import Margins
from streamcore.models.base import Model
from streamcore.scaling.merging import Table

PROBE_ROWS = 256
SATURATED = 30  # Log-odds beyond this are lost in a probability's rounding.


@dataclass
class Probe:
    """A block's first rows, and the margins that its shard gives them at the block's end."""

    #: The fields that the shard has been told of, which its crosses go by.
    names: dict[str, int]
    parts: list[Any] = field(default_factory=list)
    margins: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    rows: int = 0

    def note(self, batch: Batch) -> None:
        self.names |= batch.field_names
        if (wanted := PROBE_ROWS - min(self.rows, PROBE_ROWS)) and len(batch):
            batch.take(np.arange(min(wanted, len(batch))), head := Batch())
            self.parts.append(head.entries())
        self.rows += len(batch)

    def measured(self, model: Model) -> NDArray[np.float64]:
        """Each row's margin, or NaN if it has none that is of use."""
        margins, found = Margins(model), [np.zeros(0)]
        for starts, keys, fields, values in self.parts:
            batch = Batch.over(values, keys, starts, fields)
            try:
                found.append(margins(batch)[:, 0])
            except InputError:
                return np.full(min(self.rows, PROBE_ROWS), np.nan)
        joined = np.concatenate(found)
        return np.where((margins.scale == "log-odds") & (abs(joined) > SATURATED), np.nan, joined)


def level(model: Model, probes: Sequence[Probe]) -> None:
    """Move the intercept until the model's mean margin on the probes is that of their shards."""
    if len(probes) < 2 or not model.params["fit_intercept"]:
        return
    for name, key in {name: key for probe in probes for name, key in probe.names.items()}.items():
        model._learner.meet_field(name, key)
    weights = np.concatenate([np.full(len(p.margins), max(p.rows, PROBE_ROWS)) for p in probes])

    def gaps() -> NDArray[np.float64]:
        return np.concatenate([probe.measured(model) - probe.margins for probe in probes])

    # Under every optimizer the margin is linear in these numbers, so one trial gives the slope.
    intercept = Table(model).intercept
    before, kept = gaps(), intercept.copy()
    intercept += 1
    slopes = gaps() - before
    intercept[:] = kept
    usable = np.isfinite(slopes)
    if slope := weights[usable] @ slopes[usable]:
        intercept -= weights[usable] @ before[usable] / slope
