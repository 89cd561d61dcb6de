"""A sweep on a cluster: each worker replays the whole log, for its share of the settings."""

import tempfile
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import cycle, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any
from uuid import uuid4

from _streamcore.core.batch import BadRow
from streamcore.evaluation.options import Options, flag
from streamcore.evaluation.outputs import check_outputs, output_stream
from streamcore.evaluation.replayer import Replayer
from streamcore.models.base import Model
from streamcore.scaling.cluster import connected, live_workers, portable
from streamcore.scaling.layout import check_files, check_rereadable, path_for_workers
from streamcore.scaling.pieces import open_for_client
from streamcore.sources.base import ReadOptions, Source
from streamcore.sources.files import Inputs, is_path
from streamcore.sweeps.entrants import entrants
from streamcore.sweeps.grid import Setting, settings_of
from streamcore.sweeps.leaderboard import Standing, total_loss
from streamcore.sweeps.sweep import Sweep

TABLES = "predictions", "rejects"
REFUSED = {
    "shards": "each worker reads the whole log",
    "sync_every": "the workers never merge their models",
    "checkpoint_every": "the best model is known only at the end",
}


@dataclass
class Share:
    """One worker's settings. The grid's `first` decides how all read the log, as locally."""

    first: Setting
    settings: list[Setting]
    is_whole: bool
    #: Each file's path for the workers, and its name.
    files: list[tuple[str, str]]
    reading: ReadOptions
    negative: int


@dataclass
class Finish:
    #: None if the share cannot be judged apart from the others.
    summary: tuple[list[Standing], list[str]] | None
    best: Model | None = None
    tables: dict[str, bytes] | None = None


class _AllRefused(Exception):
    """Whether that is the row's fault or the settings' depends on the other shares."""


class _PartOfSweep(Sweep):
    def learn(self, start: int, stop: int) -> None:
        try:
            super().learn(start, stop)
        except BadRow:
            raise _AllRefused from None


class _ClientsInputs(Inputs):
    def __init__(self, share: Share) -> None:
        super().__init__([], share.reading)
        self._opened.clear()
        self._files, self.count = share.files, len(share.files)
        self.paths = [path for path, _ in share.files]

    def __getitem__(self, index: int) -> Source:
        if index not in self._opened:
            self._opened[index] = open_for_client(*self._files[index], self.options)
        return self._opened[index]


def _replay_share(share: Share) -> Finish:
    from distributed import get_worker

    worker, notices = get_worker(), list[str]()
    task = worker.state.tasks[worker.get_current_task()]

    def stop_if_unwanted(rows: int, done: float | None) -> None:
        if task.state == "cancelled":
            raise CancelledError

    with ExitStack() as cleanup:
        inputs = cleanup.enter_context(closing(_ClientsInputs(share)))
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        (_, *models), options = entrants(inputs, [Setting(*share.first), *share.settings])
        tables = {name: folder / name for name in TABLES if getattr(options, name) is not None}
        threads = options.threads or worker.state.nthreads
        options = options._replace(threads=threads, on_progress=stop_if_unwanted, **tables)  # type: ignore[arg-type]
        values, kind = [s.values for s in share.settings], Sweep if share.is_whole else _PartOfSweep
        sweep = cleanup.enter_context(closing(kind(models, values, threads, notices.append)))
        replayer = Replayer(sweep.model, options, share.negative, notices.append, sweep)
        try:
            replayer.run(inputs)
        except _AllRefused:
            return Finish(None)
        written = {name: path.read_bytes() for name, path in tables.items()}
        return Finish((sweep.standings(), notices), replayer.model, written)


class ClusterSweep:
    """Stands for both the `Sweep` and its `Replayer`. After `run`, `model` is the best one."""

    def __init__(self, inputs: Inputs, options: Options, notify: Callable[[str], None]) -> None:
        for name, reason in REFUSED.items():
            if getattr(options, name) is not None:
                raise ValueError(f"{flag(name)} cannot go with --grid on a cluster: {reason}")
        check_files(inputs)
        self._given, self._notify, self.negative = options, notify, 0
        (self.model,), self.options = entrants(inputs, settings_of(options)[:1])
        self._standings: list[Standing] = []

    def close(self) -> None:
        if isinstance(self.options.conversions, Inputs):
            self.options.conversions.close()

    def standings(self) -> list[Standing]:
        return self._standings

    def run(self, inputs: Inputs) -> None:
        given, files = self._given, []
        for source in inputs:
            files.append((path_for_workers(check_rereadable(source)), source.name))
        sent = portable(given)._replace(model=given.model, rejects=given.rejects, report=None)
        sent = sent._replace(schema=_for_workers(given.schema))
        read = list(inputs.paths)
        if given.conversions is not None:
            with closing(Inputs(given.conversions, ReadOptions())) as conversions:
                check_files(conversions)
                read += (paths := [check_rereadable(source) for source in conversions])
            sent = sent._replace(conversions=list(map(path_for_workers, paths)))
        check_outputs(
            {flag(name): getattr(given, name) for name in ("save", "report", *TABLES)}, read
        )
        settings = settings_of(sent)
        share = partial(Share, settings[0], files=files, reading=inputs.options)
        with connected(given) as client:
            count = min(len(live_workers(client)), len(settings))
            cuts = [len(settings) * n // count for n in range(count + 1)]
            groups = [settings[start:stop] for start, stop in pairwise(cuts)]
            finish = self._race(
                client, [share(g, count == 1, negative=self.negative) for g in groups]
            )
            if finish is None:
                self._notify("all of one worker's settings overflow, so one worker runs the grid")
                finish = self._race(client, [share(settings, True, negative=self.negative)])
        assert finish is not None and finish.best is not None and finish.tables is not None
        self.model = finish.best
        with ExitStack() as cleanup:
            for name, table in finish.tables.items():
                output_stream(getattr(given, name), cleanup).write(table)
        if given.save:
            self.model.save(given.save)

    def _race(self, client: Any, shares: list[Share]) -> Finish | None:
        """Only the winner's model and predictions leave their worker."""
        from distributed import KilledWorker

        finishes = [
            client.submit(
                partial(_replay_share, share),
                key=f"streamcore-sweep-{uuid4().hex}",
                workers=[worker],
                allow_other_workers=True,
            )
            for share, worker in zip(shares, cycle(live_workers(client)))
        ]
        asked = client.map(attrgetter("summary"), finishes)
        try:
            if None in (summaries := client.gather(asked)):
                return None
            losses = [
                min(total_loss(each.curve) for each in standings if each.error is None)
                for standings, _ in summaries
            ]
            finish: Finish = finishes[losses.index(min(losses))].result()
        except (KilledWorker, CancelledError) as error:
            raise ConnectionError(f"the cluster failed the sweep: {error}") from None
        finally:
            client.cancel(finishes + asked)
        self._standings = [each for standings, _ in summaries for each in standings]
        for notice in dict.fromkeys(notice for _, notices in summaries for notice in notices):
            self._notify(notice)
        return finish


def _for_workers(given: Any) -> Any:
    return path_for_workers(str(given)) if is_path(given) else given
