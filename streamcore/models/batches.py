"""The X of the batch methods: an array, a sparse matrix, a frame, or a list of dicts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import Batch
from streamcore.errors import InputError
from streamcore.schema.plan import ColumnPlan

TRANSPOSED_CELLS = 1 << 16  # at a time, so that they stay in the cache


def is_frame(data: Any) -> bool:
    return hasattr(data, "__arrow_c_stream__")


def is_records(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and isinstance(data[0], Mapping)


def matrix_batch(matrix: Any) -> Batch:
    """View a dense or SciPy sparse matrix as a batch whose keys are the column positions."""
    if hasattr(matrix, "tocsr"):
        matrix = matrix.tocsr()
        if matrix.ndim != 2 or matrix.shape[1] > 2**32:
            raise InputError(f"X must have rows and at most 2^32 columns, not shape {matrix.shape}")
        values, keys = _as_floats(matrix.data), matrix.indices
        if (at := first_infinite(values)) is not None:
            row = np.searchsorted(matrix.indptr, at, "right") - 1
            raise InputError(f"X, row {row}, column {keys[at]}: the value is infinite")
        return Batch.over(
            values, keys.view(np.uint32) if keys.itemsize == 4 else keys, matrix.indptr
        )
    values = _as_floats(matrix)
    if values.shape == (0,):
        values = values.reshape(0, 0)
    if values.ndim != 2:
        raise InputError(f"X must have rows and columns, not shape {values.shape}")
    if (at := first_infinite(values)) is not None:
        row, column = divmod(at, values.shape[1])
        raise InputError(f"X, row {row}, column {column}: the value is infinite")
    return Batch.over(values)


class NamedColumns:
    """A frame's numbers, already checked, which become dense batches as they are asked for."""

    def __init__(self, values: NDArray[np.float64], columns: Sequence[ColumnPlan]) -> None:
        self.values, self._columns = values, columns

    def __iter__(self) -> Iterator[Batch]:
        keys = np.array([column.field for column in self._columns], np.uint32)
        step = max(TRANSPOSED_CELLS // len(keys), 64)
        for start in range(0, len(self.values), step):
            batch = Batch.over(self.values[start : start + step], keys)
            if not start:
                batch.field_names = {column.name: column.field for column in self._columns}
            yield batch


def row_weights(weights: Any, rows: int) -> NDArray[np.float64]:
    if weights is None:
        return np.broadcast_to(1.0, rows)
    checked = np.ascontiguousarray(weights, np.float64)
    if checked.shape != (rows,):
        raise InputError(f"expected {rows:,} weights, one per row, but got shape {checked.shape}")
    if (bad := np.flatnonzero(~(checked >= 0) | np.isinf(checked))).size:
        raise InputError(
            f"row {bad[0]}: a weight must be finite and not negative, not {checked[bad[0]]}"
        )
    return checked


def _as_floats(array: Any) -> NDArray[np.float64]:
    try:
        if np.iscomplexobj(array):
            raise ValueError("complex values are not supported")
        return np.ascontiguousarray(array, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"X must hold real numbers ({error}); pass categories in a frame or in dicts"
        ) from None


def first_infinite(values: NDArray[np.float64]) -> int | None:
    flat = values.reshape(-1)
    step = 1 << 16  # In pieces, the flags stay in the cache.
    for start in range(0, len(flat), step):
        if (flags := np.isinf(flat[start : start + step])).any():
            return start + int(flags.argmax())
    return None
