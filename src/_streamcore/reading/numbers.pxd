from libc.stdint cimport int64_t, uint64_t

from _streamcore.core.hashing cimport load_word
from _streamcore.core.intrinsics cimport LAST_BYTES

cdef enum Parsed:
    NOT_A_NUMBER
    A_NUMBER  # possibly infinite
    NO_VALUE  # blank, or a word such as NA


# Any spelling of a number, between spaces. `point` is '.' or ','; the other may group thousands.
cdef Parsed parse_number(const char* text, Py_ssize_t size, char point, double* out) noexcept nogil

# Write the digits so that they end at `end`, and return where they start. Needs 20 bytes.
cdef char* format_integer(int64_t value, char* end) noexcept nogil


cdef inline uint64_t every_byte(unsigned char byte) noexcept nogil:
    return 0x0101010101010101ULL * byte


cdef inline uint64_t digit_values(const char* text, Py_ssize_t size) noexcept nogil:
    """Up to 8 bytes, less '0' each, with the last one highest and zeros below the first."""
    return (load_word(text + size - 8) ^ every_byte(b"0")) & LAST_BYTES[size]


cdef inline uint64_t non_digits(uint64_t digits) noexcept nogil:
    return ((digits + every_byte(0x76)) | digits) & every_byte(0x80)


cdef inline int64_t join_digits(uint64_t digits) noexcept nogil:
    """Eight digit values to their number, by joining neighbours three times over."""
    digits = (digits * (10 * 256 + 1) >> 8) & 0x00FF00FF00FF00FFULL
    digits = (digits * (100 * 65536 + 1) >> 16) & 0x0000FFFF0000FFFFULL
    return digits * (10000 * 4294967296ULL + 1) >> 32


cdef inline bint parse_short(const char* text, Py_ssize_t size, char point,
                             double* out) noexcept nogil:
    """The common case without a branch on its shape: a sign, up to 8 digits and a point."""
    cdef bint negative = text[0] == b"-"
    size -= negative
    if <size_t> (size - 1) >= 8:
        return False
    cdef uint64_t digits = digit_values(text + negative, size)
    cdef uint64_t odd = non_digits(digits) >> 7  # 1 in the byte of the point, if there is one
    if odd & (odd - 1) or digits & odd * 0xFF != odd * (point ^ 0x30) or size == (odd != 0):
        return False
    cdef uint64_t whole = odd - (odd != 0)  # the bytes before the point
    digits = (digits & whole) << 8 | digits & ~(whole | odd * 0xFF)
    # The same joining turns the point's place into a power of ten.
    out[0] = <double> join_digits(digits) / <double> (join_digits(odd) + (odd == 0))
    out[0] *= 1 - 2 * negative
    return True


cdef inline Parsed read_number(const char* text, Py_ssize_t size, char point,
                               double* out) noexcept nogil:
    if size and parse_short(text, size, point, out):
        return A_NUMBER
    return parse_number(text, size, point, out)
