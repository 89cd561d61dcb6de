from _streamcore.convex.domains cimport DomainKernel
from _streamcore.convex.rules cimport Rule


cdef class Strategy:
    cdef Rule rule
    cdef readonly Py_ssize_t width  # doubles in a seat
    cdef Py_ssize_t n
    cdef DomainKernel domain
    cdef double[::1] start, scratch
