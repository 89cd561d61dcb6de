# fasthash64 (Zilong Tan, 2012) and its 32-bit fold. Model files depend on it: never change it.
#
# Text is read in words that end at its last byte, so the 8 bytes before that end must be readable
# even when the text is shorter. Read buffers are padded, and Python objects have their header.

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy


cdef inline uint64_t load_word(const char* text) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, text, 8)
    return word


cdef inline uint64_t bits_of(double number) noexcept nogil:
    return load_word(<const char*> &number)


cdef inline uint64_t drop_low_bytes(uint64_t word, Py_ssize_t count) noexcept nogil:
    # Two shifts, because one of 64 bits is undefined.
    return word >> (4 * count) >> (4 * count)


cdef inline uint64_t short_word(const char* text, Py_ssize_t size) noexcept nogil:
    """Up to 8 bytes of text, padded with zeros."""
    return drop_low_bytes(load_word(text + size - 8), 8 - size)


cdef inline uint64_t mix(uint64_t h) noexcept nogil:
    h = (h ^ (h >> 23)) * 0x2127599BF4325C37ULL
    return h ^ (h >> 47)


cdef inline uint64_t hash64(const char* text, Py_ssize_t size, uint64_t seed) noexcept nogil:
    cdef uint64_t m = 0x880355F21E6D1965ULL
    cdef uint64_t h = seed ^ (<uint64_t> size * m)
    while size > 8:
        h = (h ^ mix(load_word(text))) * m
        text += 8
        size -= 8
    # Empty text skips the last round: a multiplier of 1 does that without a branch.
    m = 1 + ((m - 1) & -<uint64_t> (size != 0))
    return mix((h ^ mix(short_word(text, size))) * m)


cdef inline uint32_t key_of(const char* text, Py_ssize_t size, uint32_t seed) noexcept nogil:
    cdef uint64_t h = hash64(text, size, seed)
    return <uint32_t> (h - (h >> 32))
