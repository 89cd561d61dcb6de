"""What a cell means under its column's kind. encoder.pxd describes the protocol."""

from libc.math cimport fabs, floor, isfinite, rint
from libc.string cimport memchr, memcpy

from _streamcore.core.hashing cimport hash64, key_of, short_word
from _streamcore.core.state cimport data_of
from _streamcore.reading.numbers cimport A_NUMBER, NO_VALUE, Parsed, format_integer, read_number

import pickle
from unicodedata import normalize

import numpy as np

from _streamcore.core.batch import BadRow

cdef double LARGEST_TIME = 9e15  # microseconds; doubles are whole up to here

cdef enum:
    NAMED_SEGMENTS = 1 << 14  # places; half of them are used


cdef class Encoder:
    """Turns cells into entries. Each reader thread has its own.

    `columns` have the attributes of `streamcore.schema.ColumnPlan`. `label_code` maps a label's
    text to its class number or NaN, and `read_time` a date's text to microseconds; both may raise
    ValueError. Numeric times are in `time_unit` microseconds; 0 lets their size decide, and NaN
    hands them to `read_time`. With `raw_rows`, a row's only content is its pickled dict of cells.
    `name_segment(key, text)` hears of the first several thousand values of each SEGMENT column.
    """

    def __init__(self, columns, str point=".", label_code=None, read_time=None,
                 double time_unit=0, bint raw_rows=False, name_segment=None):
        self.column_count, self.names = len(columns), [plan.name for plan in columns]
        self.point, self.label_code = ord(point), label_code
        self.read_time, self.time_unit = read_time, time_unit
        self.raw_row = {} if raw_rows else None
        self.name_segment = name_segment
        self.segment_count = sum([plan.kind == SEGMENT for plan in columns])
        self.buffers = (
            np.zeros((self.column_count + 1) * sizeof(Column), np.uint8),
            np.zeros(LABEL_CACHE, np.uint64),
            np.zeros(LABEL_CACHE),
            np.array([*[plan.field for plan in columns], 0], np.uint32),
            np.zeros(self.segment_count * (1 + NAMED_SEGMENTS) + 1, np.uint64),
        )
        self.named = <uint64_t*> data_of(self.buffers[4])
        self.columns = <Column*> data_of(self.buffers[0])
        self.label_hashes = <uint64_t*> data_of(self.buffers[1])
        self.label_codes = <double*> data_of(self.buffers[2])
        self.fields = <uint32_t*> data_of(self.buffers[3])
        cdef Column* column
        cdef bytes nothing = b""
        for index, plan in enumerate(columns):
            column = &self.columns[index]
            column.index, column.kind, column.field = index, plan.kind, plan.field
            column.missing, column.skips_zero = plan.missing, plan.skips_zero
            column.center, column.scale = plan.center, plan.scale
            column.separator, column.is_raw = ord(plan.separator), raw_rows
            column.missing_key = key_of(nothing, 0, column.field)
            column.has_booleans = plan.booleans or column.kind in (MIXED, ANY, SEGMENT)
            if column.kind == SEGMENT and column.field >= self.segment_count:
                raise ValueError("segment columns must be numbered from 0")
            if column.missing == AS_TOKEN and not (
                plan.scale or plan.skips_zero or plan.booleans or raw_rows
            ):
                column.shortcut = (
                    TOKEN_SHORTCUT if column.kind == CATEGORY
                    else COUNT_SHORTCUT if column.kind == COUNT else NO_SHORTCUT
                )
        self.first_token = run_start(self, self.column_count, TOKEN_SHORTCUT)
        self.first_count = run_start(self, self.first_token, COUNT_SHORTCUT)
        self.uniform = self.first_count < self.column_count and all(
            [plan.kind > TEXT for plan in columns[:self.first_count]]
        )

    cdef Py_ssize_t put_missing(self, const Column* column, Py_ssize_t at) except -1 nogil:
        if column.kind == WEIGHT or column.kind == TIME or column.kind == JOIN_KEY:
            self.refuse(column, NULL, 0, "the value is missing")
        if column.kind == SEGMENT:
            return put_segment(self, column, NULL, 0, at)
        if column.kind > TEXT or column.missing == AS_NOTHING or self.raw_row is not None:
            return at
        if column.missing == AS_NAN:
            return put_entry(self.batch, at, column.field, column.field, NAN)
        return put_entry(self.batch, at, column.missing_key, column.field, 1)

    cdef Py_ssize_t put_any_text(self, const Column* column, const char* text, Py_ssize_t size,
                                 Py_ssize_t at) except -1 nogil:
        cdef double value
        cdef Parsed parsed
        trim(&text, &size)
        if not size:
            return self.put_missing(column, at)
        if column.kind == CLASS_LABEL:
            self.info.label = label_of(self, column, text, size)
            return at
        if column.kind == JOIN_KEY:
            self.info.join_key = token_hash(self, column, text, size, 0)
            return at
        if column.kind == CATEGORY:
            return put_token(self, column, text, size, at)
        if column.kind == SEGMENT:
            return put_segment(self, column, text, size, at)
        if column.kind == SET or column.kind == TEXT:
            return put_items(self, column, text, size, at)

        parsed = read_number(text, size, self.point, &value)
        if parsed == NO_VALUE:
            return self.put_missing(column, at)
        if is_time(column) and (parsed != A_NUMBER or self.time_unit != self.time_unit):
            return self.put_time(column, date_of(self, column, text, size), at)
        if parsed != A_NUMBER:
            if column.kind == MIXED or column.kind == ANY:
                return put_token(self, column, text, size, at)
            if not is_boolean(text, size):
                self.refuse(column, text, size, "is not a number")
            return self.put_any_integer(column, size == 4, at)
        if column.kind == CODE and is_whole_token(text, size):
            # By its digits, which a double cannot hold above 2^53.
            return put_code(self, column, text, size, value, at)
        return self.put_real(column, value, at)

    cdef Py_ssize_t put_any_integer(self, const Column* column, int64_t value,
                                    Py_ssize_t at) except -1 nogil:
        cdef char buffer[32]
        if not takes_text(self, column):
            return self.put_real(column, value, at)
        cdef char* text = format_integer(value, buffer + 32)
        if column.kind == CODE:
            return put_code(self, column, text, buffer + 32 - text, value, at)
        return self.put_any_text(column, text, buffer + 32 - text, at)

    cdef Py_ssize_t put_real(self, const Column* column, double value,
                             Py_ssize_t at) except -1 nogil:
        if not isfinite(value):
            if value == value:
                self.refuse(column, NULL, 0, "the value is infinite")
            return self.put_missing(column, at)
        if takes_text(self, column):
            if value == floor(value) and fabs(value) < 9e18:
                return self.put_any_integer(column, <int64_t> value, at)
            return put_fraction(self, column, value, at)
        if column.kind > TEXT:
            return put_fact(self, column, value, at)
        if self.raw_row is not None:
            return put_raw_number(self, column, value, at)
        if column.kind == VALUE or column.kind == ANY:
            return put_entry(self.batch, at, column.field, column.field, value)
        if column.kind != NUMBER and not (value == 0 and column.skips_zero):
            at = put_entry(self.batch, at, magnitude_key(column, value + 0.0), column.field, 1)
        return put_scaled(self, column, value, at)

    cdef Py_ssize_t put_time(self, const Column* column, double time,
                             Py_ssize_t at) except -1 nogil:
        if not fabs(time) < LARGEST_TIME:
            self.refuse(column, NULL, 0, "the time is not between the years 1685 and 2255")
        if column.kind == TIME:
            self.info.time = time
        else:
            self.info.label_time = time
        return at

    cdef Py_ssize_t put_item(self, const Column* column, const char* text, Py_ssize_t size,
                             Py_ssize_t at) except -1 nogil:
        if column.kind != SET and column.kind != TEXT:
            self.refuse(column, NULL, 0, "expected one value, but got a list")
        trim(&text, &size)
        reserve_cells(self, at + 1)
        return put_token(self, column, text, size, at) if size else at

    cdef Py_ssize_t put_raw(self, const Column* column, object value, Py_ssize_t at) except -1:
        self.python_calls += 1
        name = self.names[column.index]
        if column.kind == SET:
            self.raw_row.setdefault(name, []).append(value)
        else:
            self.raw_row[name] = value
        return at

    cdef Py_ssize_t pack_raw_row(self, Py_ssize_t at) except -1 with gil:
        cdef bytes packed = pickle.dumps(self.raw_row) + b"\0\0\0"
        cdef Py_ssize_t i, words = len(packed) // 4
        self.raw_row = {}
        reserve(self.batch, at + words)
        for i in range(words):
            put_entry(self.batch, at + i, 0, 0, 1)
        memcpy(self.batch.keys + at, <const char*> packed, 4 * words)
        return at + words

    cdef int reject(self, object error) except -1:
        self.batch.rejections[self.batch.size] = error.with_traceback(None)
        self.info[0] = RowInfo(NAN, -1, 0, NAN, NAN, 0, self.info.line)
        self.batch.size += 1
        self.batch.starts[self.batch.size] = self.batch.starts[self.batch.size - 1]
        if self.raw_row:
            self.raw_row = {}
        return 0

    cdef int refuse(self, const Column* column, const char* text, Py_ssize_t size,
                    const char* cause) except -1 with gil:
        shown = f"{text[:min(size, 60)].decode(errors='replace')!r} " if text != NULL else ""
        name = self.names[column.index] if column != NULL else None
        raise BadRow(shown + cause.decode(), name)


