"""Numbers as people and programs write them."""

from libc.math cimport INFINITY, NAN
from libc.stdlib cimport strtod
from libc.string cimport memcpy, strstr

cdef enum:
    KEPT_DIGITS = 800  # more than can decide how a double rounds

cdef double POWERS_OF_TEN[23]
POWERS_OF_TEN[:] = [float(10**exponent) for exponent in range(<object> 23)]


cdef inline bint is_digit(char c) noexcept nogil:
    return b"0" <= c <= b"9"


cdef inline const char* take_digits(const char* p, const char* end,
                                    uint64_t* mantissa) noexcept nogil:
    """Append the digits at p to the mantissa, and return where they stop."""
    while end - p >= 8 and not non_digits(digit_values(p, 8)):
        mantissa[0] = mantissa[0] * 100000000ULL + join_digits(digit_values(p, 8))
        p += 8
    while p < end and is_digit(p[0]):
        mantissa[0] = 10 * mantissa[0] + (p[0] - 48)
        p += 1
    return p


cdef inline bint parse_decimal(const char* text, const char* end, char point,
                               double* out) noexcept nogil:
    """A sign, digits and a point: most of what programs write, at up to their full precision."""
    cdef const char* first = text + (text[0] == b"-")
    cdef uint64_t mantissa = 0
    cdef const char* p = take_digits(first, end, &mantissa)
    cdef Py_ssize_t whole = p - first, decimals = 0, zeros = 0
    if whole and p < end and p[0] == point:
        while whole < 19 and mantissa == 0 and p + zeros + 1 < end and p[zeros + 1] == b"0":
            zeros += 1
        zeros += whole * (mantissa == 0)
        decimals = end - p - 1
        p = take_digits(p + 1, end, &mantissa)
    if p < end or not 0 < whole <= 18 or decimals > 22 or whole + decimals - zeros > 18:
        return False
    if not divide_exactly(mantissa, POWERS_OF_TEN[decimals], out):
        return False
    out[0] *= 1 - 2 * (first - text)
    return True


cdef inline double upper_half(double x) noexcept nogil:
    cdef double spread = 134217729 * x
    return spread - (spread - x)


cdef inline bint divide_exactly(int64_t mantissa, double power, double* out) noexcept nogil:
    """The correctly rounded quotient, or False if it is too near a tie to tell.

    A first quotient is corrected by its remainder, which is exact by Dekker's product (1971).
    """
    cdef double high = mantissa, low = mantissa - <int64_t> high, quotient = high / power
    cdef double a = upper_half(quotient), b = upper_half(power), product = quotient * power
    cdef double error = ((a * b - product) + a * (power - b) + (quotient - a) * b)
    error += (quotient - a) * (power - b)
    cdef double correction = (((high - product) - error) + low) / power
    out[0] = quotient + correction * (1 + 1e-9)
    return out[0] == quotient + correction * (1 - 1e-9)


cdef Parsed parse_number(const char* text, Py_ssize_t size, char point, double* out) noexcept nogil:
    cdef const char* end = text + size
    if size and parse_decimal(text, end, point, out):
        return A_NUMBER
    while text < end and <unsigned char> text[0] <= b" ":
        text += 1
    while text < end and <unsigned char> (end - 1)[0] <= b" ":
        end -= 1
    if text == end:
        return NO_VALUE
    cdef const char* p = text + (text[0] == b"-" or text[0] == b"+")
    cdef char digits[KEPT_DIGITS + 24]
    cdef Py_ssize_t count = 0, seen = 0, exponent = 0, gap
    cdef uint64_t mantissa = 0
    cdef bint in_fraction = False, grouped = False
    while p < end:
        if is_digit(p[0]):
            seen += 1
            if count < KEPT_DIGITS:
                digits[count] = p[0]
                count += count > 0 or p[0] != b"0"
                mantissa = 10 * mantissa + (p[0] - 48)
                exponent -= in_fraction
            else:
                exponent += not in_fraction
                digits[count - 1] |= p[0] != b"0"  # So that what is above a tie stays above.
            p += 1
        elif p[0] == point and not in_fraction:
            in_fraction = True
            p += 1
        else:
            gap = 0 if in_fraction or not count else thousands_gap(p, end, point)
            if not gap or (seen > 3 and not grouped):
                break
            grouped = True
            p += gap
    if not seen:
        return parse_word(text, end - text, out)
    if p < end and not add_exponent(p, end, &exponent):
        return NOT_A_NUMBER

    cdef char buffer[24]
    cdef char* written
    if count <= 15 and -22 <= exponent <= 22:
        # Both operands are exact, so one operation rounds correctly (Clinger 1990).
        if exponent < 0:
            out[0] = mantissa / POWERS_OF_TEN[-exponent]
        else:
            out[0] = mantissa * POWERS_OF_TEN[exponent]
    else:
        # Without a point, the text means the same to strtod in every locale.
        buffer[23] = 0
        written = format_integer(exponent, buffer + 23) - 1
        written[0] = b"e"
        memcpy(digits + count, written, buffer + 24 - written)
        out[0] = strtod(digits, NULL)
    if text[0] == b"-":
        out[0] = -out[0]
    return A_NUMBER


