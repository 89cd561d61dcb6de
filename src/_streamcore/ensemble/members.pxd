from libc.math cimport exp
from libc.stdint cimport int64_t, uint64_t

from _streamcore.core.batch cimport Row
from _streamcore.core.learner cimport Learner
from _streamcore.core.random cimport random_uniform

cdef enum:
    MAX_MEMBERS = 1024
    MAX_POISSON_MEAN = 100
    POISSON_HEAD = 16


# One cache line a member, so that threads never write to the same one.
cdef struct Seat:
    uint64_t random   # For `teach`. Put back if the member refuses the row.
    double[7] notes   # The subclass's own, such as the member's accuracy. They start at 0.


cdef struct Progress:
    int64_t rows  # learned
    int64_t outputs


# Independent members, whose predictions are averaged. In `run`, each goes through a block of rows
# on its own, on any thread. So `teach`, `ask` and `vote` may touch only what belongs to member i,
# and may read neither `outputs` nor `progress`. Taking the GIL in them is allowed.
#
# A member that raises BadRow sits that row out. The row is refused only if all refuse it.
cdef class Members(Learner):
    cdef public Py_ssize_t threads  # 0 for one a core. Not part of the state.
    cdef readonly Py_ssize_t size
    cdef readonly bint classifies
    cdef int64_t period             # `review` runs after every so many learned rows; 0 for never.
    cdef Seat* seats
    cdef Progress* progress
    cdef tuple members              # Also children "0", "1", ...

    # What member i does with a row; by default, its `learn`. `out` comes zeroed, so a member may
    # know fewer classes than the ensemble.
    cdef int teach(self, Py_ssize_t i, const Row* row, double y, double weight,
                   double* out) except -1 nogil

    # By default, the member's `predict`.
    cdef int ask(self, Py_ssize_t i, const Row* row, double* out) except -1 nogil

    # The weight of member i's next prediction: finite, and 1 by default. If all are 0, all count.
    cdef double vote(self, Py_ssize_t i) noexcept nogil

    # Runs while no member is at work, so it may compare and replace them.
    cdef int review(self) except -1 nogil


cdef extern from "Python.h":
    # Lends the member without the GIL. The tuple keeps it alive.
    void* member_at "PyTuple_GET_ITEM"(tuple members, Py_ssize_t i) nogil


cdef struct Poisson:
    double mean
    double[POISSON_HEAD] at_most  # The distribution function at the first counts.
    double next_chance            # Of the count POISSON_HEAD.


cdef inline Poisson poisson_of(double mean) noexcept nogil:
    """Needs 0 < mean <= MAX_POISSON_MEAN."""
    cdef Poisson law
    cdef double total = 0
    cdef int count
    law.mean, law.next_chance = mean, exp(-mean)
    for count in range(POISSON_HEAD):
        total += law.next_chance
        law.at_most[count] = total
        law.next_chance *= mean / (count + 1)
    return law


cdef inline int random_poisson(uint64_t* state, const Poisson* law) noexcept nogil:
    """By inversion, so that one draw takes one random word. Small counts take no jump."""
    cdef double left = random_uniform(state), chance = law.next_chance
    cdef int k, count = 0
    for k in range(POISSON_HEAD):
        count += left >= law.at_most[k]
    left -= law.at_most[POISSON_HEAD - 1]
    while left >= chance > 0:
        left -= chance
        count += 1
        chance *= law.mean / count
    return count


# Clears and returns the pending exception if it is a BadRow. Any other is raised.
cdef object refusal()
