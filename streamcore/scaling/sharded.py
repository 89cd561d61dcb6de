"""A replay whose rows are learned by shards, which merge their models after every round."""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

from streamcore.evaluation.foreign import Foreign
from streamcore.evaluation.ledger import Reading
from streamcore.evaluation.options import Options, flag
from streamcore.evaluation.outputs import Outputs
from streamcore.evaluation.replayer import Floats, Replayer
from streamcore.models.base import Model
from streamcore.scaling.cluster import connected, live_workers
from streamcore.scaling.layout import Block, Cursor, check_files, next_blocks
from streamcore.scaling.merging import refusal
from streamcore.scaling.rounds import Rounds
from streamcore.scaling.totals import Baselines, add_block, baselines
from streamcore.scaling.worker import Outcome
from streamcore.sources.base import Source
from streamcore.sources.files import Inputs

DEFAULT_SYNC_ROWS = 2_000_000
#: Before the first merge, one shard learns this many rows. Fewer would not repay a round.
WARM_UP_ROWS = 64_000

_LATE = "a late label must find its row, and the model as it was then, on one clock"
UNSHARDABLE = {
    **dict.fromkeys(("delay", "window", "label_time", "conversions", "delay_policy"), _LATE),
    "as_of": "it stops at one moment, but the shards are at different ones",
    "sort": "it needs all rows in one place; sort the files first",
    "passes": "later passes replay rows that one process has kept",
    "monitor": "it watches one model on one sequence of rows",
    "guard": "it judges and rolls back one model on one sequence of rows",
}


def check_shardable(model: Model, options: Options) -> None:
    settings = options._asdict() | {"guard": options.settings().get("guard")}
    for name, reason in UNSHARDABLE.items():
        value = settings[name]
        if value is not None and value is not False and (name, value) != ("passes", 1):
            raise ValueError(f"{flag(name)} cannot be sharded: {reason}")
    if isinstance(options.settings().get("every"), int):
        raise ValueError(
            "--every in rows cannot be sharded: a shard does not know how many rows come before "
            "its own; give a duration, with --time"
        )
    if isinstance(model, Foreign):
        raise ValueError("only streamcore's own models can be sharded")
    try:
        if refusal(model) is not None:  # It may have a `merge` of its own.
            model.clone().merge(model.clone())
    except ValueError as error:
        raise ValueError(f"shards merge their models, but {error}") from None


def round_size(seen: int, shards: int, most: int) -> tuple[int, int]:
    """How many shards learn how many rows each, once `seen` rows are behind them.

    A young model changes fast, so a round adds only a share of the rows so far: the more shards
    work from the same stale model, the smaller.
    """
    warm_up = min(WARM_UP_ROWS, most)
    if shards == 1 or seen < warm_up / 2:
        return 1, most if shards == 1 else warm_up
    growth = max(0.75 / (shards - 1.75), 0.035)
    return shards, min(math.ceil(seen * growth / shards), most)


class ShardedReplayer(Replayer):
    """Between two rounds, the model, its metrics and its place in each file always agree."""

    def __init__(
        self, model: Model, options: Options, negative: int, notify: Callable[[str], None]
    ) -> None:
        check_shardable(model, options)
        super().__init__(model, options, negative, notify)
        self._negative, self._cursors, self._readings = negative, list[Cursor](), list[Reading]()

    def _open(self, inputs: Inputs, cleanup: ExitStack) -> None:
        check_files(inputs)
        super()._open(inputs, cleanup)
        self._reading = inputs.options

    def _replay(self, source: Source, batches: Any, write: Callable[[Floats, int], None]) -> None:
        """Only finds the source's first new row. `_finish` has them all learned."""
        cursor = Cursor.at_start(len(self._cursors), source)
        if self._facts["clock"] is not None:
            cursor.clock = self._facts["clock"]
        with closing(batches):
            reading, unread = self._ledger.unread(source, batches)
            resumes = reading.entry["rows"] > 0
            batch, row = next(unread, (None, 0)) if resumes else (None, 0)
            line = 0 if batch is None else batch.first_line + int(batch.info["line"][row])
        if resumes and batch is None:
            cursor.done = True
            reading.finish()
        elif resumes and cursor.end is None:
            cursor.position = reading.entry["rows"]
        elif resumes:
            cursor.position, cursor.line = source.locate(line)
        self._cursors.append(cursor)
        self._readings.append(reading)

    def _finish(self) -> None:
        options, cursors = self.options, self._cursors
        outputs = Outputs(lambda rows: self._write(rows, 0), self._rejects, self._notify)
        job = self.model, options, self._reading, self._negative, cursors, outputs
        with connected(options) as client, closing(Rounds(client, *job)) as rounds:
            shards = options.shards or len(live_workers(client))
            if len(cursors) < shards and all(cursor.end is None for cursor in cursors):
                self._notify(
                    f"only {len(cursors)} of {shards} shards have work: a compressed file, like "
                    "any that must be read from its start, is one shard"
                )
            most, every = options.sync_every or DEFAULT_SYNC_ROWS, options.checkpoint_every
            while blocks := next_blocks(cursors, *round_size(self._rows_seen(), shards, most)):
                self._round(rounds, blocks)
                if (
                    options.save
                    and every
                    and self._rows_seen() // every > self._saved_rows // every
                ):
                    self._save()
                if options.on_progress is not None:
                    options.on_progress(self._facts["rows"], rounds.share_done())

    def _round(self, rounds: Rounds, blocks: list[Block]) -> None:
        counted = rounds.run(blocks, seen := baselines(self.history))
        with self._interrupts.held():
            self._consistent = False
            rounds.merge([outcome for _, outcome in counted])
            for block, outcome in counted:
                self._count(block, outcome, seen)
            rounds.advance(counted)
            # A resumed run goes on in the first unfinished file, so the clock is that file's.
            at = next((cursor for cursor in self._cursors if not cursor.done), self._cursors[-1])
            self._facts["clock"] = at.clock if at.clock > -math.inf else None
            self._consistent = True
        if (error := counted[0][1].error) is not None:
            raise error
        rounds.check_order()

    def _count(self, block: Block, outcome: Outcome, seen: Baselines) -> None:
        assert outcome.totals is not None
        add_block(self.history, outcome.totals, seen)
        for piece, report in zip(block, outcome.reports, strict=False):
            assert report.entry is not None
            self._facts["rows"] += report.rows
            self._facts["rejected"] += len(report.skipped)
            self._readings[piece.file].append(report.entry)
            if report.ends_file:
                self._readings[piece.file].finish()
