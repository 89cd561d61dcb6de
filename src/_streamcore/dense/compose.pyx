"""The standard scaler, and learners that see their rows through a transformer."""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from libc.stdint cimport uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from _streamcore.core.batch cimport Batch, Row
from _streamcore.core.learner cimport MAX_OUTPUTS, Learner
from _streamcore.dense.columns cimport columns_add, columns_score
from _streamcore.dense.coordinates cimport MAX_DENSE, Coordinates, place_of
from _streamcore.dense.learner cimport DenseLearner
from _streamcore.model cimport ModelCore

from numbers import Real

import numpy as np

from _streamcore.core.batch import ROW_INFO

cdef tuple NUMBERS = (int, type(None), Real, np.bool_)


@cython.final
cdef class ScalerLearner(DenseLearner):
    """Predicts the standard score of each number that it knows, by coordinate."""

    cdef double clip
    cdef double* columns
    cdef double* total

    def __init__(self, double clip):
        super().__init__(Coordinates(MAX_OUTPUTS, numbers_only=True, keeps_missing=True))
        self.transforms = True
        self.clip = clip
        self.arrays = {"columns": np.zeros((3, self.coordinates.width)), "total": np.zeros(1)}
        self.bind()

    cdef int widen(self) except -1:
        return self.pad("columns", (3, self.coordinates.width))

    cpdef bind(self):
        self.columns = <double*> self.view("columns", np.float64, (3, self.coordinates.width))
        self.total = <double*> self.view("total", np.float64, (1,))
        self.outputs = self.coordinates.width

    cdef int predict_dense(self, double* x, double offset, double* out) except -1 nogil:
        columns_score(self.columns, self.coordinates.width, self.total[0], x, self.clip, out)
        return 0

    cdef int learn_dense(self, double* x, double offset, double y, double weight,
                         double* out) except -1 nogil:
        columns_add(self.columns, self.coordinates.width, self.total[0], x, weight)
        self.total[0] += weight
        return 0


@cython.final
cdef class RecordScaler:
    """Scales dicts. `key_of(name)` gives a number's key, and is spared while names repeat."""

    cdef object key_of
    cdef list names  # By their position in the latest dicts.
    cdef uint32_t keys[MAX_OUTPUTS]

    def __cinit__(self, key_of):
        self.key_of, self.names = key_of, [object()] * MAX_OUTPUTS

    def scaled(self, ModelCore model not None, x):
        """x with each number replaced by its score under the model, which is a scaler."""
        cdef Coordinates coordinates = (<ScalerLearner?> model._learner).coordinates
        cdef double scores[MAX_OUTPUTS]
        cdef Py_ssize_t place, known, i = 0, position = 0
        cdef PyObject* name
        cdef PyObject* item
        model.predict_row(x, scores)
        known = coordinates.size
        cdef dict scaled = (<dict> x).copy() if type(x) is dict else dict(x)
        while PyDict_Next(scaled, &position, &name, &item):
            value = <object> item
            if type(value) is float or (type(value) is not str and isinstance(value, NUMBERS)):
                if PyList_GET_ITEM(self.names, i) != name:
                    self.keys[i], self.names[i] = self.key_of(<object> name), <object> name
                place = place_of(coordinates, self.keys[i])
                scaled[<object> name] = scores[place] if 0 <= place < known else 0.0
                i = (i + 1) % MAX_OUTPUTS
        return scaled


@cython.final
cdef class Chain(Learner):
    """A transformer, then a learner of its outputs.

    A scaler's outputs keep their keys, and categories pass it by. Any other transformer's outputs
    replace the row, keyed by position.
    """

    cdef DenseLearner first
    cdef Learner rest
    cdef bint scales
    cdef uint32_t positions[MAX_OUTPUTS]

    def __init__(self, DenseLearner first not None, Learner rest not None):
        cdef Py_ssize_t i
        self.first, self.rest, self.children = first, rest, {"first": first, "rest": rest}
        self.scales, self.reads_names = isinstance(first, ScalerLearner), rest.reads_names
        for i in range(MAX_OUTPUTS):
            self.positions[i] = i
        self.bind()

    cpdef bind(self):
        self.outputs = self.rest.outputs

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        return self.forward(row, 0, 0, out)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        # The transformer vets the row first and learns it last, so a refusal leaves no trace.
        cdef double x[MAX_DENSE]
        cdef bint notable = self.first.read(row, weight, x)
        self.forward(row, y, weight, out)
        self.outputs = self.rest.outputs
        return self.first.commit(row, notable, x, 0, weight, NULL)

    cdef int forward(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        """Pass the transformed row on: to be learned, or if the weight is 0 only predicted."""
        cdef double values[MAX_OUTPUTS]
        cdef Row seen
        cdef void* memory = NULL
        self.first.predict(row, values)
        seen.values, seen.offset = values, row.offset
        seen.keys = seen.fields = self.first.coordinates.keys if self.scales else &self.positions[0]
        seen.size = self.first.coordinates.size if self.scales else self.first.outputs
        if self.scales:
            add_categories(&seen, row, &memory)
        seen.upcoming = seen.keys
        try:
            if weight > 0:
                self.rest.learn(&seen, y, weight, out)
            else:
                self.rest.predict(&seen, out)
        finally:
            free(memory)
        return 0


cdef int add_categories(Row* seen, const Row* row, void** memory) except -1 nogil:
    cdef Py_ssize_t i, size = seen.size
    for i in range(row.size):
        size += row.keys[i] != row.fields[i]
    if size == seen.size:
        return 0
    memory[0] = malloc(size * (sizeof(double) + 2 * sizeof(uint32_t)))
    if memory[0] == NULL:
        raise MemoryError
    cdef double* values = <double*> memory[0]
    cdef uint32_t* keys = <uint32_t*> (values + size)
    cdef uint32_t* fields = keys + size
    memcpy(values, seen.values, seen.size * sizeof(double))
    memcpy(keys, seen.keys, seen.size * sizeof(uint32_t))
    memcpy(fields, seen.keys, seen.size * sizeof(uint32_t))
    seen.values, seen.keys, seen.fields, size = values, keys, fields, seen.size
    for i in range(row.size):
        if row.keys[i] != row.fields[i]:
            values[size], keys[size], fields[size] = row.values[i], row.keys[i], row.fields[i]
            size += 1
    seen.size = size
    return 0


def set_offsets(Batch batch not None, offsets):
    """Give each row of a batch the number that learners add to their margin."""
    if batch.infos == NULL:
        batch.buffers["info"] = np.zeros(batch.size, ROW_INFO)
        batch.point()
    batch.info["offset"] = offsets
