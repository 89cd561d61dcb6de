"""Merging hashed linear models that have learned side by side from one ancestor."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _streamcore.linear.minibatch import MiniBatchLearner
from _streamcore.linear.selftuning import TUNINGS, SelfTuningLearner  # type: ignore[attr-defined]
from _streamcore.linear.standardising import StandardisingLearner
from _streamcore.merging.tables import (
    AdaGradMerger,
    FilterMerger,
    FTRLMerger,
    Merger,
    put_changes,
    take_changes,
)
from streamcore.linear.models import LinearModel
from streamcore.models.base import Classifier, Model
from streamcore.optim import FTRL, AdaGrad
from streamcore.optim.schedules import as_schedule
from streamcore.schema.columns import check_same_reading
from streamcore.storage.modelfile import touched_rows
from streamcore.storage.parameters import Configured
from streamcore.storage.state import live_state

Floats = NDArray[np.float64]

#: How much of an error that all shards see a round may correct. Beyond 2, rounds would diverge.
LARGEST_CORRECTION = 1.9
#: The filters forget, so however old they are, this share of a row's features is coupled.
LEAST_COUPLED_SHARE = 0.125
#: On short rows that is too few, and rounds would swing after the data changes.
LEAST_COUPLING = 8
#: A feature on fewer of a shard's rows than this is unlikely to be in the other shards too.
COMMON_ROWS = 4
# The fields of `Summary` in linear/selftuning.pyx: sums over rows, then estimates.
WEIGHT, LABEL_SUM, OFFSET_SUM, FEATURE_SUM, LABEL_REACH, NOISE = range(6)
SUMS, BLEND, LEVEL = slice(0, 4), slice(6, 9), 9


class Changes(NamedTuple):
    """How a model differs from its ancestor: the touched cells, and its few other numbers."""

    slots: NDArray[np.uint32]
    cells: Floats
    rest: dict[str, NDArray[Any]]


def refusal(model: Model) -> str | None:
    """Why this module cannot merge the model, if it cannot."""
    if not isinstance(model, LinearModel):
        return "what two of them have learned cannot be added up soundly"
    learner, optimizer = model._learner, model.params.get("optimizer")
    if isinstance(learner, StandardisingLearner):
        return "each copy standardises numbers in its own way; choose adagrad or ftrl"
    if isinstance(learner, MiniBatchLearner):
        return "each copy holds an unfinished mini-batch"
    if model.params.get("average"):
        return "the mean of its iterates belongs to one sequence of rows"
    if getattr(optimizer, "l2", 0) and not isinstance(optimizer, FTRL):
        return "its l2 decays weights lazily, by each copy's own clock; ftrl's l2 merges"
    return None


class Table:
    """A linear model's live state, as its table and the rest."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._rest = {k.rpartition("/")[2]: v for k, v in live_state(model).arrays.items()}
        self.cells: Floats = self._rest.pop("cells")

    @property
    def counts(self) -> NDArray[Any]:
        """A view of the numbers that are sums over rows. The first counts the rows."""
        return self._rest["steps"] if "steps" in self._rest else self._rest["summary"][SUMS]

    @property
    def intercept(self) -> Floats:
        """A view of the numbers that the intercept is linear in."""
        return self.cells[-1, : 3 if "summary" in self._rest else 1]

    def changes(self, ancestor: Floats, undo: bool = False) -> Changes:
        return Changes(*take_changes(self.cells, ancestor, undo), self.rest())

    def rest(self) -> dict[str, NDArray[Any]]:
        return {name: array.copy() for name, array in self._rest.items()}

    def put(self, changes: Changes) -> None:
        put_changes(self.cells, changes.slots, changes.cells)
        self.put_rest(changes.rest)

    def put_rest(self, rest: dict[str, NDArray[Any]]) -> None:
        for name, array in rest.items():
            self._rest[name][...] = array

    def merge(self, shards: Sequence[Changes]) -> Changes:
        """Take in the changes of several descendants, and return the change that this makes."""
        if len(shards) == 1:
            self.put(shards[0])
            return shards[0]
        filters = isinstance(self._model._learner, SelfTuningLearner)
        merger = self._filters(shards) if filters else self._descent(shards)
        return Changes(*merger.merge(self.cells, [shard[:2] for shard in shards]), self.rest())

    def _filters(self, shards: Sequence[Changes]) -> Merger:
        summary, theirs = self._rest["summary"], np.array([s.rest["summary"] for s in shards])
        gains = theirs[:, SUMS] - summary[SUMS]
        sums, reach = summary[SUMS] + gains.sum(axis=0), theirs[:, LABEL_REACH].max()
        known, most = summary[WEIGHT], gains[:, WEIGHT].max()
        if most > 0:
            theirs[:, NOISE] *= (theirs[:, LABEL_REACH] / (reach or 1)) ** 2
            summary[:] = np.average(theirs, axis=0, weights=gains[:, WEIGHT])
            summary[SUMS], summary[LABEL_REACH] = sums, reach
        length = max(sums[FEATURE_SUM] / (sums[WEIGHT] or 1), 1)
        tuning = TUNINGS[isinstance(self._model, Classifier)]
        priors = [prior / length for prior in tuning["prior"]]
        # A precision grows in step with the rows, so every feature has about the same pull.
        pull, count = np.array([most / (known + 1)]), gains[:, WEIGHT].sum() / (most or 1)
        coupling = max(_coupling(np.array([length]), pull, count), LEAST_COUPLED_SHARE * length)
        return FilterMerger(priors, tuning["forgetting"], max(coupling, LEAST_COUPLING))

    def _descent(self, shards: Sequence[Changes]) -> Merger:
        steps, optimizer = self._rest["steps"], self._model.params.get("optimizer")
        rows = [int(shard.rest["steps"][0] - steps[0]) for shard in shards]
        steps += sum(rows)
        if not isinstance(optimizer, AdaGrad | FTRL):
            return Merger(self.cells.shape[1])
        if isinstance(optimizer, FTRL):
            rate, (beta, _, l2), power = optimizer.params["alpha"], optimizer._terms, 2
        else:
            rate = as_schedule(optimizer.params["learning_rate"])(max(int(steps[0]), 1))
            beta, l2, power = optimizer.params["epsilon"], 0, 1
        # One shard is sample enough. The intercept is in every row, so it is the yardstick.
        slots, cells, _ = shards[int(np.argmax(rows))]
        most, squares = max(*rows, 1), cells[:, 1] ** power
        gains = squares - self.cells[:, 1][slots] ** power
        has_intercept = len(slots) and slots[-1] == len(self.cells) - 1
        whole = (gains[-1] if has_intercept else gains.max(initial=0)) or 1
        # Under log loss a squared gradient is about the curvature; otherwise that is 1 a row.
        curvature = 1 if isinstance(self._model, Classifier) else most / whole
        common = np.flatnonzero(gains > whole * min(COMMON_ROWS / most, 0.5))
        gains, squares = gains[common], squares[common]
        pulls = curvature * gains / ((beta + np.sqrt(squares - gains / 2)) / rate + l2)
        coupling = _coupling(np.minimum(gains / whole, 1), pulls, sum(rows) / most)
        kind = FTRLMerger if isinstance(optimizer, FTRL) else AdaGradMerger
        return kind(rate, beta, coupling * curvature, l2)


