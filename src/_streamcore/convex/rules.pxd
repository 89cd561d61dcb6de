from libc.stdint cimport uint64_t

from _streamcore.convex.domains cimport DomainKernel
from _streamcore.core.rate cimport Rate


# Two norms of a gradient. Over many gradients, L² is the product of the largest of each. They
# differ only for perturbed leaders, where L1 moves the leader and L∞ is paid for the move.
cdef struct Size:
    double moving
    double paying


cdef inline bint widen(Size* largest, const Size* size) noexcept nogil:
    if size.moving <= largest.moving and size.paying <= largest.paying:
        return False
    largest.moving = max(largest.moving, size.moving)
    largest.paying = max(largest.paying, size.paying)
    return True


# All that one learner remembers: this header, then three vectors. It is one row of doubles, so
# that a pool of learners is one array.
cdef struct Seat:
    double number       # its place in the pool, which selects its random stream
    double rounds       # T so far, the current round included
    double waiting      # rounds whose feedback has not come, the current one included
    double total_delay  # D so far
    double horizon      # the doubling trick's guess: a power of two
    Size largest        # over the gradients received
    double rate         # η, or ε
    double curvature    # summed over the feedback received
    double arrivals     # feedback received since the last round began
    double oracle_calls


cdef struct Feedback:
    const double* gradient
    const double* point  # where the gradient was taken
    Size size
    double curvature     # μ, if the cost is known to be μ-strongly convex


cdef inline double* point_of(Seat* seat) noexcept nogil:
    return <double*> (seat + 1)


# How a learner turns feedback into its next point. What it learns is kept in a `Seat`.
cdef class Rule:
    cdef readonly DomainKernel domain
    cdef readonly Py_ssize_t width  # doubles in a seat
    cdef Py_ssize_t n
    cdef bint doubling
    cdef Rate schedule
    cdef double reach, round_weight  # doubling: rate = reach / (L √(round_weight · T + D))
    cdef uint64_t seed
    cdef double[::1] start, scratch

    # Fill in the size from the gradient.
    cdef void measure(self, Feedback* feedback) noexcept nogil
    cdef void retune(self, Seat* seat) noexcept nogil

    # Begin a round and leave its point in the seat. On an error, restore the seat's header.
    cdef int play(self, Seat* seat) except -1 nogil
    cdef void receive(self, Seat* seat, const Feedback* feedback) noexcept nogil

    # What a subclass supplies. `previous_rate` is that of the round which has just ended.
    cdef int choose(self, Seat* seat, double previous_rate) except -1 nogil
    cdef void accumulate(self, Seat* seat, const Feedback* feedback) noexcept nogil
