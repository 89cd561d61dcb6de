"""Data that is already in Python."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from _streamcore.core.batch import ROW_INFO, BadRow, Batch
from _streamcore.reading.encoder import Kind
from streamcore.errors import InputError
from streamcore.models.batches import NamedColumns, first_infinite, is_frame, matrix_batch
from streamcore.models.labels import group_labels, label_number
from streamcore.schema.plan import Plan
from streamcore.schema.sample import Sample, as_text
from streamcore.sources.base import LABEL, Parser, Source
from streamcore.sources.pipeline import read_batches, row_error

MATRIX_BATCH_ROWS = 2048


def memory_source(data: Any, label: str | int | None = None, name: str | None = None) -> Source:
    if isinstance(data, Mapping):
        raise TypeError("expected rows, but got one dict; put columns in a frame first")
    if is_frame(data):
        from streamcore.sources.arrow import frame_source

        return frame_source(data, name or "the frame")
    if isinstance(data, tuple) and len(data) == 2 and hasattr(data[0], "shape"):
        return MatrixSource(*data)
    if isinstance(data, Iterable) and not hasattr(data, "shape"):
        from streamcore.sources.records import IterableSource

        return IterableSource(data, label, name or "the iterable")
    raise TypeError(
        "expected a path, a glob, a frame, an (X, y) pair of arrays, or an iterable of "
        f"(dict, label) pairs, but got {type(data).__name__}"
    )


def feature_batches(X: Any, plan: Plan) -> Iterable[Batch]:
    """The rows of a frame or a list of dicts, in batches that the caller may keep."""
    if plan.schema is None and not plan.facts and hasattr(X, "iloc") and not X.empty:
        plain = all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in X.dtypes)
        # For an infinite value, the reader names the place.
        if plain and first_infinite((values := X.to_numpy(np.float64)).ravel("K")) is None:
            names = [name if isinstance(name, int) else str(name) for name in X.columns.tolist()]
            columns = plan.columns(dict.fromkeys(names, Kind.VALUE))
            plan.places("X", list(map(str, names)), columns)
            return NamedColumns(values, columns)
    return _read_features(X, plan)


def _read_features(X: Any, plan: Plan) -> Iterator[Batch]:
    for batch in read_batches(memory_source(X, name="X"), plan, spare=None):
        if batch.rejections:
            raise row_error(batch, *min(batch.rejections.items(), key=lambda item: item[0]))
        yield batch


class MatrixSource(Source):
    """An array or a sparse matrix, and its labels."""

    name, unit, first_line = "X", "row", 0
    lists_features, own_label, threaded = True, LABEL, False

    def __init__(self, X: Any, y: Any) -> None:
        if is_frame(X):
            raise TypeError("pass one frame that holds the label, and name it with label=")
        self._rows, self._labels, self._done = matrix_batch(X), np.asarray(y), 0
        self._width = X.shape[1]
        if self._labels.shape != (len(self._rows),):
            raise InputError(
                f"X has {len(self._rows):,} rows, but y has shape {self._labels.shape}"
            )

    def sample(self, rows: int) -> Sample:
        labels = [as_text(label) for label in self._labels[:rows].tolist()]
        return Sample(len(labels), {LABEL: labels})

    def field_names(self, rows: int) -> set[str]:
        return set(map(str, range(min(self._width, 1_000_000))))

    def parsers(self, plan: Plan) -> Callable[[], Parser]:
        if plan.schema is not None or len(plan.facts) > 1:
            raise InputError("X has no named columns, but this model or these options need them")
        self._plan = plan
        return lambda: self

    def fetch(self) -> bool:
        return self._done < len(self._rows)

    def parse(self, batch: Batch) -> None:
        rows = np.arange(self._done, min(self._done + MATRIX_BATCH_ROWS, len(self._rows)))
        self._rows.take(rows, batch)
        self._done, batch.lines = self._done + len(rows), len(rows)
        batch.info[:] = np.array((np.nan, 1, 0, np.nan, np.nan, 0, 0), ROW_INFO)
        batch.info["line"] = np.arange(len(rows))
        if self._plan.label() is None:
            return
        code = self._plan.label_code or label_number
        labels = self._labels[rows]
        firsts, groups = group_labels(labels)
        codes = np.full(len(firsts), np.nan)
        for group, text in enumerate(map(as_text, labels[firsts].tolist())):
            try:
                codes[group] = code(text) if text else np.nan
            except ValueError as error:
                bad = np.flatnonzero(groups == group)
                batch.info["weight"][bad] = -1
                batch.rejections |= dict.fromkeys(bad.tolist(), BadRow(str(error), LABEL))
        batch.info["label"] = codes[groups]

    def share_read(self) -> float | None:
        return self._done / len(self._rows)
