"""Means and co-moments of a stream: of all of it, of a window, or with fading weights."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, exp2, fabs, isfinite, isnan, sqrt

from _streamcore.core.state cimport Stateful, data_of
from _streamcore.dense.algebra cimport all_within
from _streamcore.stats.blocks cimport (
    Blocks, block_rows, blocks_add, blocks_add_number, blocks_bind, blocks_scratch,
    blocks_summarise, fold,
)
from _streamcore.stats.numbers cimport as_number, as_numbers
from _streamcore.stats.record cimport (
    FADED_SQUARES, MEANS, WEIGHT, record_add, record_fade, record_length, record_merge
)
from _streamcore.stats.window cimport Window

import numpy as np

from _streamcore.core.state import aligned_zeros

# Leaves room for differences of values and for sums of weights.
cdef double LARGEST = 1e300
cdef Py_ssize_t DOUBLES_BETWEEN_SIGNALS = 1 << 22


cdef int refuse(str problem, double number, Py_ssize_t position) except -1:
    place = f"row {position}: " if position >= 0 else ""
    raise ValueError(f"{place}{problem}, not {number!r}")


cdef inline int check_value(double value, Py_ssize_t position) except -1:
    if fabs(value) > LARGEST:
        refuse("a value must be finite and within ±1e300", value, position)
    return 0


cdef inline int check_weight(double weight, Py_ssize_t position) except -1:
    if not 0 <= weight <= LARGEST:
        refuse("a weight must be between 0 and 1e300", weight, position)
    return 0


cdef inline int check_time(double time, double latest, Py_ssize_t position) except -1:
    if not (isfinite(time) and time >= latest):
        refuse(f"a time must be finite and no earlier than {latest!r}", time, position)
    return 0


cdef inline bint counts(const double* row, double weight, Py_ssize_t d) noexcept:
    cdef Py_ssize_t i
    for i in range(d):
        if isnan(row[i]):
            return False
    return weight > 0


cdef object one_per_row(object numbers, str name, Py_ssize_t rows):
    if numbers is None:
        return None
    array = as_numbers(numbers, name, 1)
    if len(array) != rows:
        raise ValueError(f"there are {rows} rows but {len(array)} {name}")
    return array


cdef class Summary(Stateful):
    """Holds the GIL throughout, so threads cannot meet inside an update."""

    cdef Py_ssize_t d
    cdef bint timed
    cdef double half_life, fade_per_row
    cdef Window window
    cdef bint plain      # Neither a window nor fading: rows go to `blocks`.
    cdef Blocks blocks
    cdef double* record  # Unless fading, scratch for the summary.
    cdef double* clock   # The latest time, or without times the number of rows.
    cdef double* gaps
    cdef object scratch

    def __init__(self, Py_ssize_t d, window, half_life, bint timed):
        self.d, self.timed, self.half_life = d, timed, half_life or 0
        self.fade_per_row = exp2(-1 / self.half_life) if half_life else 1
        self.plain = not (window or half_life)
        self.scratch = aligned_zeros(blocks_scratch(d) + (0 if half_life else record_length(d)))
        self.gaps = self.blocks.scratch = <double*> data_of(self.scratch)
        self.record = self.gaps + blocks_scratch(d)
        self.arrays["clock"] = np.array([-INFINITY if timed else 0.0])
        if window:
            self.window = self.children["window"] = Window(d, window)
        else:
            self.window = None
            self.arrays["record"] = np.zeros(record_length(d))
        if self.plain:
            self.arrays.update(waiting=np.zeros((block_rows(d), d)), filled=np.zeros(1, np.int64))
        self.bind()

    cpdef bind(self):
        self.clock = <double*> self.view("clock", np.float64, (1,))
        if self.plain:
            blocks_bind(&self.blocks, self, self.d)
        elif self.window is None:
            self.record = <double*> self.view("record", np.float64, (record_length(self.d),))
        if self.window is None and not self.arrays["record"][WEIGHT] >= 0:
            raise ValueError("the total weight is negative")
        if not self.clock[0] < INFINITY:
            raise ValueError("the clock is not a time")

    @cython.final
    cdef inline int check_ready(self) except -1:
        if self.record == NULL:
            raise RuntimeError(f"{type(self).__name__}.__init__ was not called")
        return 0

    @cython.final
    cdef inline int check_timing(self, object time) except -1:
        self.check_ready()
        if self.timed == (time is None):
            raise ValueError(
                "with timed=True each row needs a time" if self.timed else "times need timed=True"
            )
        return 0

    @cython.final
    cdef inline int add(self, const double* row, double weight, double time) except -1:
        if not self.timed:
            time = self.clock[0] + 1
        if self.plain:
            blocks_add(&self.blocks, row, weight)
        elif self.window is not None:
            self.window.push(row, weight, time, self.gaps)
        else:
            record_fade(self.record, self.fade_over(time - self.clock[0]), self.d)
            record_add(self.record, row, weight, self.d, self.gaps)
        self.clock[0] = time
        return 0

    @cython.final
    cdef inline double fade_over(self, double elapsed) noexcept:
        return self.fade_per_row if elapsed == 1 else exp2(-elapsed / self.half_life)

    @cython.final
    cdef inline int add_one(self, const double* row, object weight, object time) except -1:
        cdef double mass = as_number(weight), moment = as_number(time)
        cdef Py_ssize_t i
        self.check_timing(time)
        for i in range(self.d):
            check_value(row[i], -1)
        check_weight(mass, -1)
        if self.timed:
            check_time(moment, self.clock[0], -1)
        if counts(row, mass, self.d):
            self.add(row, mass, moment)
        return 0

    @cython.final
    cdef int add_many(self, object table, object weights, object times) except -1:
        cdef Py_ssize_t i, start, rows = len(table), d = self.d
        self.check_timing(times)
        weights, times = one_per_row(weights, "weights", rows), one_per_row(times, "times", rows)
        cdef const double* values = <double*> data_of(table)
        cdef const double* masses = NULL if weights is None else <double*> data_of(weights)
        cdef const double* moments = NULL if times is None else <double*> data_of(times)
        if self.plain and not (masses or moments):
            return self.add_plain_rows(values, rows)

        for i in range(rows * d):
            if fabs(values[i]) > LARGEST:
                check_value(values[i], i // d)
        for i in range(rows if masses else 0):
            check_weight(masses[i], i)
        for i in range(rows if moments else 0):
            check_time(moments[i], moments[i - 1] if i else self.clock[0], i)

        cdef Py_ssize_t stride = DOUBLES_BETWEEN_SIGNALS // record_length(d) + 1
        cdef double mass
        for start in range(0, rows, stride):
            for i in range(start, min(start + stride, rows)):
                mass = masses[i] if masses else 1
                if counts(values + i * d, mass, d):
                    self.add(values + i * d, mass, moments[i] if moments else 0)
            PyErr_CheckSignals()
        return 0

    @cython.final
    cdef int add_plain_rows(self, const double* values, Py_ssize_t rows) except -1:
        """The commonest case, in one pass over memory: a bad value undoes the rows before it."""
        cdef Py_ssize_t j, i = 0, d = self.d, block = block_rows(d)
        cdef const double* row
        before = {name: array.copy() for name, array in self.arrays.items()}
        try:
            while i < rows:
                row = values + i * d
                if (
                    self.blocks.filled[0] == 0
                    and i + block <= rows
                    and all_within(row, block * d, LARGEST)
                ):
                    fold(self.blocks.record, row, NULL, block, d, self.gaps)
                    self.clock[0] += block
                    i += block
                else:
                    for j in range(d):
                        check_value(row[j], i)
                    if counts(row, 1, d):
                        self.add(row, 1, 0)
                    i += 1
                if d > 16:  # Narrower tables pass too quickly to need it.
                    PyErr_CheckSignals()
        except ValueError:
            self.arrays.update(before)
            self.bind()
            raise
        return 0

    @cython.final
    cdef double* current(self) except NULL:
        self.check_ready()
        if self.plain:
            blocks_summarise(&self.blocks, self.record)
        elif self.window is not None:
            self.window.summarise(self.record, self.gaps)
        return self.record

    @cython.final
    cdef double degrees_of_freedom(self) noexcept:
        """The divisor of the unbiased variance, after `current`; NaN if there is none."""
        cdef double weight = self.record[WEIGHT]
        cdef double freedom = weight - self.record[FADED_SQUARES] / weight
        return freedom if freedom > 0 else NAN

    def _absorb(self, Summary other not None):
        self.check_ready()
        if other.d != self.d or self.window is not None or other.window is not None:
            raise ValueError("only summaries of the same columns and without a window merge")
        copied = np.array(<double[:record_length(self.d)]> other.current())
        cdef double* theirs = <double*> data_of(copied)
        cdef double mine_until = self.clock[0], theirs_until = other.clock[0]
        if theirs[WEIGHT] == 0:
            return
        if not self.timed:
            theirs_until += mine_until
        self.clock[0] = max(mine_until, theirs_until)
        if self.half_life:
            record_fade(self.record, self.fade_over(self.clock[0] - mine_until), self.d)
            record_fade(theirs, self.fade_over(self.clock[0] - theirs_until), self.d)
        record_merge(self.blocks.record if self.plain else self.record, theirs, self.d, self.gaps)

    @property
    def weight(self):
        """The total weight of the rows that count: their number, unless weighted or faded."""
        return self.current()[WEIGHT]


cdef class Moments(Summary):
    def __init__(self, window, half_life, timed):
        Summary.__init__(self, 1, window, half_life, timed)

    @cython.binding(False)
    def update(self, value, weight=1.0, time=None):
        """Add one value. NaN and None are skipped."""
        cdef double number = as_number(value)
        if self.plain and as_number(weight) == 1 and time is None and not self.timed:
            if fabs(number) <= LARGEST:
                blocks_add_number(&self.blocks, number)
                self.clock[0] += 1
                return
        self.add_one(&number, weight, time)

    def update_many(self, values, weights=None, times=None):
        """The same as `update` on each value in order. One bad value rejects them all."""
        self.add_many(as_numbers(values, "values", 1), weights, times)

    @property
    def mean(self):
        """NaN while there are no values."""
        return self.record[MEANS] if self.current()[WEIGHT] > 0 else NAN

    @property
    def variance(self):
        """The unbiased sample variance; NaN until the weight exceeds 1."""
        cdef double m2 = self.current()[MEANS + 1]
        return m2 / self.degrees_of_freedom()

    @property
    def population_variance(self):
        """The weighted mean of the squared deviations."""
        cdef double m2 = self.current()[MEANS + 1]
        return m2 / self.record[WEIGHT]

    @property
    def std(self):
        """The square root of `variance`."""
        return sqrt(self.variance)


cdef class Covariance(Summary):
    cdef int check_columns(self, Py_ssize_t columns) except -1:
        if columns != self.d:
            raise ValueError(f"n_columns is {self.d}, but a row has {columns} values")
        return 0

    @cython.binding(False)
    def update(self, row, weight=1.0, time=None):
        """Add one row of numbers. A row with NaN or None in any column is skipped."""
        cdef double[64] short_row
        cdef Py_ssize_t i
        if type(row) in (list, tuple) and len(row) <= 64:  # Spares short rows a trip to NumPy.
            self.check_columns(len(row))
            values = tuple(row)
            for i in range(len(values)):
                short_row[i] = as_number(values[i])
            self.add_one(short_row, weight, time)
        else:
            array = as_numbers(row, "row", 1)
            self.check_columns(len(array))
            self.add_one(<double*> data_of(array), weight, time)

    def update_many(self, rows, weights=None, times=None):
        """The same as `update` on each row in order. One bad row rejects them all."""
        table = as_numbers(rows, "rows", 2)
        self.check_columns(table.shape[1])
        self.add_many(table, weights, times)

    @property
    def mean(self):
        """The mean of each column; NaN while there are no rows."""
        cdef double* record = self.current()
        return np.array([record[MEANS + i] if record[WEIGHT] > 0 else NAN for i in range(self.d)])

    @property
    def covariance(self):
        """The unbiased sample covariance matrix; NaN until the weight exceeds 1."""
        cdef double[:, ::1] matrix = np.empty((self.d, self.d))
        cdef double* products = self.current() + MEANS + self.d
        cdef double freedom = self.degrees_of_freedom()
        cdef Py_ssize_t i, j
        for i in range(self.d):
            for j in range(i + 1):
                matrix[i, j] = matrix[j, i] = products[j] / freedom
            products += i + 1
        return matrix.base
