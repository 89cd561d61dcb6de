# The update rules, in the delayed form of Quanrud and Khashabi (2015).

from libc.math cimport ceil, exp, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from _streamcore.convex.geometry cimport Region, minimize, project
from _streamcore.convex.vectors cimport dot, largest_magnitude, largest_of, sum_of_magnitudes
from _streamcore.core.random cimport random_uniform, scramble
from _streamcore.core.rate cimport Rate, rate_at


cdef enum Method:
    # Grouped by geometry, which the comparisons below rely on.
    GREEDY, LAZY, REGULARIZED, LEADER
    EXPONENTIATED, HEDGE
    PERTURBED, GRID


# How a learner turns feedback into its next point. What it learns is kept in a `Seat`.
cdef struct Rule:
    Method method
    Region region
    bint doubling
    Rate schedule
    double reach  # doubling: rate = reach / (L √horizon)
    uint64_t seed
    const double* start
    double* scratch


# The size of a gradient, in two factors. Over many gradients, L² is the product of the largest of
# each. Only perturbed leaders need both: L1 moves the leader, and L∞ is paid for the move.
cdef struct Size:
    double moving
    double paying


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


cdef inline double* sum_of(Seat* seat, Py_ssize_t n) noexcept nogil:
    """The gradients that the learner has received, and not yet spent."""
    return point_of(seat) + n


cdef inline double* memo_of(Seat* seat, Py_ssize_t n) noexcept nogil:
    return point_of(seat) + 2 * n


cdef inline void measure(const Rule* rule, Feedback* feedback, Py_ssize_t n) noexcept nogil:
    """Fill in the size from the gradient."""
    cdef const double* gradient = feedback.gradient
    if rule.method <= LEADER:
        feedback.size.moving, feedback.size.paying = dot(gradient, gradient, n), 1
    elif rule.method <= HEDGE:
        feedback.size.moving = feedback.size.paying = largest_magnitude(gradient, n)
    else:
        feedback.size.moving = sum_of_magnitudes(gradient, n)
        feedback.size.paying = largest_magnitude(gradient, n)


cdef inline bint widen(Size* largest, const Size* size) noexcept nogil:
    if size.moving <= largest.moving and size.paying <= largest.paying:
        return False
    largest.moving = max(largest.moving, size.moving)
    largest.paying = max(largest.paying, size.paying)
    return True


cdef inline void retune(const Rule* rule, Seat* seat) noexcept nogil:
    # Until there is a gradient to give it a scale, the rate is 0: there is nothing to follow.
    cdef double squared = seat.largest.moving * seat.largest.paying
    if squared > 1e-200:
        seat.rate = rule.reach / sqrt(squared * seat.horizon)


cdef inline void receive(
    const Rule* rule, Seat* seat, const Feedback* feedback, Py_ssize_t n
) noexcept nogil:
    cdef double* total = sum_of(seat, n)
    cdef const double* gradient = feedback.gradient
    cdef Py_ssize_t i
    seat.waiting -= 1
    seat.arrivals += 1
    if rule.doubling and widen(&seat.largest, &feedback.size):
        retune(rule, seat)
    for i in range(n):
        total[i] += gradient[i]
    if rule.method == LEADER or rule.method == REGULARIZED:
        # g·x + μ‖x - played‖²/2 is (g - μ played)·x + μ‖x‖²/2, plus a constant.
        seat.curvature += feedback.curvature
        for i in range(n):
            total[i] -= feedback.curvature * feedback.point[i]


cdef inline int play(const Rule* rule, Seat* seat, Py_ssize_t n) except -1 nogil:
    """Begin a round, and leave its point in the seat."""
    cdef double previous_rate = seat.rate
    if seat.rounds < 1:
        memcpy(point_of(seat), rule.start, n * sizeof(double))
    seat.rounds += 1
    seat.waiting += 1
    seat.total_delay += seat.waiting
    if rule.doubling:
        # The paper tunes gradient steps to T + D, and noise to D.
        while seat.horizon < seat.total_delay + (seat.rounds if rule.method < PERTURBED else 0):
            seat.horizon = max(2 * seat.horizon, 1.0)
            retune(rule, seat)
    else:
        seat.rate = rate_at(&rule.schedule, seat.rounds)

    if rule.method == GREEDY:
        step_greedily(rule, seat, previous_rate, n)
    elif rule.method == LAZY or rule.method == REGULARIZED:
        average_duals(rule, seat, n)
    elif rule.method == LEADER:
        follow_leader(rule, seat, n)
    elif rule.method == EXPONENTIATED:
        step_multiplicatively(seat, previous_rate, n)
    elif rule.method == HEDGE:
        hedge(rule, seat, n)
    elif rule.method == PERTURBED:
        follow_perturbed_leader(rule, seat, n)
    else:
        follow_lazy_leader(rule, seat, n)
    seat.arrivals = 0
    return 0


