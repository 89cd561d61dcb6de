"""`explain`, and what it returns."""

import copy
import math
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, nullcontext, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from _streamcore.core.batch import Batch
from _streamcore.reading.encoder import Kind
from _streamcore.reading.records import flat_record
from streamcore.errors import InputError, check_number
from streamcore.evaluation.options import Options
from streamcore.evaluation.outputs import check_outputs
from streamcore.evaluation.run import notifier
from streamcore.explaining.contributions import split_margin
from streamcore.explaining.importance import column_importance
from streamcore.explaining.losses import Margins, predictions
from streamcore.explaining.names import BLANK, NUMBER, Namer
from streamcore.explaining.sample import checked_options, draw_sample, open_model, saved_settings
from streamcore.explaining.values import strongest_values
from streamcore.exporting.models import untrained
from streamcore.models.base import Model
from streamcore.schema.columns import Names
from streamcore.schema.plan import ColumnPlan
from streamcore.sources.files import Inputs, is_path
from streamcore.sources.pipeline import read_batches, row_error

#: An iterator is read only once, so its values are named from this many of its first rows.
ROWS_KEPT_FOR_NAMES = 50_000
CROSS = " × "
#: In scales from a number's centre: where the encoder turns to its logarithm, and where that ends.
LINEAR_UP_TO, LARGEST_SCALED = 8, 32


class Explanation(NamedTuple):
    """The result of `explain`. docs/explain.md describes each table and each fact."""

    facts: dict[str, Any]
    #: The tables' rows as dicts, by the table's name.
    records: dict[str, list[dict[str, Any]]]
    notices: list[str]

    @property
    def columns(self) -> Any:
        """A `pyarrow.Table` of column, importance, low and high, most important first."""
        return self._table("columns")

    @property
    def values(self) -> Any:
        """A `pyarrow.Table` of column, value, effect and support, strongest first."""
        return self._table("values")

    @property
    def contributions(self) -> Any:
        """For one row, a `pyarrow.Table` of column, value and contribution."""
        return self._table("contributions")

    @property
    def margin(self) -> float | None:
        """For one row, what its contributions add up to."""
        return self.facts.get("margin")

    def _table(self, name: str) -> Any:
        import pyarrow

        return pyarrow.Table.from_pylist(self.records[name]) if name in self.records else None

    def to_json(self) -> dict[str, Any]:
        return self.facts | self.records | {"notices": self.notices}


def explain(
    model: Any,
    data: Any = None,
    *,
    row: int | Mapping[Any, Any] | None = None,
    top: int = 20,
    sample: int | None = None,
    held_out: bool | None = None,
    **options: Any,
) -> Explanation:
    """Which columns and values matter to a model or a model file, or why it scores one row so.

    data: a labelled log, in any form that `replay` takes. It may be the one that the model learned.
    row: explain this row instead: a dict, which may also be given as `data`, or the number of a row
        of `data`, from 0.
    top: how many values to list.
    sample: the most rows to score; 100,000 by default.
    held_out: True judges the model itself, for data that it has not learned. False judges a fresh
        copy that learns the data without the scored rows. By default the model's history decides.
    The other options are those of `streamcore explain`.

    >>> import streamcore as sc
    >>> rows = [({"site": "ab"[i % 2], "tag": "xyz"[i % 3]}, i % 2) for i in range(600)]
    >>> model = sc.replay(rows).model
    >>> explain(model, rows).columns["column"].to_pylist()
    ['site', 'tag']
    >>> why = explain(model, {"site": "b", "tag": "x"})
    >>> round(sum(why.contributions["contribution"].to_pylist()) - why.margin, 9) == 0
    True
    """
    settings, notices = checked_options(options), list[str]()
    notify = notifier(settings, notices)
    check_number("--top", top, at_least=0, whole=True)
    check_outputs({"--rejects": settings.rejects}, [model] if is_path(model) else [])
    model, settings = open_model(model), settings._replace(on_notice=notify)
    data, row = (dict(cast(Any, x)) if type(x).__name__ == "Series" else x for x in (data, row))
    if isinstance(data, Mapping) and row is None:
        data, row = None, data
    if isinstance(row, Mapping):
        return Explanation(*_explain_dict(model, row, settings, notify), notices)
    if data is None:
        raise ValueError("give data to explain the model on, or one row as a dict")
    with ExitStack() as cleanup:
        data, again = _twice(data, cleanup)
        if row is None:
            found = _explain_log(model, data, again, settings, top, sample, held_out, notify)
        else:
            check_number("--row", row, at_least=0, whole=True)
            batch, columns = _read_row(model, data, row, settings, notify)
            found = _explain_row(
                model, batch, columns, lambda namer: _search(namer, model, again, settings)
            )
    return Explanation(*found, notices)


