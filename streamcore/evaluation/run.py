"""`replay` and `inspect`."""

import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from _streamcore.core.threads import core_count
from streamcore.evaluation.choice import model_class
from streamcore.evaluation.foreign import Foreign
from streamcore.evaluation.options import Options
from streamcore.evaluation.replayer import Replayer
from streamcore.evaluation.result import Run
from streamcore.evaluation.setup import infer_schema, resumed, start, survey
from streamcore.models.base import Model
from streamcore.schema.columns import Names, Schema
from streamcore.schema.inference import schema_toml
from streamcore.schema.sample import SHORT_HEAD, Profile
from streamcore.sources.files import Inputs, is_path
from streamcore.storage.atomic import replacing

if TYPE_CHECKING:
    from streamcore.sweeps.sweep import Sweep


def notifier(options: Options, notices: list[str]) -> Callable[[str], None]:
    def notify(notice: str) -> None:
        notices.append(notice)
        if options.on_notice is not None:
            options.on_notice(notice)
        else:
            warnings.warn_explicit(notice, UserWarning, "streamcore", 0, "notice")

    return notify


def replay(data: Any = (), **options: Any) -> Run:
    """Predict each row of a log, score the prediction, and then learn from the row.

    `data` is a path, a glob, a list of paths, a frame, an (X, y) pair of arrays, or an iterable of
    (dict, label) pairs. The options are those of `streamcore replay`, with _ for -, such as
    label="click", optimizer="ftrl", set={"alpha": 0.05}, cross=["site:device"] or window="6h".
    `model` may also be a model object, which is trained in place, or any object with river's
    `learn_one` and `predict_proba_one` or `predict_one`.

    >>> rows = [({"site": site}, site == "news") for site in ["news", "shop", "blog"] * 100]
    >>> run = replay(rows)
    >>> run.rows, run.metrics["log_loss"] < run.metrics["baseline_log_loss"]
    (300, True)
    >>> run.model.predict_one({"site": "news"})
    True
    """
    began, notices = time.perf_counter(), list[str]()
    settings = Options.checked(options)
    if isinstance(data, tuple) and not data and settings.resume is None:
        raise ValueError("give a log to replay; only a resumed run needs none")
    if settings.checkpoint_every and not settings.save:
        raise ValueError("--checkpoint-every needs --save")
    if settings.grid is not None and settings.resume is not None:
        raise ValueError("--grid trains new models, so it cannot go with --resume")
    if settings.hogwild and (settings.grid is not None or settings.distributed):
        raise ValueError(
            "--hogwild cannot go with --grid or a cluster, which use the cores already"
        )
    model = None
    if settings.resume is not None:
        model, settings = resumed(settings)
    with ExitStack() as cleanup:
        reading = settings.reading(getattr(model or settings.model, "schema", None))
        inputs = cleanup.enter_context(closing(Inputs(data, reading)))
        notify, sweep = notifier(settings, notices), None
        start_sweep, new_replayer = _start_sweep, cast(Any, Replayer)
        if settings.distributed or settings.shards or settings.sync_every:
            from streamcore import scaling

            start_sweep, new_replayer = scaling.start_sweep, scaling.replayer
        if settings.grid is not None:
            sweep, settings = start_sweep(inputs, settings, notify)
            model = cleanup.enter_context(closing(sweep)).model
        elif model is None or model.history is None:
            model, settings = start(inputs, settings)
        if settings.save and isinstance(model, Foreign):
            model.save(settings.save)
        rows_before = model.history.facts["rows"]
        negative = _negative_spelling(inputs, settings)
        replayer = new_replayer(model, settings, negative, notify, sweep)
        replayer.run(inputs)
    model = replayer.model
    if (guard := model.history.guard) is not None and not guard.facts["judged"]:
        notify("the guard has judged nothing yet, since that takes two windows; shorten --every")
    run = Run.of(model, rows_before, time.perf_counter() - began, notices)
    if sweep is not None:
        from streamcore.sweeps.leaderboard import leaderboard

        run.tables["leaderboard"] = leaderboard(sweep.standings())
    if settings.report is not None:
        run.write_report(settings.report)
    return run


def _start_sweep(
    inputs: Inputs, options: Options, notify: Callable[[str], None]
) -> tuple["Sweep", Options]:
    from streamcore.sweeps.entrants import entrants
    from streamcore.sweeps.grid import settings_of
    from streamcore.sweeps.sweep import Sweep

    settings = settings_of(options)
    models, options = entrants(inputs, settings)
    threads = options.threads or core_count()
    return Sweep(models, [setting.values for setting in settings], threads, notify), options


def _negative_spelling(inputs: Inputs, options: Options) -> int:
    cells = inputs.sample(SHORT_HEAD).cells
    place = Names(cells).place(options.label)
    numbers = Profile("", [] if place is None else list(cells.values())[place]).numbers
    return -1 if numbers[-1] > numbers[0] else 0


def inspect(data: Any, output: Any = None, **options: Any) -> Schema:
    """Each column's role, and why: as `replay` would decide for a log, or as frozen in a model.

    `output` is a TOML file to write, which `replay(schema=...)` reads after any edits.
    """
    from streamcore.evaluation.outputs import check_outputs
    from streamcore.storage.modelfile import is_model_file, load

    settings = Options.checked(options)
    if isinstance(data, Model) or (is_path(data) and is_model_file(data)):
        schema = getattr(data if isinstance(data, Model) else load(data), "schema", None)
        if not isinstance(schema, Schema):
            raise ValueError("this model has no schema: it was not trained on a table")
        check_outputs({"--output": output}, [Path(data)] if is_path(data) else [])
    else:
        with closing(Inputs(data, settings.reading(None))) as inputs:
            check_outputs({"--output": output}, inputs.paths)
            if inputs[0].lists_features:
                raise ValueError(f"{inputs[0].name} lists its own features, so it has no columns")
            given = settings.model or "logistic"
            cls = type(given) if isinstance(given, Model) else model_class(given)
            found = survey(inputs, settings, settings.model and cls, needs_label=False)
            schema = infer_schema(inputs, found, cls.number_style)
    if output is not None:
        with replacing(output) as stream:
            stream.write(schema_toml(schema).encode())
    return schema