cdef inline void spend(double* x, double* arrived, double rate, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        x[i] -= rate * arrived[i]
        arrived[i] = 0


cdef inline void step_greedily(
    const Rule* rule, Seat* seat, double rate, Py_ssize_t n
) noexcept nogil:
    """x ← Π(x - η Σ g), over the round's arrivals."""
    if seat.arrivals > 0:
        spend(point_of(seat), sum_of(seat, n), rate, n)
        project(&rule.region, point_of(seat), n)


cdef inline void average_duals(const Rule* rule, Seat* seat, Py_ssize_t n) noexcept nogil:
    """x = argmin of the feedback so far, plus ‖x - start‖² / 2η."""
    cdef double* x = point_of(seat)
    cdef double* total = sum_of(seat, n)
    cdef double rate = seat.rate, shrink = 1 / (1 + rate * seat.curvature)
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = (rule.start[i] - rate * total[i]) * shrink
    project(&rule.region, x, n)


cdef inline int follow_leader(const Rule* rule, Seat* seat, Py_ssize_t n) except -1 nogil:
    """x = argmin of the feedback so far."""
    cdef double* x = point_of(seat)
    cdef double* total = sum_of(seat, n)
    cdef Py_ssize_t i
    if seat.arrivals == 0 and seat.rounds > 1:
        return 0
    if seat.curvature == 0:
        seat.oracle_calls += 1
        return minimize(&rule.region, total, x, n)
    for i in range(n):
        x[i] = -total[i] / seat.curvature
    project(&rule.region, x, n)
    return 0


cdef inline void softmax(double* logits, double* out, Py_ssize_t n) noexcept nogil:
    """Also shifts `logits` so that the largest is 0."""
    cdef double total = 0, top = largest_of(logits, n)
    cdef Py_ssize_t i
    for i in range(n):
        logits[i] -= top
        out[i] = exp(logits[i])
        total += out[i]
    for i in range(n):
        out[i] /= total


cdef inline void step_multiplicatively(Seat* seat, double rate, Py_ssize_t n) noexcept nogil:
    """x ∝ x · exp(-η Σ g). Kept as logarithms, so that a weight that underflows can recover."""
    spend(memo_of(seat, n), sum_of(seat, n), rate, n)
    softmax(memo_of(seat, n), point_of(seat), n)


cdef inline void hedge(const Rule* rule, Seat* seat, Py_ssize_t n) noexcept nogil:
    """x ∝ exp(-η Σ g), over all the feedback so far."""
    cdef Py_ssize_t i
    for i in range(n):
        rule.scratch[i] = -seat.rate * sum_of(seat, n)[i]
    softmax(rule.scratch, point_of(seat), n)


cdef inline uint64_t noise_stream(const Rule* rule, Seat* seat, double draw) noexcept nogil:
    """Noise is a function of the seed, the seat and the round, so it needs no saved state."""
    return scramble(scramble(scramble(rule.seed + 1) + <uint64_t> seat.number) + <uint64_t> draw)


cdef inline double noise_range(Seat* seat) noexcept nogil:
    return 1 / seat.rate if seat.rate > 0 else 1


cdef inline int follow_perturbed_leader(const Rule* rule, Seat* seat, Py_ssize_t n) except -1 nogil:
    """x = argmin (Σ c + noise) · x, with fresh noise uniform on [0, 1/ε]ⁿ."""
    cdef double side = noise_range(seat)
    cdef uint64_t stream = noise_stream(rule, seat, seat.rounds)
    cdef Py_ssize_t i
    for i in range(n):
        rule.scratch[i] = sum_of(seat, n)[i] + side * random_uniform(&stream)
    seat.oracle_calls += 1
    return minimize(&rule.region, rule.scratch, point_of(seat), n)


cdef inline int follow_lazy_leader(const Rule* rule, Seat* seat, Py_ssize_t n) except -1 nogil:
    """Rounds Σ c up to a randomly shifted grid of side 1/ε: the same noise, but it seldom moves."""
    cdef double* corner = rule.scratch
    cdef double* last_corner = memo_of(seat, n)
    cdef double shift, side = noise_range(seat)
    cdef uint64_t stream = noise_stream(rule, seat, 0)
    cdef Py_ssize_t i
    for i in range(n):
        shift = random_uniform(&stream)
        corner[i] = (ceil(sum_of(seat, n)[i] / side - shift) + shift) * side
    if seat.rounds > 1 and memcmp(corner, last_corner, n * sizeof(double)) == 0:
        return 0
    seat.oracle_calls += 1
    minimize(&rule.region, corner, point_of(seat), n)
    memcpy(last_corner, corner, n * sizeof(double))
    return 0