_Found = tuple[dict[str, Any], dict[str, list[dict[str, Any]]]]


def _twice(data: Any, cleanup: ExitStack) -> tuple[Any, Any]:
    """The data, and the data for a second reading. What comes through a pipe is put in a file."""

    def stored(path: Any) -> Any:
        if path != "-" and not Path(path).is_fifo():
            return path
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        copied = Path(folder, "stdin" if path == "-" else Path(path).name)
        with (
            nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream,
            copied.open("wb") as file,
        ):
            shutil.copyfileobj(stream, file)
        return copied

    if is_path(data):
        data = stored(data)
    elif isinstance(data, list | tuple) and all(map(is_path, data)):
        data = [*map(stored, data)]
    elif hasattr(data, "read_next_batch"):
        raise ValueError("explain reads its data twice; call the Arrow reader's read_all() first")
    elif isinstance(data, Iterator):
        head = [*map(copy.deepcopy, islice(data, ROWS_KEPT_FOR_NAMES))]
        return chain(head, data), head
    return data, data


def _inputs(model: Model, data: Any, options: Options) -> Inputs:
    saved = saved_settings(model)
    inherited = {
        name: getattr(options, name) or saved.get(name)
        for name in ("encoding", "decimal", "separator")
    }
    return Inputs(data, options._replace(**inherited).reading(model.schema))


def _search(namer: Namer, model: Model, data: Any, options: Options) -> None:
    if not namer.done:
        with closing(_inputs(model, data, options)) as inputs:
            for source in inputs:
                with suppress(InputError):  # One of several files may lack the columns sought.
                    namer.search(source)
                if namer.done:
                    return


def _explain_log(
    model: Model,
    data: Any,
    again: Any,
    options: Options,
    top: int,
    rows: int | None,
    held_out: bool | None,
    notify: Callable[[str], None],
) -> _Found:
    pupil = None
    if not held_out:
        pupil = untrained(model)
        pupil.facts |= copy.deepcopy(model.facts)
        pupil.bind()
    sample = draw_sample(model, data, options, rows, pupil)
    if held_out is None and sample.seen is False:
        pupil = None
    elif held_out and sample.seen:
        notify("the model has learned these rows, so columns that it memorised look important")
    columns, loss = column_importance(model, pupil, sample, notify)

    margins = Margins(model)
    values = strongest_values(margins, sample, top) if top else []
    namer = Namer(model, sample.names, (part for value in values for part in value.parts))
    _search(namer, model, again, options)
    listed = []
    for value in values:
        texts = [namer.value(key) for _, key in value.parts]
        if not value.is_number:
            texts = ["(present)" if text == NUMBER else text for text in texts]
        record = {
            "column": CROSS.join(namer.column(field) for field, _ in value.parts),
            "value": CROSS.join(texts),
            "effect": value.effect,
            "support": round(value.share * sample.rows),
            "per_deviation": value.is_number,
        }
        if len(margins.classes) > 1:
            record["class"] = str(margins.classes[value.output])
        listed.append(record)
    facts: dict[str, Any] = {"rows": sample.rows, "sampled": len(sample.batch), "loss": loss}
    facts["seen"] = sample.seen
    facts |= {"judged": "model" if pupil is None else "copy", "scale": margins.scale}
    return facts, {"columns": columns, "values": listed}


