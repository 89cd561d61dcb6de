"""What runs on a worker. A block's outcome depends only on the block and the client's model;
whatever a worker keeps between blocks just saves time."""

import io
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from streamcore.errors import InputError
from streamcore.evaluation.history import History
from streamcore.evaluation.ledger import Ledger
from streamcore.evaluation.options import Options
from streamcore.evaluation.outputs import PredictionWriter
from streamcore.evaluation.predicting import scored_batches, scoring_plan
from streamcore.evaluation.replayer import Replayer
from streamcore.models.base import Model
from streamcore.scaling.layout import Block
from streamcore.scaling.levels import Probe
from streamcore.scaling.pieces import Batches, HeldRejects, PieceReader, Report
from streamcore.scaling.replicas import State, replica
from streamcore.scaling.totals import Baselines, BlockTotals, block_totals, start_block
from streamcore.sources.base import ReadOptions, Source
from streamcore.sources.pipeline import read_batches

NO_VERSION = -2


@dataclass
class Job:
    """What stays the same for all blocks of a run."""

    key: str
    model_class: type[Model]
    params: dict[str, Any]
    #: The arguments of the model's history, if it has one.
    history: dict[str, Any] | None
    options: Options
    reading: ReadOptions
    #: How the log spells "no"; None for a job that only predicts.
    negative: int | None
    #: Whether predictions name a class. That is settled before any new classes come.
    by_label: bool


@dataclass
class Update:
    """The client's model after `version` rounds: whole, as the last one's change, or not at all."""

    version: int
    whole: bool
    state: State | None
    seen: Baselines


@dataclass
class Outcome:
    worker: str
    reports: list[Report] = field(default_factory=list)
    learned: State | None = None
    totals: BlockTotals | None = None
    notices: list[str] = field(default_factory=list)
    error: InputError | None = None


class _Learning(Replayer):
    """The local loop, on one piece at a time, with its outputs kept for the client."""

    def __init__(self, model: Model, job: Job, notify: Callable[[str], None]) -> None:
        super().__init__(model, job.options, job.negative or 0, notify)
        if job.options.predictions is not None:
            self._predictions = PredictionWriter(io.BytesIO(), model)
            self._predictions.by_label = job.by_label

    def learn(self, batches: Batches, report: Report) -> None:
        self._facts.update(rows=0, rejected=0, inputs=[], clock=report.clock)
        if self.options.time is not None:
            batches = _noting_earliest(batches, report)
        self._ledger, self._repeated = Ledger(self._facts["inputs"], self._notify), None
        self._rejects = HeldRejects(self.options, report)
        source = Source()
        source.name = "a piece"
        try:
            self._replay(source, batches, lambda rows, start: report.predictions.append(rows))
        finally:
            report.rows, report.entry = self._facts["rows"], self._facts["inputs"][0]
            report.clock = self._facts["clock"]


def _noting_earliest(batches: Batches, report: Report) -> Batches:
    for batch in batches:
        times = batch.info["time"]
        report.earliest = float(times.min(where=times >= report.clock, initial=report.earliest))
        yield batch


def _probed(batches: Batches, probe: Probe) -> Batches:
    for batch in batches:
        probe.note(batch)
        yield batch


class _Shard:
    """A worker's copy of the model, and its open files."""

    def __init__(self, job: Job, threads: int) -> None:
        self._options = job.options._replace(threads=job.options.threads or threads)
        self.job = replace(job, options=self._options)
        self.lock, self.version = threading.Lock(), NO_VERSION
        self._model, self._notices = job.model_class(**job.params), list[str]()
        self._model.history = job.history and History(**job.history)
        self._replica, self._spare = replica(self._model), list[Any]()
        self._learning: _Learning | None = None
        self._probe = Probe({})
        self.reader = PieceReader(job.reading, self._read)

    def _read(self, source: Source) -> Batches:
        if self._learning is not None:
            return self._learning._read(source)  # type: ignore[no-any-return]
        plan = scoring_plan(self._model, self._notices.append)
        return read_batches(source, plan, self._options.threads, self._spare)

    def work(self, block: Block, update: Update, worker: str) -> Outcome | None:
        behind = update.version - self.version
        if behind and (update.state is None or not (update.whole or behind == 1)):
            return None
        self.version = NO_VERSION  # Should anything below fail.
        if behind and update.state is not None:
            self._replica.follow(update.state, update.whole)
        learns, outcome = self.job.negative is not None, Outcome(worker)
        if learns:
            start_block(self._model.history, update.seen)
            self._probe = Probe(self._probe.names)
        try:
            for piece in block:
                clock = max([piece.clock, *(each.clock for each in outcome.reports[-1:])])
                outcome.reports.append(report := Report(piece.start, piece.start, clock=clock))
                with closing(self.reader.batches(piece, report)) as batches:
                    (self._learn if learns else self._predict)(batches, report)
                if piece.end is None and not report.ends_file:
                    break  # It held more rows than its size suggested, and what follows must wait.
        except InputError as error:
            outcome.error = error
        if learns:
            outcome.learned = self._replica.hand_over(self._probe)
            outcome.totals = block_totals(self._model.history)
        outcome.notices, self._notices[:] = list(self._notices), []
        self.version = update.version
        return outcome

    def _learn(self, batches: Batches, report: Report) -> None:
        if self._learning is None:
            self._learning = _Learning(self._model, self.job, self._notices.append)
        self._learning.learn(_probed(batches, self._probe), report)

    def _predict(self, batches: Batches, report: Report) -> None:
        for rows in scored_batches(self._model, batches, HeldRejects(self._options, report)):
            report.predictions.append(rows)
            report.rows += len(rows)


# By job and worker, since the workers of a cluster may share a process.
_shards: dict[tuple[str, str], _Shard] = {}
_shards_lock = threading.Lock()


def work(job: Job, block: Block, update: Update) -> Outcome | None:
    """None if this worker has missed a round, and needs the whole model."""
    from distributed import get_worker

    worker = get_worker()
    with _shards_lock:
        if (job.key, worker.address) not in _shards:
            _shards[job.key, worker.address] = _Shard(job, worker.state.nthreads)
        shard = _shards[job.key, worker.address]
    with shard.lock:
        return shard.work(block, update, worker.address)


def forget(key: str) -> None:
    with _shards_lock:
        ended = [_shards.pop(each) for each in list(_shards) if each[0] == key]
    for shard in ended:
        if shard.lock.acquire(blocking=False):  # A block that is under way keeps its files.
            shard.reader.close()
