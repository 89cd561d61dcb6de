"""Learners that replace the learners they hold, and the ensembles built from those."""

cimport cython
from libc.float cimport DBL_MAX
from libc.stdint cimport int64_t, uint32_t, uint64_t

from _streamcore.core.batch cimport Row
from _streamcore.core.learner cimport MAX_OUTPUTS, Learner
from _streamcore.drift.detector cimport Detector
from _streamcore.drift.mistakes cimport Spread, mistake
from _streamcore.drift.signal cimport DRIFT, STABLE, Signal
from _streamcore.ensemble.members cimport (
    Members, Poisson, member_at, poisson_of, random_poisson, refusal
)

import numpy as np

from _streamcore.core.state import aligned_zeros

cdef enum:
    PATIENCE = 200    # Rows without a warning after which its replacement is dropped.
    PRIOR_ROWS = 10   # A newcomer to the pool starts with this many rows of its forerunner's error.

ctypedef int (*Attempt)(Learner, const Row*, double, double) noexcept nogil


cdef struct Tenure:
    double outputs
    double replacements
    double rows      # learned
    double patience  # Above 0 while a replacement is warming up.
    Spread labels


def nameless(Learner learner not None):
    """The learner, no longer asking for the names of fields."""
    learner.reads_names = False
    return learner


