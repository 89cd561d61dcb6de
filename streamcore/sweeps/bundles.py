"""Settings of one linear model that learn in the lanes of one vector."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from _streamcore.core.batch import BadRow
from _streamcore.linear.bundle import BUNDLE_WIDTH, BundleLearner, bundle_kind
from _streamcore.model import ModelCore
from streamcore.evaluation.trainer import Trainer

# With fewer, the idle lanes cost more time and memory than the bundle saves.
LEAST_MEMBERS = 3


class Bundle:
    """Learns for its trainers, whose own models are out of date until `hand_back`."""

    def __init__(self, trainers: list[Trainer]) -> None:
        self.trainers, self.apart, self._core = trainers, False, ModelCore()
        members = [trainer.model._learner for trainer in trainers]
        self._learner = BundleLearner(members, trainers[0].model._negatives_kept)
        self._core._use(self._learner)

    def learn(self, start: int, stop: int) -> None:
        batch, labels, weights, _ = self.trainers[0].rows
        out, reached = np.zeros((stop, self._learner.outputs)), stop
        try:
            self._core._run(batch, labels, weights, out, start, stop)
        except BadRow as error:
            reached = error.row
            raise
        finally:
            lanes = np.split(out[start:reached], BUNDLE_WIDTH, axis=1)
            for trainer, lane in zip(self.trainers, lanes, strict=False):
                trainer.out[start:reached] = lane
                trainer.observe(start, reached)

    def hand_back(self, trainer: Trainer) -> None:
        if trainer in self.trainers:
            self._learner.hand_back(self.trainers.index(trainer))

    def come_apart(self) -> None:
        """From now on each trainer learns alone, so that it is known which refuse a row."""
        for trainer in self.trainers:
            self.hand_back(trainer)
        self.apart = True


def bundled(trainers: Sequence[Trainer]) -> list[Trainer | Bundle]:
    """The trainers, in bundles where they can be."""
    alike = defaultdict[object, list[Trainer]](list)
    for trainer in trainers:
        alike[_likeness(trainer)].append(trainer)
    teams: list[Trainer | Bundle] = []
    for group in alike.values():
        for start in range(0, len(group), BUNDLE_WIDTH):
            members = group[start : start + BUNDLE_WIDTH]
            teams += [Bundle(members)] if len(members) >= LEAST_MEMBERS else members
    return teams


def _likeness(trainer: Trainer) -> object:
    model, history = trainer.model, trainer.history
    kind = bundle_kind(model._learner)
    # The queue and the guard work on a model's own table.
    if kind is None or history.queue is not None or history.guard is not None:
        return trainer
    return type(model), kind, repr({**model.params, "optimizer": None})