def _read_row(
    model: Model, data: Any, number: int, options: Options, notify: Callable[[str], None]
) -> tuple[Batch, dict[int, str]]:
    """One row as `predict` reads it, and the names of its fields."""
    saved, rows = saved_settings(model), 0
    facts = [ColumnPlan(saved["offset"], Kind.OFFSET)] if "offset" in saved else []
    unread = [options.label, *map(saved.get, ("label", "weight", "time")), *saved.get("drop", ())]
    dropped = [str(name) for name in unread if name is not None]
    plan = model._plan()._replace(facts=facts, dropped=dropped, announces=True, notify=notify)
    names = _schema_names(model)
    with closing(_inputs(model, data, options)) as inputs:
        for source in inputs:
            with closing(read_batches(source, plan, options.threads, [])) as batches:
                for batch in batches:
                    names |= {field: name for name, field in batch.field_names.items()}
                    model._meet_fields(batch)
                    if (place := number - rows) < len(batch):
                        if place in batch.rejections:
                            raise row_error(batch, place, batch.rejections[place])
                        batch.take(np.array([place]), row := Batch())
                        return row, names
                    rows += len(batch)
    raise InputError(f"--row is {number:,}, but the data has {rows:,} rows, counted from 0")


def _schema_names(model: Model) -> dict[int, str]:
    schema = model.schema
    return {} if schema is None else {schema.field(c.name): c.name for c in schema.features}


def _explain_dict(
    model: Model, x: Mapping[Any, Any], options: Options, notify: Callable[[str], None]
) -> _Found:
    cells = dict(x) if model.schema is None else flat_record(dict(x))
    offset = saved_settings(model).get("offset")
    # As for `predict_one`, a dict without the offset has none.
    padding = {offset: 0} if offset is not None and Names(cells).place(offset) is None else {}
    batch, columns = _read_row(model, [padding | cells], 0, options, notify)
    return _explain_row(model, batch, columns, lambda namer: namer.look_at([cells]))


def _explain_row(
    model: Model, row: Batch, columns: dict[int, str], find: Callable[[Namer], None]
) -> _Found:
    margins = Margins(model)
    split = split_margin(margins, row)
    find(namer := Namer(model, columns, split.amounts))
    _, keys, _, values = row.entries()
    numbers = dict(zip(keys.tolist(), values.tolist(), strict=True))
    lines = [("(base)", "", split.base)]
    if row.info["offset"][0]:
        lines.append(("(offset)", f"{row.info['offset'][0]:g}", split.offset))
    for (field, key), amount in sorted(split.amounts.items(), key=lambda item: -abs(item[1])):
        name, text = namer.column(field), namer.value(key)
        if key == field:
            text = _number_text(model, name, numbers[key])
        lines.append((name, text, amount))
    facts = {"margin": split.margin, "scale": margins.scale}
    output = model._labels.index(margins.classes[split.output]) if model._labels else 0
    facts["prediction"] = float(predictions(model, row)[0, output])
    facts["class"] = margins.classes[split.output] if margins.classes else None
    names = "column", "value", "contribution"
    return facts, {"contributions": [dict(zip(names, line, strict=True)) for line in lines]}


def _number_text(model: Model, name: str, value: float) -> str:
    """A number as the row had it, from what the encoder made of it."""
    schema, prefix = model.schema, ""
    if schema is not None and schema.names.place(name) is not None and schema[name].scale:
        prefix = "beyond " * (abs(value) == LARGEST_SCALED)
        if abs(value) > LINEAR_UP_TO:
            value = math.copysign(LINEAR_UP_TO * math.exp(abs(value) / LINEAR_UP_TO - 1), value)
        value = value * schema[name].scale + schema[name].center
    return BLANK if math.isnan(value) else f"{prefix}{value:.10g}"
