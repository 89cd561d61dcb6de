"""Python dicts."""

from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from cpython.unicode cimport PyUnicode_Check
from libc.math cimport isinf
from libc.stdint cimport uint32_t

from _streamcore.core.batch cimport RowInfo
from _streamcore.core.hashing cimport key_of
from _streamcore.core.intrinsics cimport prefetch
from _streamcore.core.state cimport data_of
from _streamcore.reading.encoder cimport (
    AS_NOTHING, CATEGORY, NO_SHORTCUT, SET, TOKEN_SHORTCUT, VALUE, Encoder, close_row, open_row,
    plain_token_key, put_entry, put_integer, put_text, reserve_cells,
)

from collections.abc import Mapping
from datetime import date, timedelta
from numbers import Integral, Number

import numpy as np

from _streamcore.core.batch import BadRow


cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    const char* PyUnicode_DATA(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)

cdef enum:
    MAX_NESTING = 32
    REMEMBERED_ORDER = 4096
    REMEMBERED_NAMES = 1000000

cdef tuple LISTS = (list, tuple, set, frozenset, np.ndarray)


cdef class RecordReader(Reader):
    """`place_of(name)` gives a key's column in the encoder, -1 to ignore it, or None if unknown.

    Without `place_of` every key is unknown. With `has_others`, the encoder's last column is the
    pattern for unknown keys: VALUE lets each value's type decide, and other kinds its content. With
    `announces`, unknown names go to the batch's `field_names` when they are first met. With
    `flattens`, nested dicts become columns named outer.inner. Columns of one name all read its
    value. The keys of those in `open_columns` are read as unknown keys too.
    """

    def __init__(self, Encoder encoder, place_of=None, bint has_others=False,
                 Py_ssize_t label_column=-1, bint announces=False, bint flattens=False,
                 open_columns=()):
        super().__init__(encoder)
        self.place_of, self.places, self.label_column = place_of, {}, label_column
        self.other_column = encoder.column_count - 1 if has_others else -1
        self.announces, self.announced, self.flattens = announces, set(), flattens
        self.memory = np.zeros(3 * encoder.column_count + REMEMBERED_ORDER, np.intp)
        self.cells = <PyObject**> data_of(self.memory)
        self.sources = <Py_ssize_t*> (self.cells + encoder.column_count)
        self.stays_open = self.sources + encoder.column_count
        self.last_places = self.stays_open + encoder.column_count
        for i in range(encoder.column_count - has_others):
            place = self.place_of_name(encoder.names[i])
            self.sources[i], self.stays_open[i] = i if place < 0 else place, i in open_columns
        self.last_names = []
        self.by_type = (
            has_others and place_of is None and encoder.column_count == 1
            and encoder.columns[0].kind == VALUE and encoder.raw_row is None
        )

    def read(self, list records, Batch batch not None):
        """Fill the batch from (line, x, y) triples. An x that is a BadRow is rejected."""
        self.encoder.batch = batch
        batch.clear()
        for line, x, y in records:
            try:
                self.add(x, y, line)
            except BadRow as error:
                error.text = error.text or repr(x)
                self.encoder.reject(error)

    def join_key(self, value):
        """The hash of a value, for a reader whose one column is a JOIN_KEY."""
        cdef RowInfo info
        self.encoder.info = &info
        self.put_value(&self.encoder.columns[0], value, 0)
        return info.join_key

    cdef int read_one(self, object x, Batch batch) except -1:
        self.encoder.batch = batch
        batch.size = 0
        return self.add(x, None, 0)

    cdef Py_ssize_t place_of_name(self, object name) except -3:
        place = self.places.get(name)
        if place is None:
            place = None if self.place_of is None else self.place_of(name)
            place = UNKNOWN if place is None else place
            if not UNKNOWN <= place < self.encoder.column_count - (self.other_column >= 0):
                raise IndexError(place)
            if len(self.places) < REMEMBERED_NAMES:
                self.places[name] = place
        return place

    cdef uint32_t field_of_name(self, object name) except? 0:
        cdef uint32_t field = field_of(name, 0)
        if self.announces and name not in self.announced:
            if len(self.announced) == REMEMBERED_NAMES:
                self.announced.clear()
            self.announced.add(name)
            self.encoder.batch.field_names[str(name)] = field
        return field

    cdef int add(self, object x, object y, Py_ssize_t line) except -1:
        cdef Py_ssize_t at = open_row(self.encoder, line)
        cdef Py_ssize_t i = 0, position = 0, place
        cdef Py_ssize_t columns = self.encoder.column_count - (self.other_column >= 0)
        cdef PyObject* name
        cdef PyObject* value
        if type(x) is not dict:
            x = as_dict(x)
        if <PyObject*> x != self.last_dict:  # A row is often predicted, and learned right after.
            self.last_dict = <PyObject*> x
            fetch_values(x)
        if self.by_type:
            return close_row(self.encoder, put_by_type(self, x, at))
        if self.flattens:
            x = flat_record(x)
        try:
            while PyDict_Next(x, &position, &name, &value):
                place = UNKNOWN if self.place_of is None else place_for(self, <object> name, i)
                if place >= 0:
                    Py_XDECREF(self.cells[place])
                    Py_XINCREF(value)
                    self.cells[place] = value
                if self.other_column >= 0 and (
                    self.stays_open[place] if place >= 0 else place == UNKNOWN
                ):
                    at = self.put_other(<object> name, <object> value, at)
                i += 1
            # In the columns' order, so that the dict's own order changes nothing.
            reserve_cells(self.encoder, at)
            for i in range(columns):
                place = self.sources[i]
                if place == self.label_column:
                    at = self.put_value(&self.encoder.columns[i], y, at)
                elif self.cells[place] != NULL:
                    at = self.put_value(&self.encoder.columns[i], <object> self.cells[place], at)
                elif self.encoder.columns[i].missing != AS_NOTHING:
                    at = self.encoder.put_missing(&self.encoder.columns[i], at)
        finally:
            for i in range(columns):
                Py_XDECREF(self.cells[i])
                self.cells[i] = NULL
        return close_row(self.encoder, at)

    cdef Py_ssize_t put_other(self, object name, object value, Py_ssize_t at) except -1:
        cdef Column column = self.encoder.columns[self.other_column]
        if self.encoder.raw_row is not None:
            self.encoder.raw_row[name] = value
            return at
        column.field = self.field_of_name(name)
        reserve_cells(self.encoder, at)
        try:
            if isinstance(value, str):
                if column.kind == VALUE:
                    column.kind = CATEGORY
                    column.shortcut = TOKEN_SHORTCUT if len(<str> value) else NO_SHORTCUT
            elif isinstance(value, LISTS):
                column.kind = SET
            elif isinstance(value, dict):
                return put_namespace(self, &column, value, at)
            elif isinstance(value, bytes):
                column.kind = CATEGORY
            return self.put_value(&column, value, at)
        except BadRow as error:
            raise BadRow(error.cause, str(name)) from None

    cdef Py_ssize_t put_value(self, const Column* column, object value, Py_ssize_t at) except -1:
        cdef int overflow
        cdef long long whole
        cdef bytes text
        if isinstance(value, str):
            if PyUnicode_IS_COMPACT_ASCII(value):
                return put_text(
                    self.encoder, column, PyUnicode_DATA(value), PyUnicode_GET_LENGTH(value), at
                )
            text = utf8(value)
        elif isinstance(value, float):
            return self.encoder.put_real(column, PyFloat_AS_DOUBLE(value), at)
        elif value is None:
            return self.encoder.put_missing(column, at)
        elif value is True or value is False:
            text = b"true" if value else b"false"
        elif isinstance(value, int):
            whole = PyLong_AsLongLongAndOverflow(value, &overflow)
            if not overflow:
                return put_integer(self.encoder, column, whole, True, at)
            text = utf8(value)
        elif isinstance(value, bytes):
            text = bytes(value)
        elif isinstance(value, LISTS):
            return put_list(self, column, value, at)
        else:
            return self.put_value(column, simplified(self, column, value), at)
        return put_text(self.encoder, column, text, len(text), at)


