# SplitMix64 (Steele, Lea and Flood 2014). Its whole state is one word, so a kernel keeps it in
# a state array and it is saved with the rest.

from libc.stdint cimport uint64_t


cdef inline uint64_t scramble(uint64_t z) noexcept nogil:
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline uint64_t random_word(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    return scramble(state[0])


cdef inline double random_uniform(uint64_t* state) noexcept nogil:
    """Uniform on [0, 1)."""
    return (random_word(state) >> 11) * (1.0 / 9007199254740992.0)