cdef Py_ssize_t run_start(Encoder self, Py_ssize_t end, Shortcut shortcut) noexcept:
    while end and self.columns[end - 1].shortcut == shortcut:
        end -= 1
    return end


cdef inline bint is_time(const Column* column) noexcept nogil:
    return column.kind == TIME or column.kind == LABEL_TIME


cdef inline bint takes_text(Encoder self, const Column* column) noexcept nogil:
    """Whether a number counts by its spelling in this column."""
    if is_time(column):
        return self.time_unit != self.time_unit
    return column.kind in (CATEGORY, CODE, SET, TEXT, CLASS_LABEL, JOIN_KEY, SEGMENT)


cdef inline void trim(const char** text, Py_ssize_t* size) noexcept nogil:
    while size[0] and <unsigned char> text[0][size[0] - 1] <= b" ":
        size[0] -= 1
    while size[0] and <unsigned char> text[0][0] <= b" ":
        text[0] += 1
        size[0] -= 1


cdef inline bint is_boolean(const char* text, Py_ssize_t size) noexcept nogil:
    """Whether the text is true or false, in any letter case."""
    if size == 4:
        return short_word(text, 4) | 0x20202020 == 0x65757274
    return size == 5 and short_word(text, 5) | 0x2020202020ULL == 0x65736C6166ULL