def _coupling(shares: Floats, pulls: Floats, shards: float) -> float:
    """The least c of merging/tables.pyx at which a round does not overshoot.

    A feature is on `shares` of the rows, and in one shard it would correct `pulls` times an error
    if it were alone. The worst error is one that all features share, such as the base rate's.
    """
    octaves = np.frexp(pulls)[1].clip(-64, 64) + 64
    totals = np.bincount(octaves, shares * pulls)
    pulls = totals / np.maximum(np.bincount(octaves, shares), 1e-300)
    candidates = 2 ** np.arange(0, 24, 0.25)[:, None]
    kept = (1 + candidates * pulls) / (1 + candidates * pulls * shards)
    # A shard stops once it has corrected the error, however hard its features pull.
    corrections = shards * (kept * totals).sum(axis=1) / max(totals.sum(), 1)
    safe = corrections <= LARGEST_CORRECTION
    return float(candidates[safe.argmax() if safe.any() else -1, 0])


def merge(model: Model, other: Model, ancestor: Model | None) -> None:
    """What `Model.merge` does unless a class has an exact way of its own."""
    if (reason := refusal(model)) is not None:
        raise ValueError(f"{type(model).__name__} cannot be merged: {reason}")
    if other is model or ancestor is model:
        raise ValueError("a model cannot be merged with itself; pass a copy")
    for relative in other, model if ancestor is None else ancestor:
        if not isinstance(relative, Model) or not Configured.__eq__(model, relative):
            raise ValueError(f"cannot merge {model!r} with {relative!r}: their parameters differ")
    facts = _joint_facts(model, other)
    start = model.clone() if ancestor is None else ancestor.copy()
    merged, tables = Table(start), [Table(each.copy()) for each in (model, other)]
    gains = [table.counts[0] - merged.counts[0] for table in tables]
    if min(gains) < 0:
        raise ValueError("the ancestor has learned more rows than a model that stems from it")
    if isinstance(model._learner, SelfTuningLearner) and min(gains) > 0:
        for table in merged, *tables:
            _restate(table, isinstance(model, Classifier))
        if not merged.counts[0]:
            _carry_base_rates(tables, isinstance(model, Classifier))
            merged.intercept[:] = tables[0].intercept
    merged.merge([table.changes(merged.cells) for table in tables])
    with model._writing():
        Table(model).cells[:] = merged.cells
        Table(model).put_rest(merged.rest())
        model.facts = facts
        model._keyed_by |= other._keyed_by
        model.bind()