cdef Py_ssize_t thousands_gap(const char* p, const char* end, char point) noexcept nogil:
    """The length of the separator at p, if exactly three digits follow it."""
    cdef Py_ssize_t gap = 0
    if p[0] != point and p[0] in b",.'":
        gap = 1
    elif end - p > 2 and p[0] == b"\xc2" and p[1] == b"\xa0":  # a no-break space
        gap = 2
    elif end - p > 3 and p[0] == b"\xe2" and p[1] == b"\x80" and p[2] == b"\xaf":  # a narrow one
        gap = 3
    p += gap
    if end - p < 3 or not (is_digit(p[0]) and is_digit(p[1]) and is_digit(p[2])):
        return 0
    return gap if p + 3 == end or not is_digit(p[3]) else 0


cdef bint add_exponent(const char* p, const char* end, Py_ssize_t* exponent) noexcept nogil:
    if p[0] | 0x20 != b"e" or end - p < 2:
        return False
    cdef Py_ssize_t value = 0, sign = -1 if p[1] == b"-" else 1
    p += 1 + (p[1] == b"-" or p[1] == b"+")
    if p == end:
        return False
    while p < end and is_digit(p[0]):
        value = min(10 * value + (p[0] - 48), 100000000)
        p += 1
    exponent[0] += sign * value
    return p == end


cdef Parsed parse_word(const char* text, Py_ssize_t size, double* out) noexcept nogil:
    cdef char word[13]
    cdef Py_ssize_t i
    if size > 10:
        return NOT_A_NUMBER
    for i in range(size):
        if <unsigned char> text[i] <= b" ":
            return NOT_A_NUMBER
        word[i + 1] = text[i] | 0x20 if b"A" <= text[i] <= b"Z" else text[i]
    word[0], word[size + 1], word[size + 2] = b" ", b" ", 0
    if strstr(b" na n/a #n/a nan -nan null none nil <na> \\n ? - ", word):
        return NO_VALUE
    if strstr(b" inf +inf -inf infinity +infinity -infinity ", word):
        out[0] = -INFINITY if text[0] == b"-" else INFINITY
        return A_NUMBER
    return NOT_A_NUMBER


cdef char* format_integer(int64_t value, char* end) noexcept nogil:
    cdef uint64_t rest = -<uint64_t> value if value < 0 else <uint64_t> value
    while True:
        end -= 1
        end[0] = 48 + rest % 10
        rest //= 10
        if not rest:
            break
    if value < 0:
        end -= 1
        end[0] = b"-"
    return end


def read_numbers(texts, str point="."):
    """What each text means in a column of numbers: a float, NaN if missing, None if no number."""
    cdef double value
    cdef bytes raw
    cdef char mark = ord(point)
    numbers = []
    for text in texts:
        raw = text.encode(errors="replace")
        parsed = read_number(raw, len(raw), mark, &value)
        numbers.append(value if parsed == A_NUMBER else NAN if parsed == NO_VALUE else None)
    return numbers
