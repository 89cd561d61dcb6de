"""Permutation importance on rows that the judged model has not learned."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import BadRow, Batch
from _streamcore.serving.sampling import swap_field
from streamcore.errors import InputError
from streamcore.explaining.losses import Estimate, loss_of, predictions
from streamcore.explaining.sample import Sample
from streamcore.models.base import Model

Rows = NDArray[np.int64]

FOLDS, STRETCHES = 5, 8
MOST_COLUMNS = 1000
#: The most features that are scored in all, and the fewest rows that this may cut the sample to.
MOST_WORK, FEWEST_ROWS = 400_000_000, 2000
#: A short sample is shuffled several times, until about this many rows have been scored.
ENOUGH_ROWS, MOST_SHUFFLES = 50_000, 5
BATCH_ROWS = 2048


def column_importance(
    model: Model, pupil: Model | None, sample: Sample, notify: Callable[[str], None]
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The columns, most important first, and the loss that shuffling them adds to.

    `pupil` has learned the log without the sample, and is judged in the model's place.
    """
    random, (name, losses) = np.random.default_rng(0), loss_of(model)
    fields, entries = _fields(model, sample, notify), len(sample.batch.entries()[1])
    size = len(sample.batch)
    scored = min(size, max(FEWEST_ROWS, size * MOST_WORK // max(entries * len(fields), 1)))
    chosen = random.permutation(size) < scored
    places = np.cumsum(chosen) - 1
    shuffles = min(max(ENOUGH_ROWS * scored // size**2, 1), MOST_SHUFFLES)
    base, rises, work = np.zeros(scored), np.zeros((len(fields), scored)), Batch()
    for judge, fold, unlearned in _judges(model, pupil, sample):
        if not len(fold := fold[chosen[fold]]):
            continue
        # A learned row would give ids that the judge knows better than the row's own, and noise
        # would seem to matter. Weights let a log without most negatives stand for the whole.
        shares = sample.weights[unlearned] / sample.weights[unlearned].sum()
        donors = random.choice(unlearned, (shuffles, len(fold)), p=shares)
        for start in range(0, len(fold), BATCH_ROWS):
            rows = fold[start : start + BATCH_ROWS]
            labels = sample.labels[rows]
            sample.batch.take(rows, work)
            plain = base[places[rows]] = losses(predictions(judge, work), labels)
            for rise, field in zip(rises, fields, strict=True):
                for donor in donors[:, start : start + BATCH_ROWS]:
                    swap_field(sample.batch, rows, donor, field, work)
                    shuffled = losses(predictions(judge, work), labels)
                    rise[places[rows]] += (shuffled - plain) / shuffles
    weights, keys = sample.weights[chosen], ("importance", "low", "high")
    columns = [
        {"column": sample.names.get(field, str(field))}
        | dict(zip(keys, Estimate.of(rise, weights), strict=True))
        for field, rise in zip(fields, rises, strict=True)
    ]
    columns.sort(key=lambda column: -float(column["importance"]))
    return columns, {"name": name, "value": Estimate.of(base, weights).mean, "rows": scored}


def _fields(model: Model, sample: Sample, notify: Callable[[str], None]) -> list[int]:
    present, counts = np.unique(sample.batch.entries()[2], return_counts=True)
    fields = dict.fromkeys(present[np.argsort(-counts, kind="stable")].tolist())
    if (schema := model.schema) is not None:
        fields |= dict.fromkeys(schema.field(column.name) for column in schema.features)
    if len(fields) > MOST_COLUMNS:
        notify(
            f"of {len(fields):,} columns, only the {MOST_COLUMNS:,} most often filled are ranked"
        )
    return list(fields)[:MOST_COLUMNS]


def _judges(
    model: Model, pupil: Model | None, sample: Sample
) -> Iterator[tuple[Model, Rows, Rows]]:
    """Models, each with the rows that it judges, and all the sample's rows that it never learns."""
    rows = np.arange(len(sample.batch))
    if pupil is None or sample.rows >= FOLDS * len(rows):
        yield model if pupil is None else pupil, rows, rows
        return
    # The sample is too much of the log to do without, so each fifth is held out in turn.
    folds, before = np.random.default_rng(1).permutation(len(rows)) % FOLDS, pupil.snapshot()
    for fold in range(FOLDS):
        if fold:
            pupil.restore(before)
        weights = np.where(folds == fold, -1, sample.batch.info["weight"])
        # Stretch by stretch, so that under drift a row is judged by the model of its own time.
        for stretch in np.array_split(rows, min(STRETCHES, len(rows))):
            try:
                pupil._run(sample.batch, sample.labels, weights, None, stretch[0], stretch[-1] + 1)
            except BadRow as error:
                raise InputError(f"a fresh copy of the model cannot learn a row: {error}") from None
            yield pupil, stretch[folds[stretch] == fold], rows[folds == fold]
