"""The replay loop: batches in, a trained model and its history out."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import BadRow, Batch
from streamcore.errors import InputError
from streamcore.evaluation.conversions import Conversions
from streamcore.evaluation.foreign import Foreign
from streamcore.evaluation.history import History
from streamcore.evaluation.interrupts import Interrupts
from streamcore.evaluation.labelling import Labelling
from streamcore.evaluation.ledger import Ledger, Reading
from streamcore.evaluation.options import Options
from streamcore.evaluation.outputs import (
    PredictionWriter,
    Rejects,
    check_outputs,
    output_stream,
)
from streamcore.evaluation.setup import fact_columns
from streamcore.evaluation.timing import RowTimes, row_times
from streamcore.evaluation.trainer import Rows, Trainer
from streamcore.models.base import Classifier, Model
from streamcore.schema.columns import tidy_spelling
from streamcore.schema.plan import Plan
from streamcore.sources.base import Source
from streamcore.sources.files import Inputs
from streamcore.sources.pipeline import read_batches, row_error
from streamcore.sources.times import TimeReader, show_time, span_length

if TYPE_CHECKING:
    from streamcore.evaluation.spill import SpilledRows
    from streamcore.sweeps.sweep import Sweep

Floats = NDArray[np.float64]


def spill(cleanup: ExitStack, segment_count: int = 0) -> "SpilledRows":
    from streamcore.evaluation.spill import SpilledRows  # Its imports would slow every start.

    return SpilledRows(cleanup, segment_count)


def _trainer(model: Model, options: Options, notify: Callable[[str], None]) -> Trainer:
    if not options.hogwild:
        return Trainer(model, options.threads)
    from streamcore.scaling.hogwild import HogwildTrainer

    return HogwildTrainer(model, options, notify)


class Replayer:
    """Between two steps, the model, its metrics and its position in the input always agree, so a
    checkpoint can be written whatever stops the run."""

    def __init__(
        self,
        model: Model,
        options: Options,
        negative: int,
        notify: Callable[[str], None],
        sweep: "Sweep | None" = None,
    ) -> None:
        """With a sweep, `model` is its first, and stands for all of them."""
        self._sweep, self._trainer = sweep, sweep or _trainer(model, options, notify)
        self.model, self.options, self._notify = model, options, notify
        self.history: History = model.history
        self._facts, self._queue = self.history.facts, self.history.queue
        self._labelling = Labelling(model, negative) if isinstance(model, Classifier) else None
        clock = TimeReader(options.time_format)
        self._as_of = math.inf if options.as_of is None else clock.moment(options.as_of)
        self._plan = Plan(
            model.schema,
            fact_columns(model, options),
            [str(name) for name in options.drop or ()],
            self._labelling.token if self._labelling else None,
            clock,
            clock.unit,
            raw_rows=isinstance(model, Foreign),
            announces=self._trainer.reads_names,
            notify=notify,
            name_segment=lambda key, text: self._trainer.name_segment(key, tidy_spelling(text)),
        )
        self._ledger = Ledger(self._facts["inputs"], notify)
        self._spare: list[Batch] = []
        self._conversions: Conversions | None = None
        self._predictions: PredictionWriter | None = None
        self._interrupts, self._consistent, self._past_as_of = Interrupts(), True, False
        self._saved_rows = self._rows_seen()
        self._shares_done, self._shares = 0, 1

    def run(self, inputs: Inputs) -> None:
        options = self.options
        with ExitStack() as cleanup:
            cleanup.enter_context(self._interrupts)
            self._open(inputs, cleanup)
            repeating = False
            try:
                if options.sort:
                    self._replay_sorted(inputs, cleanup)
                else:
                    self._shares = inputs.count
                    for self._shares_done, source in enumerate(inputs):
                        self._replay(source, self._read(source), self._write)
                        if self._past_as_of:
                            break
                self._finish()
                repeating = True
                self._repeat()
            except (Exception, KeyboardInterrupt) as error:
                if options.save and self._consistent and self._rows_seen() > self._saved_rows:
                    self._save()
                    error.add_note(
                        "The model is saved after its first pass and part of the later ones, "
                        "which --resume does not finish"
                        if repeating
                        else f"The {self._facts['rows']:,} rows before this are saved; "
                        f"go on with --resume {options.save}"
                    )
                raise
            if options.save:
                self._save()

    def _open(self, inputs: Inputs, cleanup: ExitStack) -> None:
        options, paths = self.options, list(inputs.paths)
        if options.conversions is not None:
            ledger = Ledger(self._facts["conversions"], self._notify)
            self._conversions = Conversions(
                options, self._plan, self._trainer.expect, ledger, self._refuse, self._step
            )
            paths += cleanup.enter_context(closing(self._conversions.inputs)).paths
        self._repeated = spill(cleanup) if (options.passes or 1) > 1 else None
        tables = {"--predictions": options.predictions, "--rejects": options.rejects}
        tables["--report"] = options.report
        check_outputs({"--save": options.save, **tables}, paths)
        check_outputs(tables, [] if isinstance(options.resume, Model | None) else [options.resume])
        if "-" in (options.save, options.report):
            raise ValueError("--save and --report need a file's name, and cannot go to stdout")
        if options.predictions is not None:
            stream = output_stream(options.predictions, cleanup)
            self._predictions = PredictionWriter(stream, self.model)
            self._keep = self._sweep.spool(cleanup) if self._sweep else self._predictions.write
        self._rejects = Rejects(options, cleanup, self._notify)

    def _read(self, source: Source) -> Any:
        # Readers take over work only from a lone learner that gets these very batches.
        alone = type(self._trainer) is Trainer and self._queue is None and not self.options.sort
        preparer = self.model._learner.preparer if alone else None
        return read_batches(source, self._plan, self.options.threads, self._spare, preparer)

    def _rows_seen(self) -> int:
        return int(self._facts["rows"] + self._facts["rejected"])

    @contextmanager
    def _step(self) -> Iterator[None]:
        with self._interrupts.held(), self.model._writing():
            self._consistent = False
            try:
                yield
            except InputError:  # Raised only between rows.
                self._consistent = True
                raise
            self._consistent = True

    def _save(self) -> None:
        assert self.options.save is not None
        with self._interrupts.held():
            self._trainer.best().save(self.options.save)
            self._saved_rows = self._rows_seen()

    def _replay(self, source: Source, batches: Any, write: Callable[[Floats, int], None]) -> None:
        with closing(batches):
            reading, unread = self._ledger.unread(source, batches)
            for batch, start in unread:
                self._replay_batch(batch, start, reading, write)
                if self._past_as_of:
                    return
                if self.options.on_progress is not None:
                    share = source.share_read()
                    done = None if share is None else (self._shares_done + share) / self._shares
                    self.options.on_progress(self._facts["rows"], done)
        reading.finish()

    def _replay_sorted(self, inputs: Inputs, cleanup: ExitStack) -> None:
        # The files enter the ledger only once all their rows are learned. Until then the sorted
        # stream stands for them, like any other source.
        rows, files = (
            spill(cleanup, len(self.options.by or ())),
            Ledger(copy.deepcopy(self._facts["inputs"]), self._notify),
        )
        for source in inputs:
            with closing(self._read(source)) as batches:
                reading, unread = files.unread(source, batches)
                for batch, start in unread:
                    rows.add(batch, start)
                    reading.consume(batch, start, len(batch))
            reading.finish()
        kept = np.zeros((0, 0))

        def keep(predictions: Floats, start: int) -> None:
            nonlocal kept
            if not len(kept):
                kept = np.full((rows.rows, predictions.shape[1]), math.nan)
            kept[rows.input_rows[start : start + len(predictions)]] = predictions

        self._replay(rows, rows.batches(), keep)
        if not self._past_as_of:
            self._facts["inputs"][:] = [
                entry for entry in files.entries if entry["name"] != rows.name
            ]
        for start in range(0, len(kept), 1 << 16):
            self._write(kept[start : start + (1 << 16)], start)

    def _write(self, predictions: Floats, start: int) -> None:
        self._keep(predictions)

    def _replay_batch(
        self, batch: Batch, start: int, reading: Reading, write: Callable[[Floats, int], None]
    ) -> None:
        labels, weights, times, faults = self._prepare(batch, start)
        end = len(batch)
        if times is not None and end:  # A stretch of blank lines gives a batch of no rows.
            end = start + int(np.searchsorted(times.clock[start:], self._as_of, "right"))
            self._past_as_of = end < len(batch)
            self._read_conversions(min(times.clock[-1], self._as_of))
        self._trainer.begin(Rows(batch, labels, weights, times))
        every, first = self.options.save and self.options.checkpoint_every, start
        barrier = min([end, *(row for row in faults if self._rejects.stops(faults[row]))])
        while start < end:
            stop = barrier if not every else min(barrier, start + every - self._rows_seen() % every)
            with self._step():
                stop = self._learn(start, stop, faults)
                bad = sorted(row for row in faults if start <= row < stop)
                for row in bad:
                    self._refuse(batch, row, faults[row])
                self._facts["rows"] += stop - start - len(bad)
                if times is not None and stop > start and np.isfinite(times.clock[stop - 1]):
                    self._facts["clock"] = float(times.clock[stop - 1])
                reading.consume(batch, start, stop)
                if stop < end and stop in faults and self._rejects.stops(faults[stop]):
                    self._refuse(batch, stop, faults[stop])
            if every and stop > start and self._rows_seen() % every == 0:
                self._save()
            start = stop
        if self._repeated is not None:
            kept = np.where(np.arange(len(batch)) < end, weights, -1)
            kept[list(faults)] = -1
            self._repeated.add(batch, first, label=labels, weight=kept)
        if self._predictions is not None:
            predictions = self._trainer.predictions(self._predictions.by_label)
            predictions[list(faults)] = math.nan
            write(predictions[first:end], first)

    def _prepare(
        self, batch: Batch, start: int
    ) -> tuple[Floats, Floats, RowTimes | None, dict[int, BadRow]]:
        """Each row's label, weight and times, and the bad rows, whose weight is negative."""
        options, info = self.options, batch.info
        labels, weights, faults = info["label"], info["weight"], dict(batch.rejections)
        if options.label is None:
            labels = labels if options.on else 1.0 - np.isnan(info["label_time"])
        elif self._labelling is not None:
            labels, refused = self._labelling.numbers(labels, weights)
            faults |= refused
        times = None
        if options.time is not None or self._queue is not None:
            windowed = self.history.classes == 2 and options.window is not None
            clock, rows = self._facts["clock"], self._facts["rows"]
            times, untimely = row_times(batch, start, labels, options, clock, rows, windowed)
            faults = untimely | faults
        if len(faults) > len(batch.rejections):
            weights = weights.copy()
            weights[list(faults)] = -1
        return labels, weights, times, {row: e for row, e in faults.items() if row >= start}

    def _learn(self, start: int, stop: int, faults: dict[int, BadRow]) -> int:
        """Learn and score rows, adding those that the learner refuses to `faults`.

        Returns where it stopped: early, if a refused row must stop the run.
        """
        while start < stop:
            try:
                self._trainer.learn(start, stop)
                break
            except BadRow as error:
                faults[error.row], start = error, error.row + 1
                if self._rejects.stops(error):
                    return error.row
        return stop

    def _refuse(self, batch: Batch, row: int, error: BadRow) -> None:
        self._rejects.refuse(batch, row, error)
        self._facts["rejected"] += 1

    def _read_conversions(self, time: float) -> None:
        if self._conversions is not None:
            # The instant policy looks a whole window into the future: that is its leak.
            leaks = self.options.delay_policy == "instant"
            self._conversions.read_until(
                time + leaks * span_length(self.history.settings["window"])
            )

    def _finish(self) -> None:
        clock = self._facts["clock"]
        if self._past_as_of:
            self._notify(f"stopped at --as-of {show_time(self._as_of)}; the log has later rows")
        # Conversions that lie ahead are saved with the model, for the run that reaches them.
        self._read_conversions(math.inf)
        with self._step():
            if self._as_of < math.inf and (clock is None or clock < self._as_of):
                clock = self._facts["clock"] = self._as_of
            in_rows = int in (type(self.options.delay), type(self.options.window))
            now = self._facts["rows"] - 1 if in_rows else clock or 0
            self._trainer.finish(math.inf if self.options.flush else now)
        if self._sweep is not None:
            self.model = self._sweep.best()
            if self._predictions is not None:
                for predictions in self._sweep.spooled(1 + self._predictions.by_label):
                    self._predictions.write(predictions)
            self.model.use_threads(self.options.threads)
            self._trainer = Trainer(self.model)

    def _repeat(self) -> None:
        """The passes after the first. The model has seen their rows, so nothing is scored."""
        if (rows := self._repeated) is None:
            return
        random = np.random.default_rng(0)
        for _ in range((self.options.passes or 1) - 1):
            order = random.permutation(rows.rows) if self.options.shuffle else np.arange(rows.rows)
            for batch in rows.batches(order):
                labels, weights = batch.info["label"], batch.info["weight"]
                with self._step():
                    try:
                        self.model._run(batch, labels, weights, None, 0, len(batch))
                    except BadRow as error:
                        raise row_error(batch, error.row, error) from None