cdef class Succession(Learner):
    """A line of learners, of which the first serves. `build()` makes an untrained one."""

    cdef object build
    cdef tuple line
    cdef Learner first
    cdef dict fields
    cdef bint classifies
    cdef Tenure* tenure

    def __init__(self, build, bint classifies, Py_ssize_t length=1):
        self.build, self.classifies, self.fields = build, classifies, {}
        self.line_up(tuple([build() for _ in range(length)]))
        self.reads_fields, self.reads_names = self.first.reads_fields, self.first.reads_names
        self.arrays["tenure"] = aligned_zeros(sizeof(Tenure) // 8)
        self.arrays["tenure"][0] = self.first.outputs
        self.bind()

    cpdef bind(self):
        self.tenure = <Tenure*> self.view("tenure", np.float64, (sizeof(Tenure) // 8,))
        widest = max([learner.outputs for learner in self.line])
        if not (
            np.isfinite(self.arrays["tenure"]).all()
            and widest <= self.tenure.outputs <= (MAX_OUTPUTS if self.classifies else widest)
            and 0 <= self.tenure.rows < 2**62
        ):
            raise ValueError("the wrapper's counts are out of range")
        self.outputs = <Py_ssize_t> self.tenure.outputs

    @property
    def replacements(self):
        return int(self.tenure.replacements)

    cpdef meet_field(self, str name, uint32_t field):
        self.fields[name] = field
        Learner.meet_field(self, name, field)

    cdef int line_up(self, tuple line) except -1:
        cdef Learner learner
        for place, learner in enumerate(line):
            self.children[str(place)] = learner
        self.line, self.first = line, line[0]
        return 0

    cdef int drop(self, Py_ssize_t place) except -1 with gil:
        """Those behind this place move up, and an untrained learner joins at the end."""
        cdef Learner newcomer = self.build()
        for name, field in self.fields.items():
            newcomer.meet_field(name, field)
        self.tenure.replacements += place == 0
        return self.line_up((*self.line[:place], *self.line[place + 1:], newcomer))

    cdef void prefetch(self, const Row* row) noexcept nogil:
        self.first.prefetch(row)

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        self.first.predict(row, out)
        pad(out, self.first.outputs, self.outputs)
        return 0

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef Py_ssize_t known = self.first.outputs, outputs = self.outputs
        self.first.learn(row, y, weight, out)
        pad(out, known, outputs)
        if self.classifies and y >= outputs:
            self.tenure.outputs = self.outputs = <Py_ssize_t> y + 1
        self.tenure.rows += 1
        return self.follow_up(row, y, weight, out, outputs)

    cdef int follow_up(self, const Row* row, double y, double weight, const double* out,
                       Py_ssize_t outputs) except -1 nogil:
        """What happens after the first learner has predicted `out` and learned the row."""
        return 0

    cdef int rehearse(self, Py_ssize_t place, const Row* row, double y,
                      double weight) except -1 nogil:
        """Teach a waiting learner. It is too late to refuse the row, so it may only skip it."""
        if (<Attempt> learn_unheard)(<Learner> member_at(self.line, place), row, y, weight) < 0:
            with gil:
                refusal()
        return 0


cdef int learn_unheard(Learner learner, const Row* row, double y, double weight) except -1 nogil:
    cdef double out[MAX_OUTPUTS]
    learner.learn(row, y, weight, out)
    return 0


cdef inline void pad(double* out, Py_ssize_t known, Py_ssize_t outputs) noexcept nogil:
    """A young learner has met fewer classes than its forerunners, or none."""
    cdef Py_ssize_t k
    for k in range(known, outputs):
        out[k] = 0 if known else 1.0 / outputs


@cython.final
cdef class Retrainer(Succession):
    cdef Detector detector
    cdef bint warms_up

    def __init__(self, build, bint classifies, Detector detector not None, bint warms_up):
        self.detector = self.children["detector"] = detector
        self.warms_up = warms_up
        super().__init__(build, classifies, 1 + warms_up)

    @property
    def is_warming_up(self):
        return self.tenure.patience > 0

    cdef int follow_up(self, const Row* row, double y, double weight, const double* out,
                       Py_ssize_t outputs) except -1 nogil:
        cdef Tenure* tenure = self.tenure
        cdef Signal signal = self.detector.observe(
            mistake(out, outputs, y, self.classifies, &tenure.labels)
        )
        if self.detector.status.direction < 0:  # The learner got better.
            signal = STABLE
        if self.warms_up and signal != STABLE:
            tenure.patience = PATIENCE
        if self.warms_up and tenure.patience > 0:
            self.rehearse(1, row, y, weight)
            tenure.patience -= 1
            if tenure.patience <= 0:
                self.drop(1)
        if signal == DRIFT:
            tenure.patience = 0
            self.detector.restart()
            self.drop(0)
        return 0


@cython.final
cdef class Staggered(Succession):
    """Each learner starts `step` rows after the one before, and leaves after `stages` steps."""

    cdef int64_t step, stages

    def __init__(self, build, bint classifies, int64_t step, int64_t stages):
        self.step, self.stages = max(step, 1), max(stages, 1)
        super().__init__(build, classifies, self.stages)

    cdef int follow_up(self, const Row* row, double y, double weight, const double* out,
                       Py_ssize_t outputs) except -1 nogil:
        cdef int64_t place, rows = <int64_t> self.tenure.rows
        for place in range(1, min((rows - 1) // self.step + 1, self.stages)):
            self.rehearse(place, row, y, weight)
        if rows % self.step == 0 and rows // self.step >= self.stages:
            self.drop(0)
        return 0


@cython.final
cdef class Bag(Members):
    cdef Poisson copies

    def __init__(self, members, bint classifies, uint64_t seed, double mean_copies):
        super().__init__(members, classifies, seed)
        self.copies = poisson_of(mean_copies)

    cdef int teach(self, Py_ssize_t i, const Row* row, double y, double weight,
                   double* out) except -1 nogil:
        cdef int copies = random_poisson(&self.seats[i].random, &self.copies)
        if copies == 0:
            return Members.ask(self, i, row, out)
        return Members.teach(self, i, row, y, min(weight * copies, DBL_MAX), out)


cdef struct Standing:
    double error  # The recent mean mistake.
    double rows
    Spread labels


@cython.final
cdef class Pool(Members):
    def __init__(self, members, bint classifies, Py_ssize_t period):
        if not all([isinstance(member, Succession) for member in members]):
            raise TypeError("a pool's members must be replaceable")
        super().__init__(members, classifies, 0)
        self.period = period

    cpdef bind(self):
        Members.bind(self)
        for i in range(self.size):
            if not (0 <= self.standing(i).error <= 1 and self.standing(i).rows >= 0):
                raise ValueError("a member's error is out of range")

    cdef inline Standing* standing(self, Py_ssize_t i) noexcept nogil:
        return <Standing*> self.seats[i].notes

    def votes(self):
        return [self.vote(i) for i in range(self.size)]

    cdef double vote(self, Py_ssize_t i) noexcept nogil:
        # The fourth power lets one member that fits a new concept outvote many stale ones.
        cdef double inverse = 1 / (self.standing(i).error + 1e-9)
        return (inverse * inverse) * (inverse * inverse)

    cdef int teach(self, Py_ssize_t i, const Row* row, double y, double weight,
                   double* out) except -1 nogil:
        cdef Standing* standing = self.standing(i)
        cdef Py_ssize_t outputs = (<Learner> member_at(self.members, i)).outputs
        Members.teach(self, i, row, y, weight, out)
        cdef double error = min(mistake(out, outputs, y, self.classifies, &standing.labels), 1)
        standing.rows = min(standing.rows + 1, max(self.period / 2.0, 1))
        standing.error += (error - standing.error) / standing.rows
        return 0

    cdef int review(self) except -1 nogil:
        cdef Py_ssize_t i, worst = self.progress.rows // self.period
        # All members start alike, so at first they leave in turn, which gives them different ages.
        if worst >= self.size:
            worst = 0
            for i in range(self.size):
                if self.standing(i).error > self.standing(worst).error:
                    worst = i
        self.standing(worst).rows = PRIOR_ROWS
        return (<Succession> member_at(self.members, worst)).drop(0)
