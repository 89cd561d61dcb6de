"""Parquet and Arrow files, and pandas, polars and Arrow frames."""

import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from _streamcore.core.batch import Batch
from _streamcore.reading.arrow import ArrowColumn, ArrowReader, Layout
from _streamcore.reading.encoder import Kind
from streamcore.errors import InputError
from streamcore.schema.plan import ColumnPlan, Plan
from streamcore.schema.sample import Sample, as_text
from streamcore.sources.base import Extent, Parser, Source
from streamcore.sources.remote import is_remote, open_remote, seekable

BATCH_CELLS = 160_000
PARQUET_BATCH_CELLS = 6_000_000
SMALL_DICTIONARY_BYTES = 100_000

_LAYOUTS = {
    pa.null(): Layout.NULLS,
    pa.int64(): Layout.INT64,
    pa.float64(): Layout.FLOAT64,
    **dict.fromkeys((pa.string(), pa.binary()), Layout.STRING),
    **dict.fromkeys((pa.large_string(), pa.large_binary()), Layout.LARGE_STRING),
    **dict.fromkeys((pa.string_view(), pa.binary_view()), Layout.STRING_VIEW),
}
_TEXT_LAYOUTS = Layout.STRING, Layout.LARGE_STRING, Layout.STRING_VIEW


def _is_list(kind: Any) -> bool:
    return hasattr(kind, "value_type") and not types.is_dictionary(kind)


def _as_strings(array: Any) -> ArrowColumn:
    if types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if _LAYOUTS.get(array.type) not in _TEXT_LAYOUTS:
        array = array.cast(pa.large_string())
    return ArrowColumn(_LAYOUTS[array.type], array)


