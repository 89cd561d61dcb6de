"""The client's side of a round: send blocks out, see them through, and put the outputs in order."""

import math
import pickle
import tempfile
from collections import Counter
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import IO, Any
from uuid import uuid4

from streamcore.errors import InputError
from streamcore.evaluation.options import Options
from streamcore.evaluation.outputs import Outputs, names_classes
from streamcore.models.base import Model
from streamcore.scaling import worker
from streamcore.scaling.cluster import live_workers, portable
from streamcore.scaling.layout import Block, Cursor
from streamcore.scaling.pieces import Report
from streamcore.scaling.replicas import State, replica
from streamcore.scaling.totals import Baselines
from streamcore.scaling.worker import Job, Outcome, Update
from streamcore.sources.base import ReadOptions
from streamcore.sources.times import show_time

ATTEMPTS = 6


class Rounds:
    def __init__(
        self,
        client: Any,
        model: Model,
        options: Options,
        reading: ReadOptions,
        negative: int | None,
        cursors: list[Cursor],
        outputs: Outputs,
    ) -> None:
        self._client, self._outputs, self.replica = client, outputs, replica(model)
        history = model.history and model.history.params | {"blank": None}
        key, sent = f"streamcore-{uuid4().hex}", portable(options)
        by_label = names_classes(model)
        self._job = Job(key, type(model), model.params, history, sent, reading, negative, by_label)
        self.cursors = cursors
        self._version = 0
        self._change: State | None = None
        self._versions: dict[str, int] = {}  # by worker
        self._readers: dict[int, str] = {}  # by stream: the worker that has it open
        self._futures: dict[int, Any] = {}  # by block
        self._noticed: set[str] = set()
        self._waiting: dict[int, IO[bytes]] = {}
        self._written = 0  # the files whose outputs are all out

    def close(self) -> None:
        for spool in self._waiting.values():
            spool.close()
        with suppress(Exception):  # If the cluster is gone, so is what it held.
            self._client.cancel(list(self._futures.values()))
            self._client.run(worker.forget, self._job.key, on_error="ignore")

    def run(self, blocks: list[Block], seen: Baselines) -> list[tuple[Block, Outcome]]:
        """The blocks that count, with their outcomes. The next round deals the others out again."""
        outcomes = self._see_through(blocks, seen)
        labels, ends = self.replica.model.facts.get("labels"), dict[int, int]()
        counted, clock = list[tuple[Block, Outcome]](), -math.inf
        for block, outcome in zip(blocks, outcomes, strict=True):
            first = block[0]
            # Only the first block is sure of its line numbers, and that no error comes before.
            if counted and outcome.error is not None:
                break
            if first.first_line is None and outcome.reports[0].start != ends[first.file]:
                break  # The cut fell within quotes.
            if any(report.earliest < clock for report in outcome.reports):
                break  # Its times go back, which it can only see once it comes first.
            clock = max(clock, outcome.reports[-1].clock)
            counted.append((block, outcome))
            if len(outcome.reports) < len(block):
                break
            ends[block[-1].file] = outcome.reports[-1].stop
            if outcome.error or (outcome.learned and outcome.learned.facts.get("labels") != labels):
                break  # Later blocks may have given the new class's number to another.
        return counted

    def merge(self, outcomes: list[Outcome]) -> None:
        self._change = self.replica.merge([o.learned for o in outcomes if o.learned is not None])
        self._version += 1

    def _see_through(self, blocks: list[Block], seen: Baselines) -> list[Outcome]:
        from distributed import KilledWorker

        outcomes: dict[int, Outcome] = {}
        loss: BaseException | None = None
        for attempt in range(ATTEMPTS):
            waiting = {n: block for n, block in enumerate(blocks) if n not in outcomes}
            workers = live_workers(self._client)
            try:
                self._futures = self._submit(waiting, workers, seen, all_whole=attempt > 0)
            except (OSError, CancelledError) as error:  # A worker died as it took the model.
                loss = error
                continue
            for number, future in self._futures.items():
                try:
                    if (outcome := future.result()) is not None:
                        outcomes[number], self._versions[outcome.worker] = outcome, self._version
                        streams = (piece.file for piece in blocks[number] if piece.end is None)
                        self._readers |= dict.fromkeys(streams, outcome.worker)
                except (KilledWorker, CancelledError) as error:
                    loss = error
            self._futures = {}
            if len(outcomes) == len(blocks):
                return [outcomes[number] for number in range(len(blocks))]
        raise ConnectionError(f"the cluster failed a round {ATTEMPTS} times: {loss}")

    def _submit(
        self, blocks: dict[int, Block], workers: list[str], seen: Baselines, all_whole: bool
    ) -> dict[int, Any]:
        load, sent, futures = Counter(dict.fromkeys(workers, 0)), {}, {}
        homes = {n: self._readers.get(block[0].file, "") for n, block in blocks.items()}
        load.update(home for home in homes.values() if home in load)
        for number, block in blocks.items():
            if (home := homes[number]) not in load:
                load[home := min(load, key=load.__getitem__)] += 1
            behind = self._version - self._versions.get(home, worker.NO_VERSION)
            # A worker that is up to date needs no state, and one round behind only the change.
            need = 2 if all_whole else min(behind, 2)
            if need not in sent:
                state = self.replica.whole() if need == 2 else self._change if need else None
                update = Update(self._version, need == 2, state, seen)
                (sent[need],) = self._client.scatter([update], workers=[home], hash=False)
            futures[number] = self._client.submit(
                partial(worker.work, self._job, block),
                sent[need],
                key=f"streamcore-block-{uuid4().hex}",
                workers=[home],
                allow_other_workers=True,
            )
        return futures

    def advance(self, counted: list[tuple[Block, Outcome]]) -> None:
        """Move past the pieces, and write their predictions and bad rows in the log's order."""
        for block, outcome in counted:
            for notice in outcome.notices:
                if notice not in self._noticed:
                    self._noticed.add(notice)
                    self._outputs.notify(notice)
            for piece, report in zip(block, outcome.reports, strict=False):
                cursor = self.cursors[piece.file]
                if piece.first_line is None:
                    report.skipped = [(cursor.line + n, error) for n, error in report.skipped]
                self._catch_up()
                if piece.file == self._written:
                    self._write(cursor, report)
                elif report.predictions or report.skipped:
                    # Streams are read side by side, so all but the first must wait their turn.
                    if piece.file not in self._waiting:
                        self._waiting[piece.file] = tempfile.TemporaryFile()  # noqa: SIM115
                    pickle.dump(report, self._waiting[piece.file])
                cursor.position, cursor.done = report.stop, report.ends_file
                cursor.line, cursor.clock = cursor.line + report.lines, report.clock
                cursor.earliest = min(cursor.earliest, report.earliest)
        for before, cursor in pairwise(self.cursors):
            cursor.clock = max(before.clock, cursor.clock)
        self._catch_up()

    def check_order(self) -> None:
        """Files that are read side by side show only later that their times overlap."""
        for before, cursor in pairwise(self.cursors):
            if cursor.earliest < before.clock:
                raise InputError(
                    f"{cursor.name}: the time goes back to {show_time(cursor.earliest)}, after "
                    f"earlier files reach {show_time(before.clock)}; order the files by time"
                )

    def _catch_up(self) -> None:
        for cursor in self.cursors[self._written :]:
            if (spool := self._waiting.pop(cursor.file, None)) is not None:
                with spool, suppress(EOFError):
                    spool.seek(0)
                    while True:
                        self._write(cursor, pickle.load(spool))
            if not cursor.done:
                return
            self._written += 1

    def _write(self, cursor: Cursor, report: Report) -> None:
        for line, error in report.skipped:
            self._outputs.rejects.skip(f"{cursor.name}, {cursor.unit} {line}", error)
        for rows in report.predictions:
            self._outputs.write(rows)

    def share_done(self) -> float:
        shares = (c.done or (c.position / c.end if c.end else 0) for c in self.cursors)
        return sum(shares) / len(self.cursors)
