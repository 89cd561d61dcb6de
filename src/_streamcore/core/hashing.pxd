# One folded multiplication per word, as in the MUM family of hashes. docs/model-file.md defines
# it, and model files depend on it: never change it.
#
# Text is read in words that end at its last byte, so the 8 bytes before that end must be readable
# even when the text is shorter. Read buffers are padded, and Python objects have their header.

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from _streamcore.core.intrinsics cimport LAST_BYTES, folded_product


cdef inline uint64_t load_word(const char* text) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, text, 8)
    return word


cdef inline uint64_t bits_of(double number) noexcept nogil:
    return load_word(<const char*> &number)


cdef inline uint64_t short_word(const char* text, Py_ssize_t size) noexcept nogil:
    """Up to 8 bytes of text, padded with zeros."""
    return (load_word(text + size - 8) & LAST_BYTES[size]) >> (-8 * size & 63)


cdef inline uint64_t absorb(uint64_t h, uint64_t word) noexcept nogil:
    return folded_product(h ^ word, 0xBF58476D1CE4E5B9ULL)


cdef inline uint64_t hash_start(uint64_t seed) noexcept nogil:
    return seed * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t hash64(const char* text, Py_ssize_t size, uint64_t seed) noexcept nogil:
    cdef uint64_t h = hash_start(seed)
    while size > 8:
        h = absorb(h, load_word(text))
        text += 8
        size -= 8
    return absorb(h, load_word(text + size - 8) & LAST_BYTES[size])


cdef inline uint32_t key_from(uint64_t h) noexcept nogil:
    """The low bits of one folded product still show the pattern of ids that count up."""
    return h * 0x9E3779B97F4A7C15ULL >> 32


cdef inline uint32_t key_of(const char* text, Py_ssize_t size, uint32_t seed) noexcept nogil:
    return key_from(hash64(text, size, seed))
