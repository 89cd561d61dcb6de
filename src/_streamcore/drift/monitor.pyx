"""The counting half of the drift monitor: histograms of each column, and a window on the loss.

Each row adds one draw to each column's histogram, so on a stationary stream the counts are
multinomial whatever the column holds. `streamcore.drift.monitor` words the verdicts.
"""

from libc.math cimport NAN, fabs, isnan, log
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from _streamcore.core.bounds cimport tamed
from _streamcore.core.batch cimport Batch, Row, borrow_row
from _streamcore.core.random cimport scramble
from _streamcore.core.state cimport Stateful, data_of
from _streamcore.drift.columns cimport (
    ABSENT, BINS, REFERENCE_WINDOWS, Column, Losses, add_losses, fade, forget_column_losses,
    move_on, shift_of, tally,
)
from _streamcore.drift.histogram cimport (
    Adwin, AdwinRule, adwin_is_valid, adwin_reset, adwin_rule, adwin_update
)
from _streamcore.drift.mistakes cimport Spread, class_mistake, number_mistake, spread_add
from _streamcore.drift.signal cimport DRIFT
from _streamcore.reading.records cimport RecordReader

import numpy as np

from _streamcore.core.state import aligned_zeros
from _streamcore.drift.columns import COLUMN

cdef double LEAST_RISE = 1.05


cdef struct Overall:
    Losses sums
    Losses squares


# An episode opens at the end of a window in which something changed, and is judged one later.
cdef struct Watch:
    double rows
    double columns
    double overflowed
    double noticed      # The row count at the episode's first sign; 0 without one.
    double is_open
    double loss_rose
    double unit         # Of a regressor's errors. Mostly fixed, so that losses stay comparable.
    double center       # Of its labels, fixed with the unit.
    Spread labels
    Overall losses
    Overall reference_losses


# The entry drawn for a column from the current row.
cdef struct Draw:
    int32_t candidates
    int32_t entry


WATCH = np.dtype([
    *[(name, "f8") for name in ("rows", "columns", "overflowed", "noticed", "is_open")],
    ("loss_rose", "f8"), ("unit", "f8"), ("center", "f8"), ("labels", "f8", 3),
    ("losses", "f8", (2, 3)), ("reference_losses", "f8", (2, 3)),
])


