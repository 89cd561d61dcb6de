"""Replay with late labels: predict when a row is shown, learn when its label lands, and score
what was served once the label is final."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from _streamcore.core.batch cimport Batch, Row, RowInfo, borrow_row
from _streamcore.core.hashing cimport bits_of
from _streamcore.core.intrinsics cimport prefetch, unlikely
from _streamcore.core.learner cimport MAX_MEMO, MAX_OUTPUTS, Learner
from _streamcore.core.state cimport Stateful
from _streamcore.model cimport ModelCore, undo_sampling
from _streamcore.replay.keys cimport ANSWERED, AWAITED, EARLY, VACANT, KeyEntry, KeyTable, state_of
from _streamcore.replay.pending cimport (
    SETTLED, TAUGHT, Pending, PendingRows, keys_of, notes_of, pending_at, refuse_damage, words_of,
)
from _streamcore.replay.recorder cimport Recorder, record
from _streamcore.replay.slices cimport MAX_TAGS, count_shown

import numpy as np

from _streamcore.core.batch import BadRow
from _streamcore.replay.arrivals import ArrivalAges

cpdef enum Policy:
    WAIT       # learn when the label is final
    # Learn each conversion as it lands. Presume the other rows negative after a delay drawn from
    # the conversions' own, and take that back if one converts after all. Negatives then lag just
    # as positives do, which leaves no bias from conversions in flight, even when traffic stops.
    CORRECTED
    INSTANT    # learn at once: a leak, for comparison

cdef enum:
    STRATA = 16  # row i waits for quantile i mod STRATA of the delays
    AGE_BINS = 64
    DELAY_BINS = 2 * 54  # two to the octave, from one microsecond or row
    KEYS_REMEMBERED = 1000000  # settled rows whose conversions count as late, not as orphans
    MOST_ROWS_BETWEEN_ESTIMATES = 16384


cdef struct Counts:
    int64_t shown
    int64_t settled
    int64_t removed    # from the head of the pending rows
    int64_t late
    int64_t duplicate
    int64_t orphan
    int64_t arrivals   # in the heap
    int64_t delivered  # of the expected labels
    int64_t next_estimate


cdef struct Arrival:
    double time
    double position


cdef struct Stratum:
    double delay
    double next  # the position of its oldest row that is not yet presumed negative, or -1
    double last
    double time  # of that row, or infinity


cdef struct Expected:
    double time
    double label
    uint64_t key


cdef class DelayQueue(Stateful):
    """A row's label is final `window` after it was shown; with an infinite window, on arrival.

    With `silence_is_negative`, a row without a positive by then is a negative; otherwise it is
    dropped. With `joins`, labels come through `expect`, by key.
    """

    cdef Policy policy
    cdef double window
    cdef bint silence_is_negative, joins
    cdef readonly PendingRows rows
    cdef KeyTable keys
    cdef object ages
    cdef Counts* counts
    cdef double* shown_weight
    cdef double* age_counts
    cdef double* delays
    cdef Arrival* heap
    cdef Stratum* strata
    cdef Expected* expected
    cdef Py_ssize_t heap_capacity, expected_count, soonest
    # Those of the call in progress.
    cdef Learner learner
    cdef Recorder recorder
    cdef bint has_classes, two_classes
    cdef bint teaching  # an earlier row, so that a refusal is not the current row's fault
    cdef double negatives_kept

    def __init__(self, Policy policy, double window, bint silence_is_negative, bint joins,
                 int64_t most_bytes):
        self.policy, self.window = policy, window
        self.silence_is_negative, self.joins = silence_is_negative, joins
        self.rows, self.keys, self.ages = PendingRows(most_bytes), KeyTable(), ArrivalAges(window)
        self.children = {"rows": self.rows, "keys": self.keys, "ages": self.ages}
        self.arrays = {
            "counts": np.zeros(sizeof(Counts) // 8, np.int64),
            "shown weight": np.zeros(1),
            "delays": np.zeros(DELAY_BINS),
            "heap": np.zeros((16, 2)),
            "strata": np.tile([0, -1, -1, np.inf], (STRATA, 1)),
            "expected": np.zeros((0, 3), np.uint64),
        }
        self.bind()

    cpdef bind(self):
        self.counts = <Counts*> self.view("counts", np.int64, (sizeof(Counts) // 8,))
        self.shown_weight = <double*> self.view("shown weight", np.float64, (1,))
        self.delays = <double*> self.view("delays", np.float64, (DELAY_BINS,))
        self.heap = <Arrival*> self.view("heap", np.float64, (-1, 2))
        self.strata = <Stratum*> self.view("strata", np.float64, (STRATA, 4))
        self.expected = <Expected*> self.view("expected", np.uint64, (-1, 3))
        self.age_counts = <double*> (<Stateful> self.ages).view("counts", np.float64, (AGE_BINS,))
        self.heap_capacity = len(self.arrays["heap"])
        self.expected_count = len(self.arrays["expected"])
        if not (0 <= self.counts.arrivals <= self.heap_capacity and self.counts.shown >= 0
                and 0 <= self.counts.delivered <= self.expected_count):
            raise ValueError("the queue's counts exceed its arrays")
        find_soonest(self)

    def tally(self):
        counts = self.counts[0]
        return {
            "pending": counts.shown - counts.settled,
            "late": counts.late,
            "duplicate": counts.duplicate,
            "orphan": counts.orphan,
            "ahead": self.expected_count - counts.delivered,
        }

    def delay_counts(self):
        """How long the labels took that came in time: the bins' edges, and their counts."""
        edges = np.ldexp(1 + np.arange(DELAY_BINS + 1) % 2 / 2, np.arange(DELAY_BINS + 1) // 2)
        return np.append(0, edges[1:]), self.arrays["delays"]

    def expect(self, times, keys, labels):
        """Take labels that are delivered, by key, once the clock reaches their time."""
        added = np.empty((len(times), 3), np.uint64)
        numbers = added.view(np.float64)
        numbers[:, 0], numbers[:, 1], added[:, 2] = times, labels, keys
        merged = np.vstack([self.arrays["expected"][self.counts.delivered:], added])
        if merged.nbytes > self.rows.most_bytes:
            raise MemoryError("too many conversions lie ahead of the log; raise --max-pending")
        self.arrays["expected"] = merged[np.argsort(merged.view(np.float64)[:, 0], kind="stable")]
        self.counts.delivered = 0
        self.bind()

    def attach(self, ModelCore model not None, Recorder recorder not None):
        """Name the model that later calls teach, and where their scores go."""
        if self.policy == CORRECTED and not (model._learner.can_amend and self.silence_is_negative):
            raise ValueError("this model cannot take a negative back")
        self.learner, self.recorder = model._learner, recorder
        self.two_classes = len(model._labels or ()) == 2
        self.has_classes, self.negatives_kept = model._labels is not None, model._negatives_kept

    def run(self, Batch batch not None, const double[:] labels, const double[:] weights,
            const double[:] times, const double[:] arrivals, double[:, ::1] out,
            Py_ssize_t start, Py_ssize_t stop):
        """Show rows [start, stop), as `ModelCore._run` does. Times must not go backwards."""
        cdef Py_ssize_t outputs, i = start
        cdef Row row
        cdef RowInfo info
        if self.learner is None or out.shape[1] < self.learner.outputs or batch.infos == NULL:
            raise ValueError("the queue is not ready for this batch")
        if not 0 <= start < stop <= min(batch.size, out.shape[0], labels.shape[0], weights.shape[0],
                                        times.shape[0], arrivals.shape[0]):
            raise IndexError(stop)
        cdef double prediction[MAX_OUTPUTS]
        cdef double tags[MAX_TAGS]
        cdef Py_ssize_t tag_count = getattr(self.recorder.slices, "tag_count", 0)
        try:
            with nogil:
                for i in range(start, stop):
                    if self.joins and i + 4 < batch.size:
                        prefetch(&self.keys.entries[batch.infos[i + 4].join_key & self.keys.mask])
                    if weights[i] >= 0:
                        borrow_row(batch, i, &row)
                        info.label, info.weight, info.time = labels[i], weights[i], times[i]
                        info.label_time, info.join_key = arrivals[i], batch.infos[i].join_key
                        if tag_count:
                            self.recorder.slices.tag(batch, i, tags)
                        outputs = show(self, &row, &info, tags, tag_count, prediction)
                        if tag_count:
                            count_shown(self.recorder.slices)
                        memcpy(&out[i, 0], prediction, min(outputs, out.shape[1]) * 8)
        except BadRow as error:
            if self.teaching:
                error.cause, error.skippable = f"an earlier row's label is due, but {error}", False
            error.row, self.teaching = i, False
            raise

    def show_one(self, ModelCore model, x, uint64_t key, double time, double weight):
        """Show one dict, and return its number, or each label's probability."""
        cdef double prediction[MAX_OUTPUTS]
        cdef RowInfo info = RowInfo(NAN, weight, 0, time, NAN, key, 0)
        cdef Row row
        scratch = model.encode(x, &row)
        cdef Py_ssize_t outputs = show(self, &row, &info, prediction, 0, prediction)
        model._spare_scratch.append(scratch)
        return model.labelled(prediction, outputs)

    def label_one(self, uint64_t key, double label, double time):
        cdef Expected expected = Expected(time, label, key)
        deliver(self, &expected)
        advance(self, time)

    def advance(self, double now):
        """Let everything happen that is due by then. Infinity settles every row."""
        with nogil:
            advance(self, now)


cdef int show(DelayQueue self, const Row* row, const RowInfo* info, const double* tags,
              Py_ssize_t tag_count, double* out) except -1 nogil:
    """Returns how many numbers the prediction has."""
    cdef double memo[MAX_MEMO]
    cdef double label = info.label, arrival = info.label_time
    cdef KeyEntry* entry = NULL
    advance(self, info.time)
    out[1] = 0
    self.learner.serve(row, out, memo)
    cdef Py_ssize_t outputs = self.learner.outputs
    if not outputs and self.two_classes:  # No label has arrived yet.
        out[0], out[1], outputs = 0.5, 0.5, 2
    undo_sampling(out, self.negatives_kept)
    if info.weight == 0 or (label != label and not self.joins):
        return outputs
    if self.joins:
        entry = find_key(self, info.join_key)
        label, arrival = claim_key(self, entry, info.time), entry.position
    cdef bint late = arrival > info.time + self.window and (
        label == 1 if self.silence_is_negative else label == label
    )
    if late or label != label:
        label = 0 if self.silence_is_negative else NAN

    cdef Row kept = row[0]
    kept.size *= self.policy != INSTANT
    cdef int64_t position = self.rows.extent.tail
    cdef Py_ssize_t memo_size = self.learner.memo_size
    cdef Pending* pending = self.rows.append(
        &kept, self.learner.reads_fields, outputs, memo_size + tag_count
    )
    pending.time, pending.label, pending.weight = info.time, label, info.weight
    memcpy(notes_of(pending), out, outputs * sizeof(double))
    memcpy(notes_of(pending) + outputs, memo, memo_size * sizeof(double))
    if tag_count:
        memcpy(notes_of(pending) + outputs + memo_size, tags, tag_count * sizeof(double))

    if entry != NULL:
        self.counts.orphan -= state_of(entry) == EARLY
        entry.stamp = 4 * self.counts.shown + (ANSWERED if state_of(entry) == EARLY else AWAITED)
        entry.position = position
    self.counts.late += late
    self.counts.shown += 1
    schedule(self, position, label, info.time, arrival)
    if self.policy == CORRECTED:
        join_stratum(self, position, info)
    elif self.policy == INSTANT and label == label:
        self.learner.learn_served(row, label, info.weight, memo)
    return outputs


cdef inline KeyEntry* find_key(DelayQueue self, uint64_t key) except NULL nogil:
    return self.keys.find(key, self.counts.removed - KEYS_REMEMBERED)


cdef inline double claim_key(DelayQueue self, const KeyEntry* entry,
                             double time) except? -1 nogil:
    """The label that came for a row before it was shown, or NaN."""
    if state_of(entry) == EARLY:
        if entry.position < time:
            with gil:
                raise BadRow("a conversion with this row's key is earlier than the row")
        return entry.label
    if state_of(entry) != VACANT and is_waiting(self, entry.position):
        with gil:
            raise BadRow("an earlier row with this key still waits for its label")
    return NAN


cdef inline bint is_waiting(DelayQueue self, int64_t position) except -1 nogil:
    return position >= self.rows.extent.head and not pending_at(self.rows, position).flags & SETTLED


cdef int deliver(DelayQueue self, const Expected* label) except -1 nogil:
    cdef KeyEntry* entry = find_key(self, label.key)
    cdef Pending* pending = NULL
    if state_of(entry) == VACANT:
        self.counts.orphan += 1
        entry.stamp, entry.label = 4 * self.counts.shown + EARLY, label.label
        entry.position = <int64_t> label.time
    elif state_of(entry) != AWAITED:
        self.counts.duplicate += 1
    else:
        entry.stamp += ANSWERED - AWAITED
        if is_waiting(self, entry.position):
            pending = pending_at(self.rows, entry.position)
        if pending == NULL or label.time > pending.time + self.window:
            self.counts.late += 1
        elif label.time < pending.time:
            self.counts.orphan += 1  # It came in a later file, and cannot be this row's.
            entry.stamp -= ANSWERED - AWAITED
        else:
            pending.label = label.label
            schedule(self, entry.position, label.label, pending.time, label.time)
    return 0


cdef inline int schedule(DelayQueue self, int64_t position, double label, double shown,
                         double arrival) except -1 nogil:
    """Count the label's delay, and note its arrival if anything happens then."""
    cdef int64_t place = <int64_t> (bits_of(arrival - shown) >> 51) - 2 * 1023
    if label == 1 if self.silence_is_negative else label == label:
        self.delays[min(max(place, 0), DELAY_BINS - 1)] += 1
    if not (label == 1 if self.policy == CORRECTED else label == label and self.window == INFINITY):
        return 0
    if unlikely(self.counts.arrivals == self.heap_capacity):
        with gil:
            self.resize("heap", 2 * self.heap_capacity + 16)
            self.bind()
    raise_into(self.heap, self.counts.arrivals, Arrival(arrival, position))
    self.counts.arrivals += 1
    return 0


cdef inline bint is_before(const Arrival* a, const Arrival* b) noexcept nogil:
    return (a.time < b.time) | ((a.time == b.time) & (a.position < b.position))


cdef inline Arrival pop_arrival(DelayQueue self) noexcept nogil:
    cdef Arrival* heap = self.heap
    cdef Arrival first = heap[0]
    self.counts.arrivals -= 1
    cdef Py_ssize_t child, place = 0, size = self.counts.arrivals
    # The gap sinks all the way without a branch on the data; the last entry then rises into it.
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += is_before(&heap[child + 1], &heap[child]) & (child + 1 < size)
        heap[place] = heap[child]
        place = child
    raise_into(heap, place, heap[size])
    return first


cdef inline void raise_into(Arrival* heap, Py_ssize_t place, Arrival arrival) noexcept nogil:
    while place and is_before(&arrival, &heap[(place - 1) // 2]):
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = arrival


cdef int advance(DelayQueue self, double now) except -1 nogil:
    cdef double due, lookahead = self.window if self.policy == INSTANT else 0
    cdef Pending* pending
    while (self.counts.delivered < self.expected_count
           and self.expected[self.counts.delivered].time <= now + lookahead):
        self.counts.delivered += 1
        deliver(self, &self.expected[self.counts.delivered - 1])
    while True:
        due = self.strata[self.soonest].time + self.strata[self.soonest].delay
        if self.counts.arrivals and self.heap[0].time <= min(due, now):
            arrive(self, pop_arrival(self), now)
        elif due <= now and due < INFINITY:
            presume(self, &self.strata[self.soonest])
        else:
            break
    while self.rows.extent.head < self.rows.extent.tail:
        pending = pending_at(self.rows, self.rows.extent.head)
        if not pending.flags & SETTLED:
            if not pending.time + self.window <= now:
                break
            warm(self, self.rows.extent.head + 16 * words_of(pending), self.policy == WAIT)
            settle(self, pending, self.rows.extent.head + words_of(pending))
        self.rows.extent.head += words_of(pending)
        self.counts.removed += 1
    return 0


cdef inline int arrive(DelayQueue self, Arrival arrival, double now) except -1 nogil:
    cdef Pending* pending = pending_at(self.rows, <int64_t> arrival.position)
    cdef int64_t age_bin
    cdef int64_t upcoming = <int64_t> self.heap[0].position if self.counts.arrivals else -1
    if self.counts.arrivals > 2:
        warm(self, <int64_t> self.heap[1].position, True)
        warm(self, <int64_t> self.heap[2].position, True)
    if self.policy != CORRECTED:
        return settle(self, pending, upcoming)
    if now < INFINITY:
        age_bin = <int64_t> (bits_of((arrival.time - pending.time) / self.window) >> 50) - 4 * 1007
        self.age_counts[min(max(age_bin, 0), AGE_BINS - 1)] += pending.weight
    return teach(self, pending, 1, upcoming)


cdef inline int presume(DelayQueue self, Stratum* stratum) except -1 nogil:
    cdef Pending* pending = pending_at(self.rows, <int64_t> stratum.next)
    cdef const Pending* successor
    stratum.next, stratum.time = stratum.next + pending.successor, INFINITY
    if pending.successor:
        successor = pending_at(self.rows, <int64_t> stratum.next)
        stratum.time = successor.time
        warm(self, <int64_t> stratum.next + successor.successor, True)
    else:
        stratum.next = -1
    find_soonest(self)
    return teach(self, pending, 0, <int64_t> self.strata[self.soonest].next)


cdef inline int settle(DelayQueue self, Pending* pending, int64_t upcoming) except -1 nogil:
    cdef const Pending* after = peek(self, upcoming)
    cdef const double* tags = NULL
    cdef Py_ssize_t tag_count = pending.memo_size - self.learner.memo_size
    if tag_count and self.recorder.slices is not None:
        if tag_count == self.recorder.slices.tag_count:
            tags = notes_of(pending) + pending.outputs + self.learner.memo_size
    if after != NULL:
        self.recorder.scores.prefetch(notes_of(after), after.outputs)
    pending.flags |= SETTLED
    self.counts.settled += 1
    if pending.label == pending.label:
        record(self.recorder, notes_of(pending), pending.outputs, pending.label, pending.weight,
               pending.time, tags)
        if self.policy == WAIT:
            teach(self, pending, pending.label, upcoming)
    return 0


cdef inline int teach(DelayQueue self, Pending* pending, double y,
                      int64_t upcoming) except -1 nogil:
    """`upcoming` is the position of the row that is likely to be taught next, or -1."""
    cdef const Pending* after = peek(self, upcoming)
    cdef const double* memo = notes_of(pending) + pending.outputs
    cdef Row row
    self.rows.borrow(pending, &row)
    if after != NULL and after.size >= pending.size:
        row.upcoming = keys_of(after)
    if pending.memo_size < self.learner.memo_size or self.has_classes and not 0 <= y < MAX_OUTPUTS:
        refuse_damage()
    self.teaching = True
    if pending.flags & TAUGHT:
        if y:
            self.learner.amend(&row, pending.weight, memo)
    else:
        pending.flags |= TAUGHT
        self.learner.learn_served(&row, y, pending.weight, memo)
    self.teaching = False
    return 0


cdef inline const Pending* peek(DelayQueue self, int64_t position) except? NULL nogil:
    return pending_at(self.rows, position) if 0 <= position < self.rows.extent.tail else NULL


cdef inline void warm(DelayQueue self, int64_t position, bint with_features) noexcept nogil:
    """Prefetch the pending rows' memory at a position that is needed soon."""
    cdef int line
    for line in range(5 if with_features else 2):
        prefetch(self.rows.words + (position - self.rows.extent.base) + 8 * line)


cdef inline int join_stratum(DelayQueue self, int64_t position,
                             const RowInfo* info) except -1 nogil:
    cdef Stratum* stratum = &self.strata[self.counts.shown % STRATA]
    cdef bint changed = stratum.next < 0
    if changed:
        stratum.next, stratum.time = position, info.time
    else:
        pending_at(self.rows, <int64_t> stratum.last).successor = position - <int64_t> stratum.last
    stratum.last = position
    self.shown_weight[0] += info.weight
    if unlikely(self.counts.shown >= self.counts.next_estimate):
        estimate_delays(self, info.time)
    elif not changed:
        return 0
    find_soonest(self)
    return 0


cdef int estimate_delays(DelayQueue self, double now) except -1 with gil:
    self.counts.next_estimate = self.counts.shown + min(
        16 + self.counts.shown // 8, MOST_ROWS_BETWEEN_ESTIMATES
    )
    self.arrays["strata"][:, 0] = self.ages.quantiles(now, self.shown_weight[0], STRATA)
    return 0


cdef inline void find_soonest(DelayQueue self) noexcept nogil:
    cdef Py_ssize_t i, soonest = 0
    cdef double due, least = INFINITY
    for i in range(STRATA):
        due = self.strata[i].time + self.strata[i].delay
        soonest += (i - soonest) * (due < least)
        least = min(due, least)
    self.soonest = soonest