cdef inline bint is_whole_token(const char* text, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size > 1 and text[0] == b"-", size):
        if not b"0" <= text[i] <= b"9":
            return False
    return size > 0


cdef uint64_t token_hash(Encoder self, const Column* column, const char* text, Py_ssize_t size,
                         uint64_t seed) except? 0 nogil:
    """The hash of a token's tidy spelling: 17.0 is 17, True is true, and accents are composed."""
    cdef Py_ssize_t i, whole = size
    cdef uint64_t lowered[2]
    while whole > 1 and text[whole - 1] == b"0":
        whole -= 1
    if whole < size and text[whole - 1] == self.point and is_whole_token(text, whole - 1):
        size = whole - 1
    elif column.has_booleans and is_boolean(text, size):
        lowered[0], lowered[1] = 0, short_word(text, size) | every_byte(0x20)
        return hash64(<const char*> &lowered[1], size, seed)
    cdef unsigned char bits = 0
    for i in range(size):
        bits |= text[i]
    if bits & 0x80:
        return unicode_hash(self, column, text, size, seed)
    return hash64(text, size, seed)


cdef uint64_t unicode_hash(Encoder self, const Column* column, const char* text, Py_ssize_t size,
                           uint64_t seed) except? 0 with gil:
    token = normalize("NFC", decoded(self, column, text, size)).strip()
    cdef bytes tidy = (token.casefold() if column.kind == TEXT else token).encode()
    return hash64(tidy, len(tidy), seed)


