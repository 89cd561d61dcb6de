"""Score a log with a model, without learning."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import BadRow, Batch
from streamcore.evaluation.options import Options
from streamcore.evaluation.outputs import (
    Outputs,
    PredictionWriter,
    Rejects,
    check_outputs,
    names_classes,
    output_stream,
    served,
)
from streamcore.evaluation.run import notifier
from streamcore.models.base import Model
from streamcore.schema.plan import Plan
from streamcore.sources.files import Inputs
from streamcore.sources.pipeline import read_batches
from streamcore.storage.modelfile import load

_FILE_OPTIONS = "format", "encoding", "separator", "decimal", "header", "on_bad_row", "rejects"
LOCAL_OPTIONS = *_FILE_OPTIONS, "threads", "on_notice", "on_progress"
OPTIONS = *LOCAL_OPTIONS, "workers", "scheduler", "client"


def predict(model: Any, data: Any, output: Any = None, **options: Any) -> NDArray[Any] | None:
    """One prediction per row of `data`, from a model or a model file.

    A prediction is a number, the probability of the positive class, or of more than two classes
    the likeliest. They are returned as an array, or written to the CSV file `output` ("-" is
    stdout). The options are those of `streamcore predict`.
    """
    settings, files = Options.checked(options, OPTIONS), []
    if not isinstance(model, Model):
        files, model = [model], load(model)
    if not isinstance(model, Model):
        raise ValueError(f"{files[0]} holds a {type(model).__name__}, which is not a model")
    saved = {} if model.history is None else model.history.settings
    if model.schema is not None and not model.schema.has_header:
        settings = settings._replace(separator=settings.separator or saved.get("separator"))
    notify = notifier(settings, [])
    by_label = names_classes(model)
    parts = [np.zeros((0, 1 + by_label))]
    with ExitStack() as cleanup:
        inputs = cleanup.enter_context(closing(Inputs(data, settings.reading(model.schema))))
        check_outputs({"--output": output, "--rejects": settings.rejects}, inputs.paths + files)
        rejects = Rejects(settings, cleanup, notify)
        write = (
            parts.append
            if output is None
            else PredictionWriter(output_stream(output, cleanup), model).write
        )
        if settings.distributed:
            from streamcore.scaling.predicting import predict_on_cluster

            predict_on_cluster(model, inputs, settings, Outputs(write, rejects, notify))
        else:
            _predict_here(model, inputs, settings, Outputs(write, rejects, notify))
    if rejects.count > Rejects.NOTICES:
        notify(f"skipped {rejects.count:,} bad rows in all; their predictions are empty")
    if output is not None:
        return None
    numbers = np.concatenate(parts)[:, 0]
    if not by_label:
        return numbers
    labels = np.array([*(model._labels or ()), None], object)
    return labels[np.nan_to_num(numbers, nan=-1).astype(np.intp)]


def scoring_plan(model: Model, notify: Callable[[str], None]) -> Plan:
    saved = {} if model.history is None else model.history.settings
    unread = [saved[name] for name in ("label", "weight", "time") if name in saved]
    return model._plan()._replace(dropped=unread + saved.get("drop", []), notify=notify)


def _predict_here(model: Model, inputs: Inputs, options: Options, outputs: Outputs) -> None:
    plan, spare, rows = scoring_plan(model, outputs.notify), list[Batch](), 0
    for done, source in enumerate(inputs):
        with closing(read_batches(source, plan, options.threads, spare)) as batches:
            for predictions in scored_batches(model, batches, outputs.rejects):
                outputs.write(predictions)
                rows += len(predictions)
                if options.on_progress is not None:
                    share = source.share_read()
                    options.on_progress(rows, share and (done + share) / inputs.count)


def scored_batches(
    model: Model, batches: Iterator[Batch], rejects: Rejects
) -> Iterator[NDArray[np.float64]]:
    for batch in batches:
        outputs, faults = _predict_batch(model, batch)
        for row in sorted(faults):
            rejects.refuse(batch, row, faults[row])
        predictions = served(model, outputs, names_classes(model))
        predictions[list(faults)] = math.nan
        yield predictions


def _predict_batch(model: Model, batch: Batch) -> tuple[NDArray[np.float64], dict[int, BadRow]]:
    faults, start = dict(batch.rejections), 0
    with model._reading():
        model._meet_fields(batch)
        out, no_labels = np.zeros((len(batch), model._width())), np.full(len(batch), math.nan)
        while start < len(batch):
            try:
                model._run(batch, no_labels, batch.info["weight"], out, start, len(batch))
                break
            except BadRow as error:
                faults[error.row], start = error, error.row + 1
    return out, faults
