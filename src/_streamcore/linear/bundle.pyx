"""Four linear models that differ only in their optimizer's numbers, one in each vector lane.

A slot's four cells share a cache line, so a row is hashed and fetched once for all. Each lane does
the arithmetic of stepping.pxd in the same order, and so gets the bits that its model would alone.
"""

from libc.math cimport isfinite

from _streamcore.core.batch cimport Batch, Row
from _streamcore.core.intrinsics cimport avx2_void, baseline_void, likely, unlikely, use_avx2
from _streamcore.core.learner cimport Learner, Targets
from _streamcore.core.loss cimport Loss, check_label
from _streamcore.core.rate cimport Rate, rate_at
from _streamcore.core.state cimport data_of
from _streamcore.linear cimport cells
from _streamcore.linear.cells cimport AdaGradCell, FTRLCell, Memory, Step
from _streamcore.linear.descent cimport LinearLearner
from _streamcore.linear.features cimport LANES, Features, warm
from _streamcore.linear.hashed cimport HashedLearner, refuse_overflow
from _streamcore.linear.stepping cimport Entries, entries_of, overflows
from _streamcore.linear.weights cimport ADAGRAD, FTRL
from _streamcore.model cimport undo_sampling

from _streamcore.core.state import aligned_zeros

cdef enum:
    WIDTH = 4

BUNDLE_WIDTH = WIDTH
cdef bint AVX2 = use_avx2()

ctypedef fused Pair:
    AdaGradCell
    FTRLCell


# The two numbers of a `Pair`, for each lane.
cdef struct Slot:
    double first[WIDTH]
    double second[WIDTH]


cdef struct Steps:
    double rate[WIDTH]
    double beta[WIDTH]
    double l1[WIDTH]
    double l2[WIDTH]


cdef struct Job:
    bint descends
    Features* features
    Steps steps
    double intercepts[WIDTH]
    double margins[WIDTH]
    double slopes[WIDTH]


def bundle_kind(learner):
    """Learners that hash alike may share a bundle if this is equal for them, and not None."""
    if type(learner) is not LinearLearner:
        return None
    cdef LinearLearner linear = learner
    if linear.weights.averaged or linear.weights.rule not in (ADAGRAD, FTRL):
        return None
    return linear.weights.rule, linear.weights.has_intercept, linear.weights.slots, linear.outputs


cdef class BundleLearner(HashedLearner):
    """Stands in for up to four untrained learners with one loss, and predicts for each in turn.

    A row that any of them would refuse is refused for all.
    """

    cdef list members
    cdef Loss loss
    cdef object memory
    cdef Slot* table  # the intercept's comes last
    cdef Steps steps
    cdef Rate rates[WIDTH]
    cdef Py_ssize_t slots, rows
    cdef bint is_ftrl, has_intercept
    cdef double negatives_kept

    def __init__(self, list members, double negatives_kept):
        kinds = {bundle_kind(member) for member in members}
        if len(members) > WIDTH or len(kinds) != 1 or None in kinds:
            raise ValueError("these learners cannot share a bundle")
        cdef LinearLearner each = members[0]
        cdef Step step
        super().__init__(each.hasher)
        self.members, self.loss, self.negatives_kept = members, each.loss, negatives_kept
        self.slots, self.outputs = each.weights.slots, WIDTH * each.outputs
        self.is_ftrl, self.has_intercept = each.weights.rule == FTRL, each.weights.has_intercept
        self.memory = aligned_zeros((self.slots + 1, 2, WIDTH))
        self.table = <Slot*> data_of(self.memory)
        for lane in range(WIDTH):
            each = members[lane % len(members)]
            self.rates[lane] = each.weights.rate
            step = each.weights.step
            self.steps.rate[lane], self.steps.beta[lane] = step.rate, step.beta
            self.steps.l1[lane], self.steps.l2[lane] = step.l1, step.l2

    def hand_back(self, Py_ssize_t lane):
        """Give a member what its lane has learned."""
        cdef LinearLearner member = self.members[lane]
        member.weights.arrays["cells"][:] = self.memory[:, :, lane]
        member.weights.steps[0] = self.rows

    cdef int run(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                 double* out, Py_ssize_t stride, Py_ssize_t* done) except -1 nogil:
        # The hasher is borrowed from a member, and prefetches from its owner's table.
        cdef const char* owners = self.hasher.table
        cdef Py_ssize_t bytes_per_slot = self.hasher.bytes_per_slot
        self.hasher.table, self.hasher.bytes_per_slot = <const char*> self.table, sizeof(Slot)
        try:
            return Learner.run(self, batch, start, stop, targets, out, stride, done)
        finally:
            self.hasher.table, self.hasher.bytes_per_slot = owners, bytes_per_slot

    cdef int predict_features(self, Features* features, double offset, double* out) except -1 nogil:
        cdef Job job
        forward(self, features, offset, &job, out)
        allow_for_sampling(self, out)
        return 0

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef Job job
        cdef Py_ssize_t lane
        check_label(self.loss, y)
        self.hasher.expand(row, &self.features)
        forward(self, &self.features, row.offset, &job, out)
        warm(self.hasher, row.upcoming, row.size)
        cdef Entries x = entries_of(&self.features)
        for lane in range(WIDTH):
            job.slopes[lane] = weight * self.loss.slope(
                job.margins[lane], y, out + lane * self.loss.outputs
            )
            if job.slopes[lane] != 0 and unlikely(overflows(&x, job.slopes[lane], 1)):
                refuse_overflow()
            job.steps.rate[lane] = rate_at(&self.rates[lane], self.rows + 1)
        job.descends = True
        perform(self, &job)
        self.rows += 1
        allow_for_sampling(self, out)
        return 0