cdef str decoded(Encoder self, const Column* column, const char* text, Py_ssize_t size):
    self.python_calls += 1
    try:
        return text[:size].decode()
    except UnicodeDecodeError:
        self.refuse(column, text, size, "is not UTF-8; name the file's encoding with --encoding")


cdef inline Py_ssize_t put_token(Encoder self, const Column* column, const char* text,
                                 Py_ssize_t size, Py_ssize_t at) except -1 nogil:
    if self.raw_row is not None:
        return put_raw_text(self, column, text, size, at)
    cdef uint32_t key = key_from(token_hash(self, column, text, size, column.field))
    return put_entry(self.batch, at, key, column.field, 1)


cdef Py_ssize_t put_segment(Encoder self, const Column* column, const char* text, Py_ssize_t size,
                            Py_ssize_t at) except -1 nogil:
    cdef uint64_t key = (token_hash(self, column, text, size, 1) if size else 0) | 1ULL << 63
    cdef uint64_t* named = self.named + column.field * (1 + NAMED_SEGMENTS) + 1
    cdef Py_ssize_t place = key_from(key) & (NAMED_SEGMENTS - 1)
    if self.batch.segment_count != self.segment_count:
        with gil:
            self.batch.segment_keys(self.segment_count)
    self.batch.segments[self.batch.size * self.segment_count + column.field] = key
    while named[place] and named[place] != key:
        place = (place + 1) & (NAMED_SEGMENTS - 1)
    if not named[place] and (named - 1)[0] < NAMED_SEGMENTS // 2:
        with gil:
            self.name_segment(key, decoded(self, column, text, size) if size else "")
        named[place] = key
        (named - 1)[0] += 1
    return at


cdef Py_ssize_t put_raw_text(Encoder self, const Column* column, const char* text, Py_ssize_t size,
                             Py_ssize_t at) except -1 with gil:
    return self.put_raw(column, decoded(self, column, text, size), at)


cdef Py_ssize_t put_raw_number(Encoder self, const Column* column, double value,
                               Py_ssize_t at) except -1 with gil:
    return self.put_raw(column, value, at)


cdef inline Py_ssize_t put_code(Encoder self, const Column* column, const char* text,
                                Py_ssize_t size, double value, Py_ssize_t at) except -1 nogil:
    if self.raw_row is not None:
        return put_raw_text(self, column, text, size, at)
    at = put_entry(self.batch, at, key_of(text, size, column.field), column.field, 1)
    return put_scaled(self, column, value, at)


cdef Py_ssize_t put_fraction(Encoder self, const Column* column, double value,
                             Py_ssize_t at) except -1 with gil:
    cdef bytes text = repr(value).encode()
    self.python_calls += 1
    if column.kind == CODE:
        return put_code(self, column, text, len(text), value, at)
    return self.put_any_text(column, text, len(text), at)


cdef Py_ssize_t put_items(Encoder self, const Column* column, const char* text, Py_ssize_t size,
                          Py_ssize_t at) except -1 nogil:
    """The words of a text, in lower case, or the tags of a set, without brackets and quotes."""
    cdef const char* end = text + size
    cdef const char* stop
    cdef char word[72]
    cdef Py_ssize_t length, first = at
    if column.kind == TEXT and self.raw_row is not None:
        return put_token(self, column, text, size, at)
    while text < end:
        if column.kind == SET:
            stop = <const char*> memchr(text, column.separator, end - text)
            stop = end if stop == NULL else stop
            length = stop - text
            while length and is_wrapping(text[length - 1]):
                length -= 1
            while length and is_wrapping(text[0]):
                text += 1
                length -= 1
            at = self.put_item(column, text, length, at)
        else:
            stop = text
            while stop < end and is_letter(stop[0]) and not wide_gap(stop, end):
                if stop - text < 64:
                    word[8 + (stop - text)] = stop[0] | 0x20 if stop[0] & 0xC0 == 0x40 else stop[0]
                stop += 1
            length = stop - text
            if length <= 64:
                text = &word[8]
            at = self.put_item(column, text, length, at)
            stop += max(wide_gap(stop, end) - 1, 0)
        text = stop + 1
    return at if at > first else self.put_missing(column, at)