cdef inline void fetch_values(dict x) noexcept:
    """Strings may lie anywhere in memory, and waiting for each in turn is slow."""
    cdef Py_ssize_t position = 0
    cdef PyObject* value
    if PyDict_Next(x, &position, NULL, &value) and not PyFloat_CheckExact(<object> value):
        while PyDict_Next(x, &position, NULL, &value):
            prefetch(value)
            prefetch(<char*> value + 48)


cdef inline Py_ssize_t put_by_type(RecordReader self, dict x, Py_ssize_t at) except -1:
    """What `put_other` does for each key, with the common cases in line."""
    cdef Batch batch = self.encoder.batch
    cdef Column column
    cdef Py_ssize_t i = 0, position = 0
    cdef PyObject* name
    cdef PyObject* item
    cdef uint32_t key
    cdef Py_ssize_t remembered = len(self.last_names)
    while PyDict_Next(x, &position, &name, &item):
        if at >= batch.entry_capacity:
            reserve_cells(self.encoder, at)
        if i < remembered and PyList_GET_ITEM(self.last_names, i) == name:
            column.field = self.last_places[i]
        else:
            if is_ascii(<object> name) and not self.announces:
                column.field = ascii_field(<object> name, 0)
            else:
                column.field = self.field_of_name(<object> name)
            # Rows that keep changing their keys should not pay for remembering each.
            if i == remembered < REMEMBERED_ORDER or self.rows % 64 == 0:
                remember(self, <object> name, i, column.field)
                remembered = len(self.last_names)
        i += 1
        if PyFloat_CheckExact(<object> item) and not isinf(PyFloat_AS_DOUBLE(<object> item)):
            at = put_entry(batch, at, column.field, column.field, PyFloat_AS_DOUBLE(<object> item))
        elif is_ascii(<object> item) and PyUnicode_GET_LENGTH(<object> item) and plain_token_key(
            &column, PyUnicode_DATA(<object> item), PyUnicode_GET_LENGTH(<object> item), &key
        ):
            at = put_entry(batch, at, key, column.field, 1)
        elif PyLong_CheckExact(<object> item) and is_small(<object> item):
            at = put_entry(batch, at, column.field, column.field, <long long> <object> item)
        else:
            at = self.put_other(<object> name, <object> item, at)
    self.rows += 1
    return at


