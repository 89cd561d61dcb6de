"""How a model travels between the client and its copies on the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from _streamcore.merging.tables import put_changes
from streamcore.models.base import Model
from streamcore.scaling import merging
from streamcore.scaling.levels import Probe, level
from streamcore.scaling.merging import Table
from streamcore.storage.state import Snapshot


@dataclass
class State:
    """A model's facts, and its arrays or the changes in them."""

    facts: dict[str, Any]
    arrays: Any
    probe: Probe | None = None


class WholeReplica:
    """For any model: all its state travels, and its own `merge` combines the shards."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def whole(self) -> State:
        """On the client: what a worker that has nothing yet needs."""
        arrays, facts = self.model.snapshot()
        return State(facts, arrays)

    def merge(self, shards: Sequence[State]) -> State:
        """On the client: take in the shards, and return what the workers need to catch up."""
        ancestor = self._holding(self.whole())
        # Only the last can have met new classes.
        merged = self._holding(shards[-1])
        for shard in shards[:-1]:
            merged.merge(self._holding(shard), ancestor)
        arrays, facts = merged.snapshot()
        self.model.restore(Snapshot(arrays, facts))
        return State(facts, arrays)

    def _holding(self, state: State) -> Model:
        model = self.model.clone()
        model.restore(Snapshot(state.arrays, state.facts))
        return model

    def follow(self, state: State, from_nothing: bool) -> None:
        """On a worker: become the client's model."""
        self._followed = state
        self.model.restore(Snapshot(state.arrays, state.facts))

    def hand_over(self, probe: Probe | None = None) -> State:
        """On a worker: what it has learned since. It is then the client's model again."""
        learned = self.whole()
        self.follow(self._followed, False)
        return learned


class TableReplica(WholeReplica):
    """For hashed linear models: only touched cells travel."""

    _ancestor: Any = None

    def whole(self) -> State:
        table = Table(self.model)
        return State(dict(self.model.facts), table.changes(np.zeros(table.cells.shape)))

    def merge(self, shards: Sequence[State]) -> State:
        with self.model._writing():
            changes = Table(self.model).merge([shard.arrays for shard in shards])
            self._adopt_facts(shards[-1].facts)
        if len(changes.slots) and changes.slots[-1] == len(cells := Table(self.model).cells) - 1:
            level(self.model, [shard.probe for shard in shards if shard.probe is not None])
            changes.cells[-1] = cells[-1]
        return State(shards[-1].facts, changes)

    def _adopt_facts(self, facts: dict[str, Any]) -> None:
        if facts != self.model.facts:
            self.model.facts = dict(facts)
            self.model.bind()

    def follow(self, state: State, from_nothing: bool) -> None:
        table = Table(self.model)
        if from_nothing:
            if self._ancestor is not None:
                table.cells[:] = 0
            self._ancestor = np.zeros(table.cells.shape)
        table.put(state.arrays)
        put_changes(self._ancestor, *state.arrays[:2])
        self._adopt_facts(state.facts)
        self._followed = State(state.facts, table.rest())

    def hand_over(self, probe: Probe | None = None) -> State:
        if probe is not None:
            probe.margins = probe.measured(self.model)
        table = Table(self.model)
        learned = State(dict(self.model.facts), table.changes(self._ancestor, undo=True), probe)
        table.put_rest(self._followed.arrays)
        self._adopt_facts(self._followed.facts)
        return learned


def replica(model: Model) -> WholeReplica:
    return (WholeReplica if merging.refusal(model) else TableReplica)(model)