def _widened(array: Any) -> Any:
    """Integers as int64. Arrow's own cast would add 45 ms of imports to every start."""
    validity, data = array.buffers()
    narrow = np.frombuffer(data or b"", str(array.type), array.offset + len(array))
    start = array.offset & -8  # A whole byte of the validity bitmap.
    buffers = [validity and validity[start // 8 :], pa.py_buffer(narrow[start:].astype(np.int64))]
    return pa.Array.from_buffers(pa.int64(), len(array), buffers, offset=array.offset - start)


def _readable(array: Any, column: ColumnPlan) -> ArrowColumn:
    """The array in a layout that the compiled reader knows, copied only if it has another."""
    kind = array.type
    if types.is_dictionary(kind) and _LAYOUTS.get(kind.value_type) in _TEXT_LAYOUTS:
        indices = array.indices if kind.index_type == pa.int32() else array.indices.cast(pa.int32())
        return ArrowColumn(Layout.DICTIONARY, indices, _as_strings(array.dictionary))
    if types.is_dictionary(kind):
        return _readable(array.dictionary_decode(), column)
    if _is_list(kind):
        array = array.cast(pa.large_list(kind.value_type))
        return ArrowColumn(Layout.LIST, array, _as_strings(array.values))
    if column.kind in (Kind.TIME, Kind.LABEL_TIME) and (
        types.is_timestamp(kind) or types.is_date(kind)
    ):
        zone = getattr(kind, "tz", None)
        return ArrowColumn(Layout.MICROSECONDS, array.cast(pa.timestamp("us", zone), safe=False))
    if kind in _LAYOUTS:
        return ArrowColumn(_LAYOUTS[kind], array)
    if types.is_floating(kind):
        return ArrowColumn(Layout.FLOAT64, array.cast(pa.float64()))
    if types.is_duration(kind):
        seconds = array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        return ArrowColumn(Layout.FLOAT64, pa.array(seconds))
    if types.is_integer(kind) and kind != pa.uint64():
        return ArrowColumn(Layout.INT64, _widened(array))
    if types.is_fixed_size_binary(kind):
        return ArrowColumn(Layout.LARGE_STRING, array.cast(pa.large_binary()))
    return _as_strings(array)  # Booleans, decimals and large ids mean what their text means.


def _flat_arrays(names: Iterable[Any], arrays: Iterable[Any]) -> dict[Any, Any]:
    """A struct's fields become columns named outer.inner."""
    flat: dict[Any, Any] = {}
    for name, array in zip(names, arrays, strict=True):
        if types.is_struct(array.type):
            flat |= _flat_arrays((f"{name}.{field.name}" for field in array.type), array.flatten())
        else:
            flat[name] = array
    return flat


def _plain_kind(kind: Any) -> Kind:
    if _is_list(kind):
        return Kind.SET
    kind = getattr(kind, "value_type", kind)
    return Kind.CATEGORY if _LAYOUTS.get(kind) in _TEXT_LAYOUTS else Kind.VALUE


class ArrowSource(Source):
    """Any stream of record batches."""

    unit, first_line = "row", 0

    def __init__(self, name: str, schema: Any, total_rows: int | None, names: Any = None) -> None:
        self.name, self._total_rows, self._rows_read = name, total_rows, 0
        self._top_names = names or [n.strip() or str(i) for i, n in enumerate(schema.names)]
        if len(set(self._top_names)) < len(self._top_names):
            twice = next(n for n in self._top_names if self._top_names.count(n) > 1)
            raise InputError(f"{name}: two columns are named {twice!r}")
        empty = _flat_arrays(self._top_names, (pa.nulls(0, field.type) for field in schema))
        self._kinds = {name: _plain_kind(array.type) for name, array in empty.items()}

    def _tables(self, wanted: list[Any] | None) -> Iterator[tuple[int, dict[Any, Any]]]:
        """From the start: (rows, arrays by name). `wanted` is None when only the head is."""
        raise NotImplementedError

    @contextmanager
    def _explaining(self, column: str | None = None) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            place = self.name if column is None else f"{self.name}, column {column!r},"
            raise InputError(f"{place} cannot be read: {error}") from None

    def sample(self, rows: int) -> Sample:
        cells: dict[str, Any] = {str(name): [] for name in self._kinds}
        found = 0
        with self._explaining():
            for length, arrays in self._tables(None):
                for name, array in arrays.items():
                    part = array[: rows - found]
                    if types.is_timestamp(part.type):
                        part = part.cast(pa.timestamp("us"), safe=False)
                    cells[str(name)] += map(as_text, part.to_pylist())
                if (found := min(found + length, rows)) == rows:
                    break
        return Sample(found, cells)

    def parsers(self, plan: Plan) -> Callable[[], Parser]:
        names, (columns, places) = list(self._kinds), self._locate(plan, self._kinds)
        chosen = [None if place < 0 else names[place] for place in places]
        pieces = self._pieces(chosen, columns)
        return lambda: _ArrowParser(pieces, ArrowReader(plan.encoder(columns)))

    def _pieces(
        self, chosen: list[Any], columns: list[ColumnPlan]
    ) -> Iterator[tuple[list[ArrowColumn], int, int]]:
        step = math.ceil(BATCH_CELLS / (len(columns) + 1))
        with self._explaining():
            for length, arrays in self._tables([name for name in chosen if name is not None]):
                readable = []
                for name, column in zip(chosen, columns, strict=True):
                    with self._explaining(column.name):
                        array = pa.nulls(length) if name is None else arrays[name]
                        readable.append(_readable(array, column))
                for start in range(0, length, step):
                    self._rows_read += min(step, length - start)
                    yield readable, start, min(start + step, length)

    def share_read(self) -> float | None:
        return self._rows_read / self._total_rows if self._total_rows else None


class _ArrowParser:
    def __init__(self, pieces: Iterator[Any], reader: ArrowReader) -> None:
        self._pieces, self._reader = pieces, reader

    def fetch(self) -> bool:
        self._piece: Any = next(self._pieces, ())
        return bool(self._piece)

    def parse(self, batch: Batch) -> None:
        columns, start, stop = self._piece
        self._reader.read(columns, start, stop, batch)


class BatchStreamSource(ArrowSource):
    """Record batches that can be read only once; those of the head are held on to."""

    def __init__(
        self, name: str, schema: Any, batches: Iterable[Any], rows: int | None, names: Any = None
    ) -> None:
        super().__init__(name, schema, rows, names)
        self._batches, self._held = iter(batches), deque[Any]()

    def _tables(self, wanted: list[Any] | None) -> Iterator[tuple[int, dict[Any, Any]]]:
        def batches() -> Iterator[Any]:
            if wanted is None:
                yield from list(self._held)
            while wanted is not None and self._held:
                yield self._held.popleft()
            for batch in self._batches:
                if wanted is None:
                    self._held.append(batch)
                yield batch

        for batch in batches():
            yield batch.num_rows, _flat_arrays(self._top_names, batch.columns)


def frame_source(frame: Any, name: str) -> Source:
    rows, names = len(frame) if hasattr(frame, "__len__") else None, None
    if type(frame).__module__.startswith("pandas") and hasattr(frame, "columns"):
        names = [n if isinstance(n, int) else str(n) for n in frame.columns.tolist()]
        arrays = [_from_pandas(series) for _, series in frame.items()]
        frame = pa.table(arrays, names=[str(n) for n in names])
    reader = pa.RecordBatchReader.from_stream(frame)
    return BatchStreamSource(name, reader.schema, reader, rows, names)


def _from_pandas(series: Any) -> Any:
    kind = getattr(series.dtype, "categories", series).dtype
    if kind.name.startswith(("interval", "period")):  # Arrow would store their parts as numbers.
        return pa.array(series.astype(object).map(str, na_action="ignore"), from_pandas=True)
    try:
        # NaN is missing anyway, and leaving it in place saves a pass over a column of floats.
        return pa.array(series, from_pandas=series.dtype != "float64")
    except (pa.ArrowException, OverflowError):
        # Arrow has no column of mixed types, but 17 and "17" are one value anyway.
        return pa.array(series.astype("string"))


def _random_access(path: str) -> Any:
    if is_remote(path):
        return pa.PythonFile(seekable(open_remote(path)[0]), "r")
    return pa.OSFile(path)


def arrow_file_source(path: str) -> Source:
    """The IPC file format (Feather 2), or the IPC stream format."""

    def checked(batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            batch.validate(full=True)  # The compiled reader trusts offsets and indices.
            yield batch

    try:
        file = _random_access(path)
        if file.read_at(6, 0) == b"ARROW1":
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            file.seek(0)
            batches = reader = pa.ipc.open_stream(file)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Arrow: {error}") from None
    return _ArrowFileSource(path, reader.schema, checked(batches), file)


class _ArrowFileSource(BatchStreamSource):
    def __init__(self, path: str, schema: Any, batches: Iterable[Any], file: Any) -> None:
        super().__init__(path, schema, batches, None)
        self.path, self._file = path, file

    def close(self) -> None:
        self._file.close()


class ParquetSource(ArrowSource):
    def __init__(self, path: str) -> None:
        self.name = self.path = path
        with self._explaining():
            self._file = _random_access(path)
            with self._open() as file:
                self._stored, self._metadata = file.schema_arrow, file.metadata
        super().__init__(path, self._stored, self._metadata.num_rows)
        self._part = range(self._metadata.num_rows)

    def _open(self, **options: Any) -> Any:
        from pyarrow.parquet import ParquetFile

        return ParquetFile(self._file, page_checksum_verification=True, pre_buffer=False, **options)

    def close(self) -> None:
        self._file.close()

    def extent(self) -> Extent:
        return Extent(0, self._metadata.num_rows, 1)

    def narrow(self, start: int, stop: int, first_line: int | None) -> None:
        self._part, self.first_line = range(start, stop), first_line or 0

    def covered(self, lines: int) -> tuple[int, int, int]:
        return self._part.start, self._part.stop, len(self._part)

    def locate(self, line: int) -> tuple[int, int]:
        return line, line

    def _batches(self, file: Any, rows: int, columns: list[str]) -> Iterator[Any]:
        """The part's rows. A row group can only be decoded from its start."""
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        starts, part = [0, *accumulate(group.num_rows for group in groups)], self._part
        chosen = range(bisect_right(starts, part.start) - 1, bisect_left(starts, part.stop))
        at = starts[chosen.start]
        rows = min(rows, max(part.stop - at, 1))
        # On two cores, one decodes and the other learns.
        for batch in file.iter_batches(rows, chosen, columns, use_threads=pa.cpu_count() > 2):
            if at + batch.num_rows > part.start:
                yield batch[max(part.start - at, 0) : part.stop - at]
            if (at := at + batch.num_rows) >= part.stop:
                return

    def _tables(self, wanted: list[Any] | None) -> Iterator[tuple[int, dict[Any, Any]]]:
        names = dict(zip(self._stored.names, self._top_names, strict=True))
        rows, options = 1000, {}
        if wanted is not None:
            tops = {name.rsplit(".", n)[0] for name in wanted for n in range(name.count(".") + 1)}
            names = {stored: name for stored, name in names.items() if name in tops}
            rows, options = self._batch_rows(len(names)), {"read_dictionary": self._dictionaries()}
        with self._open(**options) as file:
            batches = self._batches(file, rows, list(names))
            for batch in batches if wanted is None else _one_ahead(batches):
                yield (
                    batch.num_rows,
                    _flat_arrays(map(names.get, batch.schema.names), batch.columns),
                )

    def _batch_rows(self, columns: int) -> int:
        """A row group at a time if that fits, since each batch repeats its group's dictionaries."""
        group = self._metadata.row_group(0).num_rows if self._metadata.num_row_groups else 1
        return int(min(max(group, 1024), PARQUET_BATCH_CELLS // (columns + 1) + 1))

    def _dictionaries(self) -> list[str]:
        """The text columns that are cheaper to read as stored: each distinct value is hashed once.

        A writer gives up its dictionary when that grows too large, and rebuilding it is slow.
        """
        if not self._metadata.num_row_groups:
            return []
        group = self._metadata.row_group(0)
        return [
            chunk.path_in_schema
            for chunk in map(group.column, range(group.num_columns))
            if chunk.physical_type == "BYTE_ARRAY"
            and chunk.path_in_schema in self._top_names
            and chunk.has_dictionary_page
            and chunk.data_page_offset - chunk.dictionary_page_offset < SMALL_DICTIONARY_BYTES
        ]


def _one_ahead(batches: Iterator[Any]) -> Iterator[Any]:
    """Decode the next batch while the last is being learned."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
