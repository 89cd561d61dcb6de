"""The base of ensembles: averaging, and threads across members. members.pxd documents it."""

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock
)
from libc.math cimport NAN
from libc.string cimport memset

from _streamcore.core.batch cimport Batch, borrow_row
from _streamcore.core.learner cimport MAX_OUTPUTS, Targets
from _streamcore.core.random cimport scramble
from _streamcore.core.state cimport data_of

from _thread import start_new_thread

import numpy as np

from _streamcore.core.batch import BadRow
from _streamcore.core.state import aligned_zeros
from _streamcore.core.threads import core_count

MOST_MEMBERS, LARGEST_POISSON_MEAN = MAX_MEMBERS, MAX_POISSON_MEAN

cdef enum:
    LEAST_BLOCK = 32        # Fewer rows go one at a time.
    LEAST_THREADED = 2048   # Rows times members that repay starting a thread.
    MOST_BALLOTS = 1 << 19  # Numbers kept for one block.

cdef double LEAST_VOTE = 1e-100

# Through this type, a call that raises returns -1 and leaves its exception pending. That stands
# in for `try`, which would need the GIL on every row.
ctypedef int (*Attempt)(Members, Py_ssize_t, const Row*, double, double, double*) noexcept nogil


cdef class Members(Learner):
    def __init__(self, members, bint classifies, uint64_t seed):
        cdef Learner member
        self.members, self.size, self.classifies = tuple(members), len(members), classifies
        if not 1 <= self.size <= MAX_MEMBERS:
            raise ValueError(f"an ensemble takes 1 to {MAX_MEMBERS:,} members")
        self.reads_fields = False
        seats = self.arrays["seats"] = aligned_zeros((self.size, sizeof(Seat) // 8), np.uint64)
        for i, member in enumerate(self.members):
            self.children[str(i)] = member
            self.reads_fields |= member.reads_fields
            self.reads_names |= member.reads_names
            seats[i, 0] = scramble(scramble(seed) + <uint64_t> i)
        self.arrays["progress"] = np.array([0, max([m.outputs for m in self.members])], np.int64)
        Members.bind(self)

    cpdef bind(self):
        self.seats = <Seat*> self.view("seats", np.uint64, (self.size, sizeof(Seat) // 8))
        self.progress = <Progress*> self.view("progress", np.int64, (2,))
        widest = max([member.outputs for member in self.members])
        if not (
            0 <= self.progress.rows < 2**62
            and widest <= self.progress.outputs <= (MAX_OUTPUTS if self.classifies else widest)
            and np.isfinite(self.arrays["seats"][:, 1:].view(np.float64)).all()
        ):
            raise ValueError("the ensemble's counts are out of range")
        self.outputs = self.progress.outputs

    cdef int teach(self, Py_ssize_t i, const Row* row, double y, double weight,
                   double* out) except -1 nogil:
        return (<Learner> member_at(self.members, i)).learn(row, y, weight, out)

    cdef int ask(self, Py_ssize_t i, const Row* row, double* out) except -1 nogil:
        return (<Learner> member_at(self.members, i)).predict(row, out)

    cdef double vote(self, Py_ssize_t i) noexcept nogil:
        return 1

    cdef int review(self) except -1 nogil:
        return 0

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        return poll(self, row, NAN, 0, out)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        poll(self, row, y, weight, out)
        return count_row(self, y)

    cdef int run(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                 double* out, Py_ssize_t stride, Py_ssize_t* done) except -1 nogil:
        if stop - start < LEAST_BLOCK:
            return Learner.run(self, batch, start, stop, targets, out, stride, done)
        with gil:
            Block(self, batch).run(start, stop, targets, out, stride, done)
        return 0


cdef int take_row(Members self, Py_ssize_t i, const Row* row, double y, double weight,
                  double* out) except -1 nogil:
    if y == y and weight > 0:
        self.teach(i, row, y, weight, out)
    else:
        self.ask(i, row, out)
    return 0


cdef inline bint cast_ballot(Members self, Py_ssize_t i, const Row* row, double y, double weight,
                             double* ballot, Py_ssize_t width) noexcept nogil:
    """Write member i's vote and then its prediction. If False, an exception is pending."""
    cdef uint64_t random = self.seats[i].random
    ballot[0] = max(self.vote(i), LEAST_VOTE)
    ballot[1] = ballot[2] = 0
    if width > 2:
        memset(ballot + 1, 0, width * sizeof(double))
    if (<Attempt> take_row)(self, i, row, y, weight, ballot + 1) == 0:
        return True
    self.seats[i].random = random
    return False


cdef int raise_pending() except -1:
    return -1


cdef object refusal():
    """The pending exception if it is a BadRow. Any other is raised."""
    try:
        raise_pending()
    except BadRow as error:
        return error


cdef int sit_out(Members self, Py_ssize_t i, const Row* row, double* ballot,
                 Py_ssize_t width) except -1:
    """A member that cannot learn a row still votes on it, if it can predict it."""
    if not cast_ballot(self, i, row, NAN, 0, ballot, width):
        refusal()
        memset(ballot, 0, (width + 1) * sizeof(double))
    return 0


cdef int poll(Members self, const Row* row, double y, double weight, double* out) except -1 nogil:
    cdef double ballot[MAX_OUTPUTS + 1]
    cdef double votes = 0
    cdef Py_ssize_t i, refusals = 0
    memset(out, 0, self.outputs * sizeof(double))
    for i in range(self.size):
        if not cast_ballot(self, i, row, y, weight, ballot, self.outputs):
            refusals += 1
            with gil:
                if refusals == self.size:
                    raise_pending()
                refusal()
                sit_out(self, i, row, ballot, self.outputs)
        votes += add_ballot(out, ballot, self.outputs)
    average(self, out, votes)
    return 0


cdef inline double add_ballot(double* out, const double* ballot, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(width):
        out[k] += ballot[0] * ballot[1 + k]
    return ballot[0]


cdef inline void average(Members self, double* out, double votes) noexcept nogil:
    cdef Py_ssize_t k
    if self.classifies:  # A member that has learned nothing gives no probability at all.
        votes = 0
        for k in range(self.outputs):
            votes += out[k]
    for k in range(self.outputs):
        out[k] = out[k] / votes if votes > 0 else 1.0 / self.outputs


cdef inline int count_row(Members self, double y) except -1 nogil:
    if self.classifies and y >= self.outputs:
        self.outputs = self.progress.outputs = <Py_ssize_t> y + 1
    self.progress.rows += 1
    if self.period and self.progress.rows % self.period == 0:
        self.review()
    return 0


cdef class Latch:
    """Waiting on it ignores Ctrl-C, which would leave the members at different rows."""

    cdef PyThread_type_lock lock

    def __cinit__(self):
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError
        PyThread_acquire_lock(self.lock, WAIT_LOCK)

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    cdef void wait(self) noexcept:
        with nogil:
            PyThread_acquire_lock(self.lock, WAIT_LOCK)
            PyThread_release_lock(self.lock)


@cython.final
cdef class Block:
    """Rows that each member takes on its own, leaving ballots that are then counted in order."""

    cdef Members ensemble
    cdef Batch batch
    cdef const Targets* targets
    cdef Py_ssize_t start, stop, width
    cdef double* ballots  # By member, then row. NULL if nobody wants the predictions.
    cdef list reached     # Each member's next row.
    cdef list waiting, failures
    cdef dict refusals

    def __init__(self, Members ensemble, Batch batch):
        self.ensemble, self.batch, self.failures = ensemble, batch, []

    cdef int run(self, Py_ssize_t start, Py_ssize_t stop, const Targets* targets, double* out,
                 Py_ssize_t stride, Py_ssize_t* done) except -1:
        cdef Py_ssize_t accepted, most_rows = stop - start, size = self.ensemble.size
        self.targets, self.stop = targets, start
        if stride:
            most_rows = min(most_rows, max(MOST_BALLOTS // (size * (stride + 1)), 1))
            room = np.empty(size * most_rows * (stride + 1))
            self.ballots = <double*> data_of(room)
        while self.stop < stop:
            self.plan(self.stop, min(stop, self.stop + most_rows))
            if stride and self.width > stride:
                raise IndexError("the output is too small")
            accepted = self.advance_all()
            with nogil:
                self.count(accepted, out + (self.start - start) * stride, stride, done)
            if accepted < self.stop:
                raise self.refusals[size - 1]
        return 0

    cdef inline double label(self, Py_ssize_t i) noexcept nogil:
        return self.targets.labels[i * self.targets.label_stride]

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return self.targets.weights[i * self.targets.weight_stride]

    cdef inline bint is_learned(self, Py_ssize_t i) noexcept nogil:
        return self.label(i) == self.label(i) and self.weight(i) > 0

    cdef void plan(self, Py_ssize_t start, Py_ssize_t stop) noexcept:
        """End the block at the next review, and make room for the classes that it brings."""
        cdef int64_t period = self.ensemble.period
        cdef int64_t left = period - self.ensemble.progress.rows % period if period else -1
        self.start, self.stop, self.width = start, start, self.ensemble.outputs
        while self.stop < stop and left:
            if self.is_learned(self.stop):
                left -= 1
                if self.ensemble.classifies:
                    self.width = max(self.width, <Py_ssize_t> self.label(self.stop) + 1)
            self.stop += 1

    cdef Py_ssize_t advance_all(self) except -1:
        """Take the members to the block's end, or to the first row that all refuse. Returns it.

        A member stops at a row that it refuses until another is known to have accepted that row.
        """
        cdef double ballot[MAX_OUTPUTS + 1]
        cdef Row row
        cdef Py_ssize_t first, size = self.ensemble.size
        self.reached, self.waiting, self.refusals = [self.start] * size, list(range(size)), {}
        while True:
            self.share_work()
            first = min(self.reached)
            if first == max(self.reached):
                return first
            self.waiting = [i for i in range(size) if self.reached[i] == first]
            borrow_row(self.batch, first, &row)
            for i in self.waiting:
                sit_out(self.ensemble, i, &row, ballot, self.width)
                self.keep(i, first, ballot)
                self.reached[i] += 1

    cdef int share_work(self) except -1:
        cdef Latch latch
        cdef Py_ssize_t threads = 1
        if len(self.waiting) * (self.stop - min(self.reached)) >= LEAST_THREADED:
            threads = min(self.ensemble.threads or core_count(), len(self.waiting))
        latches = []
        try:
            for _ in range(threads - 1):
                latch = Latch()
                start_new_thread(self.work, (latch,))
                latches.append(latch)
        except RuntimeError:  # The system has no more threads to give, and fewer will do.
            pass
        finally:
            self.work(Latch())
            for latch in latches:
                latch.wait()
        if self.failures:
            raise self.failures[0]
        return 0

    def work(self, Latch finished):
        cdef Py_ssize_t member, row
        try:
            while self.waiting:
                member = self.waiting.pop()
                row = self.reached[member]
                with nogil:
                    row = self.advance(member, row)
                if row < self.stop:
                    self.refusals[member] = refusal()
                self.reached[member] = row
        except BaseException as error:
            self.failures.append(error)
        finally:
            PyThread_release_lock(finished.lock)

    cdef Py_ssize_t advance(self, Py_ssize_t member, Py_ssize_t start) noexcept nogil:
        """Returns the row where the member stopped; early if an exception is pending."""
        cdef double ballot[MAX_OUTPUTS + 1]
        cdef Row row
        cdef Py_ssize_t i
        for i in range(start, self.stop):
            if self.weight(i) >= 0:
                borrow_row(self.batch, i, &row)
                if not cast_ballot(
                    self.ensemble, member, &row, self.label(i), self.weight(i), ballot, self.width
                ):
                    return i
                self.keep(member, i, ballot)
        return self.stop

    cdef inline double* ballot_of(self, Py_ssize_t member, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t place = member * (self.stop - self.start) + i - self.start
        return self.ballots + place * (self.width + 1)

    cdef inline void keep(self, Py_ssize_t member, Py_ssize_t i,
                          const double* ballot) noexcept nogil:
        cdef Py_ssize_t k
        if self.ballots != NULL:
            for k in range(self.width + 1):
                self.ballot_of(member, i)[k] = ballot[k]

    cdef int count(self, Py_ssize_t stop, double* out, Py_ssize_t stride,
                   Py_ssize_t* done) except -1 nogil:
        cdef Py_ssize_t i, member
        cdef double votes
        for i in range(self.start, stop):
            if self.ballots != NULL and self.weight(i) >= 0:
                memset(out, 0, self.ensemble.outputs * sizeof(double))
                votes = 0
                for member in range(self.ensemble.size):
                    votes += add_ballot(out, self.ballot_of(member, i), self.ensemble.outputs)
                average(self.ensemble, out, votes)
            if self.is_learned(i):
                count_row(self.ensemble, self.label(i))
            out += stride
            done[0] += 1
        return 0