cdef inline bint is_wrapping(char c) noexcept nogil:
    return c in b"[]{}()'\" "


cdef inline Py_ssize_t wide_gap(const char* text, const char* end) noexcept nogil:
    """The bytes of a no-break space, or of a space, dash or quote from U+2000 to U+203F; or 0."""
    if end - text >= 2 and text[0] == b"\xc2" and text[1] == b"\xa0":
        return 2
    if end - text >= 3 and text[0] == b"\xe2" and text[1] == b"\x80":
        return 3 * (text[2] & 0xC0 == 0x80 and text[2] & 0xFE != 0x8C)  # The joiners are in words.
    return 0


cdef inline bint is_letter(char c) noexcept nogil:
    return c & 0x80 or b"0" <= c <= b"9" or b"a" <= c | 0x20 <= b"z"


cdef inline double label_of(Encoder self, const Column* column, const char* text,
                            Py_ssize_t size) except? -1 nogil:
    cdef uint64_t h = hash64(text, size, 0) | 1ULL << 63
    cdef Py_ssize_t place = h & (LABEL_CACHE - 1)
    while self.label_hashes[place] != h:
        if not self.label_hashes[place]:
            return ask_label(self, column, text, size, h, place)
        place = (place + 1) & (LABEL_CACHE - 1)
    return self.label_codes[place]


cdef double ask_label(Encoder self, const Column* column, const char* text, Py_ssize_t size,
                      uint64_t h, Py_ssize_t place) except? -1 with gil:
    spelling = decoded(self, column, text, size)
    if self.point == b"," and spelling.replace(",", "", 1).lstrip("-").isdecimal():
        spelling = spelling.replace(",", ".")
    cdef double code = asked(self, column, self.label_code, spelling)
    if size == 1:
        self.byte_labels[<unsigned char> text[0]] = code + 1
    if self.labels_cached < LABEL_CACHE // 2:
        self.label_hashes[place], self.label_codes[place] = h, code
        self.labels_cached += 1
    return code


cdef inline double date_of(Encoder self, const Column* column, const char* text,
                           Py_ssize_t size) except? -1 nogil:
    # Neighbouring rows of a log mostly share their second.
    cdef uint64_t h = hash64(text, size, 0) | 1
    if h == self.last_time_hash:
        return self.last_time
    cdef double time = ask_date(self, column, text, size)
    if column.kind == TIME:
        self.last_time_hash, self.last_time = h, time
    return time


cdef double ask_date(Encoder self, const Column* column, const char* text,
                     Py_ssize_t size) except? -1 with gil:
    return asked(self, column, self.read_time, decoded(self, column, text, size))


cdef object asked(Encoder self, const Column* column, object function, str text):
    try:
        return function(text)
    except ValueError as error:
        raise BadRow(str(error), self.names[column.index]) from None


cdef Py_ssize_t put_fact(Encoder self, const Column* column, double value,
                         Py_ssize_t at) except -1 nogil:
    if column.kind == NUMBER_LABEL:
        self.info.label = value
    elif column.kind == OFFSET:
        self.info.offset = value
    elif column.kind == WEIGHT:
        if value < 0:
            self.refuse(column, NULL, 0, "a weight cannot be negative")
        self.info.weight = value
    else:
        self.put_time(column, epoch_time(value, self.time_unit), at)
    return at


cpdef double epoch_time(double number, double unit=0) noexcept nogil:
    """Whole microseconds. Without a unit, the one that gives a year between 1973 and 5138."""
    cdef double size = fabs(number)
    if not unit:
        unit = 1e6 if size < 1e11 else 1e3 if size < 1e14 else 1 if size < 1e17 else 1e-3
    return rint(number * unit)