cdef inline int forward(BundleLearner self, Features* features, double offset, Job* job,
                        double* out) except -1 nogil:
    cdef Py_ssize_t lane
    job.descends, job.features, job.steps = False, features, self.steps
    perform(self, job)
    for lane in range(WIDTH):
        job.margins[lane] += offset
        if unlikely(not isfinite(job.margins[lane])):
            refuse_overflow()
        self.loss.link(job.margins[lane], out + lane * self.loss.outputs)
    return 0


cdef inline void allow_for_sampling(BundleLearner self, double* out) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(WIDTH if self.loss.outputs == 2 else 0):
        undo_sampling(out + 2 * lane, self.negatives_kept)


cdef inline Step step_of(const Steps* steps, Py_ssize_t lane, bint penalised) noexcept nogil:
    if not penalised:
        return Step(steps.rate[lane], steps.beta[lane], 0, 0, 1, 0)
    return Step(steps.rate[lane], steps.beta[lane], steps.l1[lane], steps.l2[lane], 1, 0)


cdef inline double lane_weight(Pair* cell, const Slot* slot, Py_ssize_t lane,
                               Step step) noexcept nogil:
    (<double*> cell)[0], (<double*> cell)[1] = slot.first[lane], slot.second[lane]
    return cells.weight_of(cell, &step)


cdef inline void move_lane(Pair* cell, Slot* slot, Py_ssize_t lane, double w, double g,
                           Step step) noexcept nogil:
    (<double*> cell)[0], (<double*> cell)[1] = slot.first[lane], slot.second[lane]
    cells.descend(cell, w, g, &step, Memory(0, 0))
    slot.first[lane], slot.second[lane] = (<double*> cell)[0], (<double*> cell)[1]


cdef inline void read_margins(BundleLearner self, Pair* cell, Job* job) noexcept nogil:
    """Leaves the weights in the features' `work`."""
    cdef Entries x = entries_of(job.features)
    cdef Steps steps = job.steps  # A copy, which writes to memory cannot alias.
    cdef const Slot* table = self.table
    cdef Slot slot
    cdef double sums[LANES][WIDTH]
    cdef Py_ssize_t i, part, lane
    for i in range(x.size):
        slot = table[x.slots[i]]
        for lane in range(WIDTH):
            x.work[WIDTH * i + lane] = lane_weight(cell, &slot, lane, step_of(&steps, lane, True))
    for i in range(WIDTH * x.size, WIDTH * (x.size + LANES - 1)):
        x.work[i] = 0
    for part in range(LANES):
        for lane in range(WIDTH):
            sums[part][lane] = 0
    for i in range((x.size + LANES - 1) // LANES):
        for part in range(LANES):
            for lane in range(WIDTH):
                sums[part][lane] += (
                    x.work[WIDTH * (LANES * i + part) + lane] * x.values[LANES * i + part]
                )
    for lane in range(WIDTH):
        job.intercepts[lane] = 0 if not self.has_intercept else lane_weight(
            cell, &table[self.slots], lane, step_of(&steps, lane, False)
        )
        job.margins[lane] = (sums[0][lane] + sums[2][lane]) + (sums[1][lane] + sums[3][lane])
        job.margins[lane] += job.intercepts[lane]


cdef inline void move(BundleLearner self, Pair* cell, const Job* given,
                      bint all_move) noexcept nogil:
    cdef Job job = given[0]
    cdef Entries x = entries_of(job.features)
    cdef Slot* table = self.table
    cdef Slot* slot
    cdef double weights[WIDTH]
    cdef double value
    cdef Py_ssize_t i, lane
    for i in range(x.size):
        slot, value = &table[x.slots[i]], x.values[i]
        for lane in range(WIDTH):
            weights[lane] = x.work[WIDTH * i + lane]
        for lane in range(WIDTH):
            if all_move or job.slopes[lane] != 0:
                move_lane(cell, slot, lane, weights[lane], job.slopes[lane] * value,
                          step_of(&job.steps, lane, True))
    for lane in range(WIDTH if self.has_intercept else 0):
        if all_move or job.slopes[lane] != 0:
            move_lane(cell, &table[self.slots], lane, job.intercepts[lane], job.slopes[lane],
                      step_of(&job.steps, lane, False))


cdef inline void work_on(BundleLearner self, Pair* cell, Job* job) noexcept nogil:
    if not job.descends:
        read_margins(self, cell, job)
    elif likely(job.slopes[0] and job.slopes[1] and job.slopes[2] and job.slopes[3]):
        move(self, cell, job, True)
    else:
        move(self, cell, job, False)


cdef inline void work(BundleLearner self, Job* job) noexcept nogil:
    cdef AdaGradCell adagrad
    cdef FTRLCell ftrl
    if self.is_ftrl:
        work_on(self, &ftrl, job)
    else:
        work_on(self, &adagrad, job)


cdef avx2_void work_with_avx2(BundleLearner self, Job* job) noexcept nogil:
    work(self, job)


cdef baseline_void work_without_avx2(BundleLearner self, Job* job) noexcept nogil:
    work(self, job)


cdef inline void perform(BundleLearner self, Job* job) noexcept nogil:
    if AVX2:
        work_with_avx2(self, job)
    else:
        work_without_avx2(self, job)