def _restate(table: Table, logistic: bool) -> None:
    """Give all filters the blended weight, and make the blend neutral.

    Models that went their own ways trust different filters, so theirs cannot be merged one by one.
    """
    cells, summary = table.cells, table._rest["summary"]
    used = np.flatnonzero(touched_rows(cells))
    cells[used, :3] = cells[used, :3] @ summary[BLEND, None]
    cells[-1, :3] += summary[LEVEL]
    summary[BLEND], summary[LEVEL] = TUNINGS[logistic]["first_blend"], 0


def _carry_base_rates(tables: Sequence[Table], logistic: bool) -> None:
    """Only their features tell one model's rows from another's, so those take up the difference."""

    def base_margin(sums: Floats) -> float:
        mean = (sums[LABEL_SUM] - sums[OFFSET_SUM] + 0.5 * logistic) / (sums[WEIGHT] + logistic)
        mean = np.clip(mean, 1e-9, 1 - 1e-9) if logistic else mean
        return float(np.log(mean / (1 - mean)) if logistic else mean)

    joint = np.sum([table.counts for table in tables], axis=0)
    levels = [base_margin(table.counts) + table.intercept[0] for table in tables]
    shared = np.average(levels, weights=[table.counts[WEIGHT] for table in tables])
    for table, level in zip(tables, levels, strict=True):
        own, cells = table.counts, table.cells[:-1]
        categories = np.flatnonzero(touched_rows(cells) & (cells[:, 3] == 0))
        cells[categories, :3] += (level - shared) / max(own[FEATURE_SUM] / own[WEIGHT], 1)
        table.intercept[:] = (shared if len(categories) else level) - base_margin(joint)


def _joint_facts(model: Model, other: Model) -> dict[str, Any]:
    """A slot and a class's number must mean the same in both. Either may lack a class so far."""
    facts = dict(model.facts)
    check_same_reading(facts.get("schema"), other.facts.get("schema"))
    for name in sorted((facts.keys() | other.facts.keys()) - {"labels", "schema"}):
        if facts.get(name) != other.facts.get(name):
            raise ValueError(f"the models differ in {name!r}; start both from copies of one model")
    mine, theirs = (each.facts.get("labels", [None, None]) for each in (model, other))
    labels = [b if a is None else a for a, b in zip(mine, theirs, strict=True)]
    if labels != [None, None]:
        fits = all(b in (None, a) for a, b in zip(labels, theirs, strict=True))
        if not fits or labels[0] == labels[1]:
            raise ValueError(f"the models number their classes differently: {mine} and {theirs}")
        facts["labels"] = labels
    return facts
