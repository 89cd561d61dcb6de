"""`export`, and what it returns."""

import io
from pathlib import Path
from typing import Any, NamedTuple

from streamcore.errors import check_number
from streamcore.evaluation.options import parse_bytes
from streamcore.evaluation.outputs import check_outputs
from streamcore.evaluation.run import notifier
from streamcore.explaining.losses import Estimate, loss_of
from streamcore.explaining.sample import checked_options, draw_sample, open_model
from streamcore.exporting.cells import Cells
from streamcore.exporting.models import Exported
from streamcore.models.base import Model
from streamcore.sources.files import expand_paths, is_path
from streamcore.storage.atomic import replacing
from streamcore.storage.modelfile import is_model_file, write_to
from streamcore.storage.parameters import describe

# The search for the most cells that fit ends once the file is this close to its limit.
FULL_ENOUGH = 0.995


class Export(NamedTuple):
    """The result of `export`."""

    #: The predict-only model, as `streamcore.load` would read it from the file.
    model: Any
    #: The file's size in bytes.
    size: int
    #: Whether it predicts bit for bit as the trainer does.
    exact: bool
    #: The cells of hashed tables that it has, and that the trainer predicts with.
    cells: int
    trainer_cells: int
    #: With data: the loss's `name`, the `trainer`'s and the `export`'s, their difference as `cost`
    #: with its 95% interval from `low` to `high`, the `rows` scored, and whether those were `seen`.
    loss: dict[str, Any] | None
    notices: list[str]

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"model": repr(self.model)}


class _Candidate(NamedTuple):
    model: Exported
    content: bytes
    cells: int

    @classmethod
    def of(cls, cells: Cells, count: int) -> "_Candidate":
        model, stream = cells.export(count), io.BytesIO()
        write_to(stream, model)
        return cls(model, stream.getvalue(), count)


def export(
    model: Any,
    output: Any = None,
    data: Any = None,
    *,
    max_size: int | str | None = None,
    sample: int | None = None,
    **options: Any,
) -> Export:
    """Write a small model that only predicts, from a model or a model file.

    output: the file to write, which `streamcore.load` opens. Without one, nothing is written.
    data: a labelled log, on which the export's loss is compared with the trainer's.
    max_size: the most bytes that the file may have, such as "100kB". If the whole model needs more,
        its numbers are rounded and only the cells that matter most are kept.
    sample: the most rows of `data` to score.
    The other options say how `data` is read, as for `explain`.

    >>> import streamcore as sc
    >>> rows = [({"site": "ab"[i % 2], "user": f"u{i % 997}"}, i % 2) for i in range(3000)]
    >>> model = sc.replay(rows).model
    >>> export(model).model.predict_proba_one(rows[0][0]) == model.predict_proba_one(rows[0][0])
    True
    >>> small = export(model, max_size="2kB")
    >>> small.size <= 2000, small.model.predict_one({"site": "b"})
    (True, True)
    """
    settings, notices = checked_options(options), list[str]()
    notify = notifier(settings, notices)
    limit = None if max_size is None else parse_bytes(max_size, "--max-size")
    if limit is not None:
        check_number("--max-size", limit, at_least=1)
    if output == "-":
        raise ValueError("an export needs a file's name, and cannot go to stdout")
    inputs = _paths(model) + _paths(data) + _paths(settings.conversions)
    check_outputs({"the export": output, "--rejects": settings.rejects}, inputs)
    # The output stands between the model and the logs, and is easily left out.
    taken = output is not None and Path(output).is_file() and Path(output).stat().st_size
    if taken and not is_model_file(output):
        raise ValueError(f"the export would overwrite {output}, which is not a model file")
    model = open_model(model)
    if isinstance(model, Exported):
        raise ValueError("this model is an export already; export the model that it came from")
    try:
        describe(model)
    except TypeError as error:
        raise ValueError(f"this model cannot be exported: {error}") from None

    drawn = None
    if data is not None:
        drawn = draw_sample(model, data, settings._replace(on_notice=notify), sample)
    with model._reading():
        cells = Cells(model, exact=True)
        best = _Candidate.of(cells, cells.count)
        exact = limit is None or len(best.content) <= limit
        if limit is not None and not exact:
            ranked = Cells(model, False, drawn.batch if drawn else None)
            best = _pruned(model, ranked, limit)
            if ranked.lacks_support and best.cells < ranked.count:
                notify(
                    "this optimizer does not record how common a value is, so the largest weights "
                    "were kept; give a log too, and common values are preferred"
                )

    loss = None
    if drawn is not None:
        name, losses = loss_of(model)
        before, after = (losses(drawn.predictions(m), drawn.labels) for m in (model, best.model))
        cost = Estimate.of(after - before, drawn.weights)
        means = [Estimate.of(each, drawn.weights).mean for each in (before, after)]
        loss = {"name": name, "trainer": means[0], "export": means[1], "cost": cost.mean}
        loss |= {"low": cost.low, "high": cost.high, "rows": len(before), "seen": drawn.seen}
        if drawn.seen and not exact:
            notify(
                "the model has learned these rows, so the cost includes forgetting what it had "
                "memorised; give a later log for the cost on new rows"
            )
    if output is not None:
        with replacing(output, durable=True) as stream:
            stream.write(best.content)
    return Export(best.model, len(best.content), exact, best.cells, cells.count, loss, notices)


def _paths(data: Any) -> list[str]:
    named = data if isinstance(data, list | tuple) else [data]
    return expand_paths(list(named)) if all(map(is_path, named)) else []


def _pruned(model: Model, cells: Cells, limit: int) -> _Candidate:
    """The export with about the most cells that fit. Every candidate is written and measured."""
    best = _Candidate.of(cells, min(cells.count, 1))
    if len(best.content) > limit:
        cause = (
            "its schema and one cell take" if cells.count else "it has no table to prune, and takes"
        )
        raise ValueError(
            f"this {type(model).__name__} cannot fit in --max-size {limit:,} bytes: "
            f"{cause} {len(best.content):,}"
        )
    floor, too_many, bytes_per_cell = len(best.content), cells.count + 1, 16.0
    while best.cells + 1 < too_many and len(best.content) < FULL_ENOUGH * limit:
        aim = (1 + FULL_ENOUGH) / 2 * limit
        count = min(best.cells + int((aim - len(best.content)) / bytes_per_cell) + 1, cells.count)
        if count >= too_many:
            count = (best.cells + too_many) // 2
        trial = _Candidate.of(cells, count)
        bytes_per_cell = max((len(trial.content) - floor) / count, 0.5)
        if len(trial.content) <= limit:
            best = trial
        else:
            too_many = count
    return best
