"""Many models behind the methods of one `Trainer`, working side by side on each batch."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import numpy as np

from _streamcore.core.batch import BadRow
from streamcore.evaluation.shown import settings_text
from streamcore.evaluation.threads import side_by_side
from streamcore.evaluation.trainer import Floats, Rows, Trainer
from streamcore.models.base import Model
from streamcore.sources.pipeline import row_error
from streamcore.sweeps.bundles import Bundle, bundled
from streamcore.sweeps.leaderboard import Standing, total_loss

SPOOLED_ROWS = 1 << 14


class Sweep:
    """The models share their facts, such as the classes and the position in the input.

    A row that only some of them refuse is their fault, as when a rate is so high that the weights
    overflow. Those drop out, and the others go on.
    """

    def __init__(
        self,
        models: Sequence[Model],
        settings: Sequence[dict[str, Any]],
        threads: int,
        notify: Callable[[str], None],
    ) -> None:
        self.model, self._settings, self._notify = models[0], settings, notify
        for model in models:
            model.facts, model.history.facts = self.model.facts, self.model.history.facts
        self._trainers = [Trainer(model, threads=1) for model in models]
        self._errors: dict[Trainer, str] = {}
        self._teams: list[Trainer | Bundle] = bundled(self._trainers)
        self._threads = threads
        self._pool = ThreadPoolExecutor(max(threads - 1, 1))

    def close(self) -> None:
        self._pool.shutdown()

    @property
    def reads_names(self) -> bool:
        return any(trainer.reads_names for trainer in self._trainers)

    def name_segment(self, key: int, name: str) -> None:
        for trainer in self._trainers:
            trainer.name_segment(key, name)

    def standings(self) -> list[Standing]:
        return [
            Standing.of(settings, trainer.model, self._errors.get(trainer))
            for settings, trainer in zip(self._settings, self._trainers, strict=True)
        ]

    def best(self) -> Model:
        leader = self._leader()
        for team in self._teams:
            if isinstance(team, Bundle):
                team.hand_back(leader)
        return leader.model

    def begin(self, rows: Rows) -> None:
        names, self._rows = rows.batch.field_names, rows
        for trainer in self._running():
            if trainer.model._labels != self.model._labels:
                trainer.model.bind()
            rows.batch.field_names = names
            trainer.begin(rows)

    def learn(self, start: int, stop: int) -> None:
        refusals = self._side_by_side(lambda team: _learn(team, start, stop))
        if not refusals:
            return
        # A bundle that refused a row has come apart.
        self._teams = [part for team in self._teams for part in _parts(team)]
        furthest = max(error.row for error in refusals.values())
        everyone = len(refusals) == len(self._running())
        for trainer, error in refusals.items():
            if not everyone or error.row < furthest:
                self._drop(trainer, str(row_error(self._rows.batch, error.row, error)))
        if everyone:
            raise next(error for error in refusals.values() if error.row == furthest)

    def predictions(self, by_label: bool) -> Floats:
        """Every model's, side by side, since the best is not known yet."""
        running = {trainer: trainer.predictions(by_label) for trainer in self._running()}
        blank = np.zeros_like(next(iter(running.values())))
        return np.hstack([running.get(trainer, blank) for trainer in self._trainers])

    def expect(self, times: Any, keys: Any, labels: Any) -> None:
        for trainer in self._running():
            trainer.expect(times, keys, labels)

    def finish(self, now: float) -> None:
        for trainer in self._running():
            trainer.finish(now)

    def spool(self, cleanup: ExitStack) -> Callable[[Floats], object]:
        """Keeps `predictions` on disk, for `spooled`."""
        self._spool = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        return lambda predictions: self._spool.write(predictions.tobytes())

    def spooled(self, width: int) -> Iterator[Floats]:
        """The best model's predictions, of `width` numbers each."""
        place, count = self._trainers.index(self._leader()), len(self._trainers)
        self._spool.seek(0)
        while block := self._spool.read(8 * width * count * SPOOLED_ROWS):
            yield np.frombuffer(block).reshape(-1, count, width)[:, place]

    def _running(self) -> list[Trainer]:
        return [trainer for trainer in self._trainers if trainer not in self._errors]

    def _leader(self) -> Trainer:
        return min(self._running(), key=lambda each: total_loss(Standing.of({}, each.model).curve))

    def _drop(self, trainer: Trainer, error: str) -> None:
        self._errors[trainer] = error
        self._teams.remove(trainer)
        settings = self._settings[self._trainers.index(trainer)]
        self._notify(f"the setting {settings_text(settings)} drops out at {error}")

    def _side_by_side(
        self, work: Callable[[Trainer | Bundle], dict[Trainer, BadRow]]
    ) -> dict[Trainer, BadRow]:
        waiting, refusals = iter(self._teams), dict[Trainer, BadRow]()

        def take_turns() -> None:
            for team in waiting:
                refusals.update(work(team))

        side_by_side(self._pool, [take_turns] * min(self._threads, len(self._teams)))
        return {trainer: refusals[trainer] for trainer in self._trainers if trainer in refusals}


def _parts(team: Trainer | Bundle) -> Sequence[Trainer | Bundle]:
    return team.trainers if isinstance(team, Bundle) and team.apart else [team]


def _learn(team: Trainer | Bundle, start: int, stop: int) -> dict[Trainer, BadRow]:
    try:
        team.learn(start, stop)
    except BadRow as error:
        if not isinstance(team, Bundle):
            return {team: error}
        team.come_apart()
        return {t: e for each in team.trainers for t, e in _learn(each, error.row, stop).items()}
    return {}
