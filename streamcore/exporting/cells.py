"""The cells of a model's hashed tables: what each is worth, and an export with the best ones."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import Batch
from _streamcore.core.state import Stateful, aligned_zeros
from _streamcore.factorization.machine import FactorizationLearner
from _streamcore.linear.selftuning import SelfTuningLearner
from _streamcore.linear.softmax import SoftmaxLearner
from _streamcore.linear.weights import Weights
from _streamcore.serving.compact import slot_squares
from streamcore.exporting.models import (
    Exported,
    ExportedClassifier,
    ExportedRegressor,
    table_learner,
)
from streamcore.linear.models import LinearModel
from streamcore.models.base import Classifier, Model
from streamcore.optim import FTRL, OGD, AdaGrad, Adam, Auto
from streamcore.storage.modelfile import touched_rows
from streamcore.storage.parameters import describe
from streamcore.storage.state import Snapshot, adopt_state, live_state, walk

Floats = NDArray[np.float64]

#: A pruned model's numbers keep their sign, exponent and 12 more bits: three bytes.
DROPPED_BITS = 40
# Under `auto`, a missing cell also makes the model unsure, so a common one is worth keeping even
# if its weight is 0. This is that worth, as a share of the typical squared weight.
SURENESS_WORTH = 0.02
#: Settings that only a run that goes on learning has a use for.
LEARNING_SETTINGS = ("delay_policy", "monitor", "checkpoint_every", "by", "every", "guard")


def rounded(numbers: Floats) -> Floats:
    half, kept = np.uint64(1 << DROPPED_BITS - 1), np.uint64(2**64 - 2**DROPPED_BITS)
    return np.asarray((numbers.view(np.uint64) + half) & kept).view(np.float64)


def _evidence(certainty: Floats) -> Floats:
    """How much has been seen of a feature, from a share that grows towards 1 with that."""
    return certainty / np.maximum(1 - certainty, 1e-9)


class Table:
    """The used rows of one hashed table. `arrays` are those indexed by slot, by their path."""

    def __init__(self, owner: Any, arrays: dict[str, Floats], slots: int) -> None:
        self.owner, self.arrays, self.slots = owner, arrays, slots
        used = np.logical_or.reduce([touched_rows(array[:slots]) for array in arrays.values()])
        self.used = np.flatnonzero(used)
        #: By slot, how much of the data has its feature, if the cells do not show that.
        self.support: Floats | None = None

    def worth(self) -> Floats:
        """About what the loss would rise by without each used cell: weight² × evidence."""
        cells = next(iter(self.arrays.values()))[self.used]
        if isinstance(self.owner, FactorizationLearner):
            return np.asarray((cells[:, :-1] ** 2).sum(axis=1) * (cells[:, -1] - 1))
        if isinstance(self.owner, SoftmaxLearner):
            return np.asarray((cells[:, :4] ** 2 * _evidence(cells[:, 4:])).sum(axis=1))
        squares = self.owner.to_array()[self.used] ** 2
        if isinstance(self.owner, SelfTuningLearner):
            squares *= np.where(cells[:, 3] == 0, 1, cells[:, 3]) ** 2  # A number's unit.
            evidence = _evidence(cells[:, 5]) + 1e-300
            typical = squares @ evidence / max(evidence.sum(), 1e-300)
            return np.asarray((squares + SURENESS_WORTH * typical) * evidence)
        return np.asarray(squares if self.support is None else squares * self.support[self.used])

    def kept(self, chosen: NDArray[np.intp], size: int | None, exact: bool) -> dict[str, Floats]:
        """The arrays with only the chosen slots: in place, or from cell 1 of a table of `size`."""
        arrays = {}
        for path, whole in self.arrays.items():
            slots = self.slots if size is None else size
            array = aligned_zeros((len(whole) - self.slots + slots, *whole.shape[1:]))
            # An average is a small difference of large numbers, which rounding would ruin.
            values = whole[chosen] if exact or len(self.arrays) > 1 else rounded(whole[chosen])
            array[chosen if size is None else slice(1, len(chosen) + 1)] = values
            array[slots:] = whole[self.slots :]  # The intercept.
            arrays[path] = array
        return arrays


def find_tables(learner: Stateful, prefix: str = "") -> list[Table]:
    tables = []
    for path, part in walk(learner, prefix):
        if isinstance(part, Weights | SelfTuningLearner | SoftmaxLearner | FactorizationLearner):
            names = [name for name in ("cells", "factors", "lags") if name in part.arrays]
            slots = len(part.arrays[names[0]]) - isinstance(part, Weights | SelfTuningLearner)
            tables.append(Table(part, {path + name: part.arrays[name] for name in names}, slots))
    return tables


def _plain_changes(model: Model, exact: bool) -> dict[str, Any]:
    """The parameters under which one number a cell predicts the same, if there are any."""
    params, optimizer = model.params, model.params.get("optimizer")
    if not isinstance(model, LinearModel) or isinstance(optimizer, Auto):
        return {}
    shrinks = getattr(optimizer, "l2", 0) and not isinstance(optimizer, AdaGrad | FTRL)
    if exact and (shrinks or params.get("average")):  # Their weights would round differently.
        return {}
    plain = {"optimizer": OGD(), "average": False, "batch_size": 1}
    return {name: value for name, value in plain.items() if name in params}


class Cells:
    """Makes exports of a model with any number of its cells. The model is only read.

    `rows` are a sample of data, for optimizers whose cells do not show how common a feature is.
    """

    def __init__(self, model: Model, exact: bool, rows: Batch | None = None) -> None:
        self._model, self._exact = model, exact
        #: Whether the cells had to be judged by their weights alone.
        self.lacks_support = False
        self._changes, learner = _plain_changes(model, exact), model._learner
        if self._changes:
            learner = model.clone(**self._changes)._learner
            learner.children["weights"].arrays["cells"][:, 0] = _weights(model).to_array()
        self._state = live_state(learner, "learner/")
        self._tables = find_tables(learner, "learner/")
        self.count = sum(len(table.used) for table in self._tables)
        if not exact and self._tables:
            if isinstance(model, LinearModel) and isinstance(self._tables[0].owner, Weights):
                self._tables[0].support = _support(model, rows)
                self.lacks_support = self._tables[0].support is None
            worths = [table.worth() for table in self._tables]
            # Tables measure in their own units, so each cell counts by its share of its table's.
            shares = np.concatenate([worth / (worth.sum() or 1) for worth in worths])
            self._best_first = np.argsort(-shares, kind="stable")

    def export(self, count: int) -> Exported:
        model, chosen = self._model, np.ones(self.count, bool)
        if count < self.count:
            chosen[self._best_first[count:]] = False
        ends = np.cumsum([len(table.used) for table in self._tables], dtype=np.intp)
        slots = [t.used[c] for t, c in zip(self._tables, np.split(chosen, ends), strict=False)]
        bits = max(count.bit_length(), 1)
        # Plain weights are always renumbered, as that keeps the trainer's way of adding up.
        compact = bool(self._changes) or (
            isinstance(model, LinearModel) and bits < model.params["bits"]
        )
        arrays, facts = dict(self._state.arrays), copy.deepcopy(self._state.facts)
        in_tables = {path for table in self._tables for path in table.arrays}
        arrays |= {path: array.copy() for path, array in arrays.items() if path not in in_tables}
        for table, kept in zip(self._tables, slots, strict=True):
            arrays |= table.kept(kept, 2**bits if compact else None, self._exact)

        cls = ExportedClassifier if isinstance(model, Classifier) else ExportedRegressor
        exported = cls(describe(model), self._changes | {"bits": bits} if compact else None)
        if compact:
            outer = "learner/" if table_learner(model._learner) is model._learner else _INNER
            arrays = {_moved(path, outer): array for path, array in arrays.items()}
            arrays[f"{outer}slots"] = slots[0].astype(np.uint32)
        settings = {} if model.history is None else model.history.settings
        facts |= copy.deepcopy(model.facts) | ({} if self._exact else {"pruned": True})
        facts["settings"] = {k: v for k, v in settings.items() if k not in LEARNING_SETTINGS}
        adopt_state(exported, Snapshot(arrays, facts))
        return exported


_INNER = "learner/inner/"


def _moved(path: str, outer: str) -> str:
    return f"{outer}small/{path.removeprefix(outer)}" if path.startswith(outer) else path


def _weights(model: Model) -> Any:
    return table_learner(model._learner).children["weights"]


def _support(model: Model, rows: Batch | None) -> Floats | None:
    optimizer, cells = model.params.get("optimizer"), _weights(model).arrays["cells"]
    if isinstance(optimizer, Auto | AdaGrad | FTRL):
        # The sum of a feature's squared gradients, of which FTRL keeps the root.
        return np.asarray(cells[:, 1] ** (2 if isinstance(optimizer, FTRL) else 1))
    if isinstance(optimizer, Adam):
        return _evidence(cells[:, 4])  # 1 - β₂^t, which tells the number of steps.
    # A feature that the sample lacks is rare, but not worthless.
    return None if rows is None else slot_squares(table_learner(model._learner), rows) + 0.1
