from libc.stdint cimport int64_t, uint64_t

from _streamcore.core.state cimport Stateful

cdef enum KeyState:
    VACANT
    AWAITED   # a row was shown under this key
    ANSWERED  # and its label has come
    EARLY     # a label has come, but no row


cdef struct KeyEntry:
    uint64_t key
    int64_t stamp     # 4 × the number of rows shown before, plus the KeyState
    int64_t position  # of the pending row; for EARLY, the label's time
    double label      # for EARLY


cdef class KeyTable(Stateful):
    cdef KeyEntry* entries
    cdef uint64_t mask
    cdef int64_t* used

    # The key's entry, which is VACANT if it is new or its stamp is before `oldest`. The caller may
    # fill it in. Moves the other entries.
    cdef KeyEntry* find(self, uint64_t key, int64_t oldest) except NULL nogil
    cdef int rebuild(self, int64_t oldest) except -1 with gil


cdef inline KeyState state_of(const KeyEntry* entry) noexcept nogil:
    return <KeyState> (entry.stamp & 3)