cdef inline bint is_ascii(object value) noexcept:
    return PyUnicode_Check(value) and PyUnicode_IS_COMPACT_ASCII(value)


cdef inline bint is_small(object integer) noexcept:
    cdef int overflow
    PyLong_AsLongLongAndOverflow(integer, &overflow)
    return not overflow


cdef inline int remember(RecordReader self, object name, Py_ssize_t i, Py_ssize_t place) except -1:
    if i < len(self.last_names):
        self.last_names[i], self.last_places[i] = name, place
    elif i == len(self.last_names) < REMEMBERED_ORDER:
        self.last_names.append(name)
        self.last_places[i] = place
    return 0


cpdef dict flat_record(dict x, int depth=0):
    """Nested dicts as columns named outer.inner. A flat dict is returned as it is."""
    cdef Py_ssize_t position = 0
    cdef PyObject* inner
    while PyDict_Next(x, &position, NULL, &inner):
        if isinstance(<object> inner, dict):
            break
    else:
        return x
    if depth == MAX_NESTING:
        raise BadRow(f"dicts are nested more than {MAX_NESTING} deep")
    flat = {}
    for name, value in x.items():
        if isinstance(value, dict):
            flat.update({f"{name}.{k}": v for k, v in flat_record(dict(value), depth + 1).items()})
        else:
            flat[name] = value
    return flat


cdef dict as_dict(object x):
    if isinstance(x, BadRow):
        raise x
    if not isinstance(x, Mapping) and not hasattr(x, "to_dict"):
        raise BadRow(f"expected a dict of features, but got {type(x).__name__}")
    return dict(x)


cdef inline Py_ssize_t place_for(RecordReader self, object name, Py_ssize_t i) except -3:
    if i < len(self.last_names) and self.last_names[i] is name:
        return self.last_places[i]
    cdef Py_ssize_t place = self.place_of_name(name)
    remember(self, name, i, place)
    return place


cdef inline bytes utf8(object value):
    return str(value).encode("utf-8", "surrogatepass")


cdef inline uint32_t ascii_field(object name, uint32_t seed) noexcept:
    return key_of(PyUnicode_DATA(name), PyUnicode_GET_LENGTH(name), seed)


cdef inline uint32_t field_of(object name, uint32_t seed) except? 0:
    """A position is its own key; any other name is hashed."""
    cdef int overflow
    cdef long long position
    if is_ascii(name):
        return ascii_field(name, seed)
    if seed == 0 and (isinstance(name, int) or isinstance(name, np.integer)):
        position = PyLong_AsLongLongAndOverflow(name, &overflow)
        if position == <uint32_t> position:
            return position
    cdef bytes text = utf8(name)
    return key_of(text, len(text), seed)


cdef Py_ssize_t put_list(RecordReader self, const Column* column, object items,
                         Py_ssize_t at) except -1:
    cdef Py_ssize_t first = at
    cdef bytes text
    if type(items) is not list and getattr(items, "ndim", 1) == 0:
        cause = "an array with no dimensions is not a list; pass its .item()"
        raise BadRow(cause, self.encoder.names[column.index])
    # A set's own order differs from one process to the next.
    for item in sorted(items, key=str) if isinstance(items, (set, frozenset)) else items:
        if item is not None:
            text = item if type(item) is bytes else utf8(item)
            at = self.encoder.put_item(column, text, len(text), at)
    return at if at > first else self.encoder.put_missing(column, at)


cdef Py_ssize_t put_namespace(RecordReader self, const Column* pattern, dict features,
                              Py_ssize_t at) except -1:
    """A nested dict is what Vowpal Wabbit calls a namespace: its features share one field."""
    cdef Column column = pattern[0]
    cdef Py_ssize_t i, first = at
    for name, value in features.items():
        column.field = field_of(name, pattern.field)
        column.kind = CATEGORY if isinstance(value, str) and pattern.kind == VALUE else pattern.kind
        reserve_cells(self.encoder, at)
        at = self.put_value(&column, value, at)
    for i in range(first, at):
        self.encoder.batch.fields[i] = pattern.field
    return at


cdef object simplified(RecordReader self, const Column* column, object value):
    """The same value as a built-in type."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, (date, np.datetime64)):
        return None if value != value else str(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Number) and not isinstance(value, complex):
        return float(value)
    if isinstance(value, dict) or column.kind == VALUE:
        cause = f"expected a number, a string or a list, but got {type(value).__name__}"
        raise BadRow(cause, self.encoder.names[column.index])
    return str(value)
