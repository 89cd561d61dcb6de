# fasthash64 (Zilong Tan, 2012) and its 32-bit fold. Model files depend on it: never change it.
#
# Text is read in words that end at its last byte, so the 8 bytes before that end must be readable
# even when the text is shorter. Read buffers are padded, and Python objects have their header.

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from _streamcore.core.intrinsics cimport LAST_BYTES


cdef inline uint64_t load_word(const char* text) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, text, 8)
    return word


cdef inline uint64_t bits_of(double number) noexcept nogil:
    return load_word(<const char*> &number)


cdef inline uint64_t short_word(const char* text, Py_ssize_t size) noexcept nogil:
    """Up to 8 bytes of text, padded with zeros."""
    return (load_word(text + size - 8) & LAST_BYTES[size]) >> (-8 * size & 63)


cdef inline uint64_t mix(uint64_t h) noexcept nogil:
    h = (h ^ (h >> 23)) * 0x2127599BF4325C37ULL
    return h ^ (h >> 47)


cdef inline uint64_t absorb(uint64_t h, uint64_t word) noexcept nogil:
    return (h ^ mix(word)) * 0x880355F21E6D1965ULL


cdef inline uint64_t hash_start(uint64_t seed, Py_ssize_t size) noexcept nogil:
    return seed ^ (<uint64_t> size * 0x880355F21E6D1965ULL)


cdef inline uint64_t hash64(const char* text, Py_ssize_t size, uint64_t seed) noexcept nogil:
    """Unlike the original, empty text also absorbs a word, so that blanks need no branch."""
    cdef uint64_t h = hash_start(seed, size)
    while size > 8:
        h = absorb(h, load_word(text))
        text += 8
        size -= 8
    return mix(absorb(h, short_word(text, size)))


cdef inline uint32_t fold(uint64_t h) noexcept nogil:
    return <uint32_t> (h - (h >> 32))


cdef inline uint32_t key_of(const char* text, Py_ssize_t size, uint32_t seed) noexcept nogil:
    return fold(hash64(text, size, seed))