cdef class MonitorCore(Stateful):
    """The Python half supplies `_close_episode()`, and keeps two calls from overlapping."""

    cdef Watch* watch
    cdef Column* columns
    cdef Adwin* loss
    cdef AdwinRule rule
    cdef bint classifies
    cdef Py_ssize_t rows_per_window, most_columns, left_in_window
    cdef double least_distance, strictness
    # Derived from the state: an open-addressed table of fields, and room for one row's draws.
    cdef object scratch
    cdef uint32_t* table_fields
    cdef int32_t* table_columns  # Plus one; 0 for a free place.
    cdef uint32_t mask
    cdef Draw* draws
    cdef int32_t* drawn

    def __init__(self, bint classifies, Py_ssize_t window, double least_distance, double delta,
                 Py_ssize_t most_columns):
        self.classifies, self.rows_per_window, self.most_columns = classifies, window, most_columns
        self.least_distance, self.rule = least_distance, adwin_rule(delta, delta, 16)
        self.strictness = log(most_columns / delta)
        self.arrays = {
            "watch": np.zeros(sizeof(Watch) // 8),
            "columns": np.zeros((0, sizeof(Column) // 8)),
            "loss": aligned_zeros(sizeof(Adwin), np.uint8),
        }
        self.bind()

    cpdef bind(self):
        cdef Py_ssize_t i
        cdef uint32_t place
        self.watch = <Watch*> self.view("watch", np.float64, (sizeof(Watch) // 8,))
        self.columns = <Column*> self.view("columns", np.float64, (-1, sizeof(Column) // 8))
        self.loss = <Adwin*> self.view("loss", np.uint8, (sizeof(Adwin),))
        room = self.arrays["columns"].view(COLUMN)
        if not (
            0 <= self.watch.rows < 2**62
            and 0 <= self.watch.columns <= len(room) <= self.most_columns
            and self.watch.columns % 1 == 0
            and all([((0 <= room[n]) & (room[n] < 2**32)).all()
                     for n in ("field", "sampled", "salt", "tokens")])
            and adwin_is_valid(self.loss, &self.rule)
        ):
            raise ValueError("the monitor's counts are out of range")
        self.left_in_window = self.rows_per_window - int(self.watch.rows) % self.rows_per_window
        self.mask = (4 << int(len(room)).bit_length()) - 1
        self.scratch = np.zeros((4, self.mask + 1), np.int32)
        self.table_fields = <uint32_t*> data_of(self.scratch[0])
        self.table_columns = <int32_t*> data_of(self.scratch[1])
        self.draws = <Draw*> data_of(self.scratch[2])
        self.drawn = <int32_t*> data_of(self.scratch[3])
        for i in range(<Py_ssize_t> self.watch.columns):
            place = place_of(self, <uint32_t> self.columns[i].field)
            self.table_fields[place] = <uint32_t> self.columns[i].field
            self.table_columns[place] = i + 1

    def _read(self, RecordReader reader not None, x, Batch batch not None):
        reader.read_one(x, batch)

    def _observe(self, Batch batch not None, const double[:] labels, const double[:] weights,
                 const double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
        cdef Row row
        cdef Py_ssize_t i
        cdef Losses losses
        if self.watch == NULL:
            raise TypeError(f"{type(self).__name__}.__init__ has not run")
        if not 0 <= start <= stop <= min(batch.size, len(labels), len(weights), len(out)):
            raise IndexError(stop)
        if out.shape[1] == 0:
            raise IndexError("the predictions have no column")
        with nogil:
            for i in range(start, stop):
                if weights[i] >= 0:
                    losses.rows = 0
                    if weights[i] > 0 and not isnan(labels[i]):
                        losses = watch_loss(self, &out[i, 0], out.shape[1], labels[i])
                    borrow_row(batch, i, &row)
                    watch_inputs(self, &row, &losses)
                    self.watch.rows += 1
                    self.left_in_window -= 1
                    if self.left_in_window == 0:
                        close_window(self)


cdef Losses watch_loss(MonitorCore self, const double* out, Py_ssize_t outputs,
                       double y) noexcept nogil:
    """The result has 0 rows if there is no loss to count."""
    cdef Watch* watch = self.watch
    cdef double loss = NAN, label, before = self.loss.closed.mean
    if self.classifies:
        loss = class_mistake(out, outputs, y)
        label = <uint32_t> (<uint64_t> y * 0x9E3779B9U) / 4294967296.0  # Far apart for all classes.
    else:
        spread_add(&watch.labels, y)
        label = (tamed(y) - watch.center) / (fabs(tamed(y) - watch.center) + watch.unit)
        if watch.unit > 0 and not isnan(out[0]):
            loss = number_mistake(out[0], y, watch.unit)
    if not loss <= 2:
        return Losses(0, 0, 0)
    add_losses(&watch.losses.sums, Losses(1, loss, label))
    add_losses(&watch.losses.squares, Losses(1, loss * loss, label * label))
    if adwin_update(self.loss, &self.rule, loss) == DRIFT and self.loss.direction > 0:
        if self.loss.closed.mean > LEAST_RISE * before:
            watch.noticed, watch.loss_rose = watch.noticed or watch.rows + 1, True
    return Losses(1, loss, label)


cdef inline uint32_t place_of(MonitorCore self, uint32_t field) noexcept nogil:
    cdef uint32_t place = <uint32_t> (field * 0x9E3779B97F4A7C15ULL >> 40) & self.mask
    while self.table_columns[place] and self.table_fields[place] != field:
        place = (place + 1) & self.mask
    return place


cdef int add_column(MonitorCore self, uint32_t field) except -1 with gil:
    cdef Py_ssize_t count = <Py_ssize_t> self.watch.columns
    cdef uint32_t place
    if count == len(self.arrays["columns"]):
        self.resize("columns", min(max(2 * count, 8), self.most_columns))
        MonitorCore.bind(self)
    cdef Column* column = &self.columns[count]
    column.field = field
    # In all earlier windows it was absent.
    column.reference_rows = column.reference[ABSENT] = min(
        self.watch.rows - (self.rows_per_window - self.left_in_window),
        REFERENCE_WINDOWS * self.rows_per_window,
    )
    self.watch.columns += 1
    place = place_of(self, field)
    self.table_fields[place], self.table_columns[place] = field, count + 1
    return 0


cdef int watch_inputs(MonitorCore self, const Row* row, const Losses* losses) except -1 nogil:
    cdef Py_ssize_t j, index, count = 0
    cdef Draw* draw
    for j in range(row.size):
        if row.values[j] == 0:
            continue
        index = self.table_columns[place_of(self, row.fields[j])] - 1
        if index < 0:
            if self.watch.columns == self.most_columns:
                self.watch.overflowed = True
                continue
            return watch_new_inputs(self, row, losses, count)
        draw = &self.draws[index]
        draw.candidates += 1
        if draw.candidates == 1:
            draw.entry, self.drawn[count] = j, index
            count += 1
        # Tokens of one text are not independent, so only one counts, drawn at random.
        elif scramble((<uint64_t> self.watch.rows << 20) + draw.candidates) % draw.candidates == 0:
            draw.entry = j
    for j in range(count):
        draw = &self.draws[self.drawn[j]]
        draw.candidates = 0
        tally(&self.columns[self.drawn[j]], row, draw.entry, losses)
    return 0


cdef int watch_new_inputs(MonitorCore self, const Row* row, const Losses* losses,
                          Py_ssize_t drawn) except -1 nogil:
    """Undo the draws so far, add the row's new columns, and start again."""
    cdef Py_ssize_t j
    for j in range(drawn):
        self.draws[self.drawn[j]].candidates = 0
    for j in range(row.size):
        if row.values[j] != 0 and self.watch.columns < self.most_columns:
            if not self.table_columns[place_of(self, row.fields[j])]:
                add_column(self, row.fields[j])
    return watch_inputs(self, row, losses)


cdef int close_window(MonitorCore self) except -1 nogil:
    cdef Watch* watch = self.watch
    cdef Column* column
    cdef Py_ssize_t i
    cdef double distance
    self.left_in_window = self.rows_per_window
    for i in range(<Py_ssize_t> watch.columns):
        column = &self.columns[i]
        distance = shift_of(column, self.rows_per_window, self.strictness)
        if distance > self.least_distance:
            column.distance = max(column.distance, distance)
            watch.noticed = watch.noticed or watch.rows
    if watch.is_open:
        with gil:
            self._close_episode()
        forget_losses(self)
        watch.noticed = watch.loss_rose = 0
    watch.is_open = watch.noticed > 0
    for i in range(<Py_ssize_t> watch.columns):
        if not watch.is_open:
            move_on(&self.columns[i], self.rows_per_window)
        memset(self.columns[i].counts, 0, BINS * sizeof(double))
    if not watch.is_open:
        fade(<double*> &watch.reference_losses, <double*> &watch.losses, sizeof(Overall) // 8)
        if not watch.unit / 4 <= watch.labels.deviation <= 4 * watch.unit:
            watch.unit, watch.center = watch.labels.deviation, watch.labels.mean
            forget_losses(self)
    return 0


cdef void forget_losses(MonitorCore self) noexcept nogil:
    cdef Py_ssize_t i
    adwin_reset(self.loss)
    memset(&self.watch.losses, 0, sizeof(Overall))
    memset(&self.watch.reference_losses, 0, sizeof(Overall))
    for i in range(<Py_ssize_t> self.watch.columns):
        forget_column_losses(&self.columns[i])
