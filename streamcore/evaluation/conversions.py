"""The second log of a join, read as far ahead as the first needs it."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from typing import Any

import numpy as np

from _streamcore.core.batch import BadRow, Batch
from _streamcore.reading.encoder import Kind
from streamcore.evaluation.ledger import Ledger
from streamcore.evaluation.options import Options
from streamcore.schema.columns import Column, Schema
from streamcore.schema.plan import ColumnPlan, Plan
from streamcore.sources.files import Inputs
from streamcore.sources.pipeline import read_batches
from streamcore.sources.times import show_time


def open_conversions(options: Options) -> Inputs:
    """Unless they are open already, as they are once their head has been looked at."""
    if isinstance(options.conversions, Inputs):
        return options.conversions
    reading = options.reading(None)._replace(landmark=str(options.on), format=None)
    return Inputs(options.conversions, reading)


class Conversions:
    """`expect(times, keys, label)` takes the conversions, `refuse(batch, row, error)` deals with a
    bad row, and `atomic()` keeps interrupts out."""

    def __init__(
        self,
        options: Options,
        plan: Plan,
        expect: Callable[[Any, Any, float], None],
        ledger: Ledger,
        refuse: Callable[[Batch, int, BadRow], None],
        atomic: Callable[[], AbstractContextManager[None]],
    ) -> None:
        key, time = str(options.on), str(options.label_time or options.time)
        self.inputs = open_conversions(options)
        facts = [ColumnPlan(key, Kind.JOIN_KEY), ColumnPlan(time, Kind.TIME)]
        schema = Schema([Column(key, "row id"), Column(time, "time")])
        self._plan = Plan(schema, facts, read_time=plan.read_time, time_unit=plan.time_unit)
        self._expect, self._ledger, self._refuse, self._atomic = expect, ledger, refuse, atomic
        self._any_order, self._time_name = bool(options.sort), time
        self._reached = -math.inf
        self._steps = self._read()

    def read_until(self, time: float) -> None:
        """Hand the queue every conversion up to this time."""
        while (self._any_order or self._reached <= time) and next(self._steps, False):
            pass

    def _read(self) -> Iterator[bool]:
        for source in self.inputs:
            with closing(read_batches(source, self._plan, threads=1)) as batches:
                reading, unread = self._ledger.unread(source, batches)
                for batch, start in unread:
                    with self._atomic():
                        self._hand_over(batch, start)
                        reading.consume(batch, start, len(batch))
                    yield True
            reading.finish()

    def _hand_over(self, batch: Batch, start: int) -> None:
        times, faults = batch.info["time"], dict(batch.rejections)
        latest = np.fmax.accumulate(np.fmax(times, self._reached))
        if not self._any_order:
            for row in np.flatnonzero(times < latest).tolist():
                cause = (
                    f"the time goes back from {show_time(latest[row])} to {show_time(times[row])}"
                )
                faults[row] = BadRow(f"{cause}; order the log, or use --sort", self._time_name)
        for row in sorted(faults):
            if row >= start:
                self._refuse(batch, row, faults[row])
        good = np.ones(len(batch), bool)
        good[[*range(start), *faults]] = False
        self._expect(times[good], batch.info["join_key"][good], 1.0)
        self._reached = latest.max(initial=self._reached)
