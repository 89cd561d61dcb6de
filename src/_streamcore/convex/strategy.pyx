"""The object that owns a `Rule`. It has scratch space, so each player needs its own."""

from libc.stdint cimport uint64_t

from _streamcore.convex cimport rules
from _streamcore.convex.domains cimport DomainKernel
from _streamcore.convex.geometry cimport project

import numpy as np

METHODS = {
    "greedy": rules.GREEDY,
    "lazy": rules.LAZY,
    "regularized": rules.REGULARIZED,
    "leader": rules.LEADER,
    "exponentiated": rules.EXPONENTIATED,
    "hedge": rules.HEDGE,
    "perturbed": rules.PERTURBED,
    "grid": rules.GRID,
}


cdef class Strategy:
    def __cinit__(
        self, method, DomainKernel domain not None, schedule=None, double reach=1, uint64_t seed=0
    ):
        self.domain, self.n = domain, domain.dimension
        self.width = sizeof(rules.Seat) // sizeof(double) + 3 * self.n
        self.start, self.scratch = np.zeros(self.n), np.zeros(self.n)
        project(&domain.region, &self.start[0], self.n)
        self.rule.method, self.rule.region = METHODS[method], domain.region
        self.rule.reach, self.rule.seed = reach, seed
        self.rule.start, self.rule.scratch = &self.start[0], &self.scratch[0]
        self.rule.doubling = schedule is None
        if schedule is not None:
            self.rule.schedule = schedule
