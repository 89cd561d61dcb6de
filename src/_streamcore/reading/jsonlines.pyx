"""JSON Lines. The common kind of line is scanned here, and goes to the encoder without Python.

That is an object of strings, numbers, booleans, nulls, objects, and lists of strings or whole
numbers. Any other line, and so any malformed one, is left to a JSON library and the reader of
dicts, which give the same entries for a line that both can read.
"""

from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp

from _streamcore.core.hashing cimport hash64, key_from, load_word
from _streamcore.core.intrinsics cimport likely, trailing_zeros, unlikely
from _streamcore.core.state cimport data_of
from _streamcore.reading.encoder cimport (
    AS_NOTHING, SET, Column, close_row, open_row, put_number, put_text, reserve_cells,
)
from _streamcore.reading.numbers cimport A_NUMBER, every_byte, non_digits, read_number
from _streamcore.reading.records cimport UNKNOWN, RecordReader
from _streamcore.reading.text cimport Marks, TextReader, marks_from, next_mark

import numpy as np

from _streamcore.core.batch import BadRow

cdef enum:
    KEY_PLACES = 1 << 15  # half of them are used
    MAX_VALUES = 1 << 13  # in one line
    MAX_DEPTH = 16

cdef enum Shape:
    PLAIN    # means what its text does: a string, a whole number, true or false
    ESCAPED  # a string with a backslash; the text includes its quotes
    REAL
    NOTHING
    LIST     # of the next `size` values


cdef struct Value:
    Shape shape
    const char* text
    Py_ssize_t size
    double real


cdef struct Key:
    uint64_t hash   # of its path from the top; 0 for a free place
    int64_t row     # the last that had it
    Py_ssize_t place
    bint is_open    # whether it is read as a feature that has no column
    uint32_t field


cdef struct Found:
    int64_t row
    const Key* key
    const Value* value


cdef struct Scan:
    const char* at
    Marks marks
    Py_ssize_t values, others
    Value path[MAX_DEPTH]


cdef class JsonReader(TextReader):
    """`parse(text)` is the library. `object_of(line)` gives a dict, a BadRow, or None if blank."""

    cdef RecordReader records
    cdef object parse, object_of
    cdef dict names  # by place in `keys`
    cdef set spelled
    cdef Key* keys
    cdef Value* values
    cdef Found* others
    cdef Found* cells  # by column
    cdef const Key* encoding  # the open key whose value is with the encoder
    cdef int64_t row
    cdef bint scans
    cdef tuple buffers

    def __init__(self, RecordReader records not None, str newline, parse, object_of):
        super().__init__(records.encoder, newline)
        self.records, self.parse, self.object_of, self.names = records, parse, object_of, {}
        self.spelled = set()
        self.scans = records.flattens and self.encoder.raw_row is None
        self.buffers = tuple([np.zeros(size, np.uint8) for size in (
            KEY_PLACES * sizeof(Key), MAX_VALUES * sizeof(Value), MAX_VALUES * sizeof(Found),
            (self.encoder.column_count + 1) * sizeof(Found),
        )])
        self.keys, self.values = <Key*> data_of(self.buffers[0]), <Value*> data_of(self.buffers[1])
        self.others = <Found*> data_of(self.buffers[2])
        self.cells = <Found*> data_of(self.buffers[3])

    cdef int read_rows(self) except -1 nogil:
        cdef Scan scan
        self.encoder.batch.uniform = False
        while self.cursor < self.end:
            self.row_start, self.encoding = self.cursor, NULL
            self.line += 1
            self.row += 1
            scan.at, scan.marks = self.cursor, marks_from(self.cursor)
            scan.values = scan.others = 0
            if (
                self.scans and next_byte(self, &scan) == b"{" and scan_object(self, &scan, 1, 0)
                and next_byte(self, &scan) == self.newline
            ):
                self.cursor = scan.at + 1
                encode(self, &scan)
            else:
                self.cursor = <char*> memchr(self.cursor, self.newline, self.end - self.cursor) + 1
                read_in_python(self)
        return 0

    cdef int describe(self, object error) except -1:
        if self.encoding != NULL:
            error.column = self.names[self.encoding - self.keys]
        return TextReader.describe(self, error)


cdef int read_in_python(JsonReader self) except -1 with gil:
    self.encoder.python_calls += 1
    x = self.object_of(self.row_start[:self.cursor - 1 - self.row_start])
    return 0 if x is None else self.records.add(x, None, self.line - 1)


cdef inline char next_byte(JsonReader self, Scan* scan) noexcept nogil:
    """Move to the next byte that is not white space within the line, and return it."""
    scan.at += scan.at[0] == b" "
    while unlikely(<unsigned char> scan.at[0] <= b" "):
        if scan.at[0] == self.newline or scan.at[0] not in b" \t\r":
            break
        scan.at += 1
    return scan.at[0]


# Each `scan_` function starts on its value's first byte and ends past its last. It returns False
# if the line is not for the scanner.

cdef int scan_object(JsonReader self, Scan* scan, uint64_t seed, int depth) except -1 nogil:
    cdef Value* name = &scan.path[depth]
    cdef Value* value
    cdef Key* key
    scan.at += 1
    if next_byte(self, scan) == b"}":
        scan.at += 1
        return True
    while next_byte(self, scan) == b'"' and scan_string(scan, name):
        key = find_key(self, scan, hash64(name.text, name.size, seed) | 1ULL << 63, depth)
        # Of a repeated key only the last value counts.
        if unlikely(key == NULL or key.row == self.row or next_byte(self, scan) != b":"):
            return False
        key.row = self.row
        scan.at += 1
        if unlikely(next_byte(self, scan) == b"{"):
            if depth + 1 == MAX_DEPTH or not scan_object(self, scan, key.hash, depth + 1):
                return False
        else:
            value = &self.values[scan.values]
            if not (scan_list(self, scan) if scan.at[0] == b"[" else scan_scalar(self, scan)):
                return False
            if key.place >= 0:
                self.cells[key.place] = Found(self.row, key, value)
            if key.is_open:
                self.others[scan.others] = Found(self.row, key, value)
                scan.others += 1
        if next_byte(self, scan) != b",":
            scan.at += 1
            return (scan.at - 1)[0] == b"}"
        scan.at += 1
    return False


cdef bint scan_list(JsonReader self, Scan* scan) noexcept nogil:
    if scan.values == MAX_VALUES:
        return False
    cdef Value* whole = &self.values[scan.values]
    whole.shape, whole.size = LIST, 0
    scan.values += 1
    scan.at += 1
    cdef bint more = next_byte(self, scan) != b"]"
    while more:
        # Python spells the other values differently from JSON.
        if next_byte(self, scan) in b"tf" or not scan_scalar(self, scan):
            return False
        whole.size += 1
        if whole[whole.size].shape == REAL:
            return False
        more = next_byte(self, scan) == b","
        scan.at += more
    scan.at += 1
    return (scan.at - 1)[0] == b"]"


cdef inline bint scan_scalar(JsonReader self, Scan* scan) noexcept nogil:
    if unlikely(scan.values == MAX_VALUES):
        return False
    cdef Value* value = &self.values[scan.values]
    cdef char first = scan.at[0]
    scan.values += 1
    if first == b'"':
        return scan_string(scan, value)
    if first <= b"9":
        return scan_number(scan, value)
    value.shape = NOTHING if first == b"n" else PLAIN
    value.text, value.size = scan.at, 4 + (first == b"f")
    scan.at += value.size
    return not (
        memcmp(value.text, b"null", 4) and memcmp(value.text, b"true", 4)
        and memcmp(value.text, b"false", 5)
    )


cdef inline bint scan_string(Scan* scan, Value* value) noexcept nogil:
    cdef const char* passed = scan.at
    cdef const char* mark
    cdef bint escaped = False
    while True:
        mark = next_mark(&scan.marks, b'"', b"\\", b'"', b" ")
        while mark <= passed:
            mark = next_mark(&scan.marks, b'"', b"\\", b'"', b" ")
        if likely(mark[0] == b'"'):
            break
        if mark[0] != b"\\" or <unsigned char> mark[1] < b" ":
            return False
        passed, escaped = mark + 1, True
    value.shape, value.text = ESCAPED if escaped else PLAIN, scan.at + 1 - escaped
    value.size, scan.at = mark + escaped - value.text, mark + 1
    return True


cdef inline const char* past_digits(const char* text) noexcept nogil:
    cdef uint64_t odd = non_digits(load_word(text) ^ every_byte(b"0"))
    while unlikely(not odd):
        text += 8
        odd = non_digits(load_word(text) ^ every_byte(b"0"))
    return text + (trailing_zeros(odd) >> 3)


cdef inline bint scan_number(Scan* scan, Value* value) noexcept nogil:
    cdef const char* digits = scan.at + (scan.at[0] == b"-")
    cdef const char* end = past_digits(digits)
    if unlikely((end == digits) | (digits[0] == b"0") & (end > digits + 1)):
        return False
    value.shape, value.text = PLAIN, scan.at
    if end[0] == b".":
        value.shape, digits = REAL, end + 1
        end = past_digits(digits)
    if unlikely(end[0] | 0x20 == b"e" and end > digits):
        value.shape, digits = REAL, end + 1 + (end[1] in b"+-")
        end = past_digits(digits)
    value.size, scan.at = end - value.text, end
    if value.shape == PLAIN:
        return memcmp(value.text, b"-0", 2) != 0
    return (
        end > digits and read_number(value.text, value.size, b".", &value.real) == A_NUMBER
        and isfinite(value.real)
    )


cdef inline Key* find_key(JsonReader self, const Scan* scan, uint64_t hash,
                          int depth) except? NULL nogil:
    cdef Py_ssize_t place = key_from(hash) & (KEY_PLACES - 1)
    while unlikely(self.keys[place].hash != hash):
        if not self.keys[place].hash:
            return learn_key(self, scan, hash, depth, place)
        place = (place + 1) & (KEY_PLACES - 1)
    return &self.keys[place]


cdef Key* learn_key(JsonReader self, const Scan* scan, uint64_t hash, int depth,
                    Py_ssize_t place) except? NULL with gil:
    if len(self.names) == KEY_PLACES // 2:
        return NULL
    try:
        name = ".".join([string_of(self, &scan.path[i]) for i in range(depth + 1)])
    except ValueError:
        return NULL
    if name in self.spelled:  # In another way, so that a line may have it twice.
        return NULL
    cdef Key* key = &self.keys[place]
    self.names[place] = name
    self.spelled.add(name)
    key.hash, key.place = hash, self.records.place_of_name(name)
    key.is_open = self.records.other_column >= 0 and (
        key.place == UNKNOWN or key.place >= 0 and self.records.stays_open[key.place]
    )
    if key.is_open:
        key.field = self.records.field_of_name(name)
    return key


cdef str string_of(JsonReader self, const Value* value):
    self.encoder.python_calls += 1
    cdef bytes text = value.text[:value.size]
    return self.parse(text) if value.shape == ESCAPED else text.decode()


cdef inline int encode(JsonReader self, const Scan* scan) except -1 nogil:
    """In the order of `RecordReader.add`: the open keys, and then the columns."""
    cdef Py_ssize_t i, at = open_row(self.encoder, self.line - 1)
    cdef const Column* columns = self.encoder.columns
    cdef const Found* cell
    cdef Column column
    for i in range(scan.others):
        column, self.encoding = columns[self.records.other_column], self.others[i].key
        column.field = self.encoding.field
        if self.others[i].value.shape == LIST:
            column.kind = SET
        reserve_cells(self.encoder, at)
        at = put(self, &column, self.others[i].value, at)
    self.encoding = NULL
    reserve_cells(self.encoder, at)
    for i in range(self.encoder.column_count - (self.records.other_column >= 0)):
        cell = &self.cells[self.records.sources[i]]
        if cell.row == self.row:
            at = put(self, &columns[i], cell.value, at)
        elif columns[i].missing != AS_NOTHING:
            at = self.encoder.put_missing(&columns[i], at)
    return close_row(self.encoder, at)


cdef inline Py_ssize_t put(JsonReader self, const Column* column, const Value* value,
                           Py_ssize_t at) except -1 nogil:
    cdef Py_ssize_t i, first = at
    if likely(value.shape == PLAIN):
        return put_text(self.encoder, column, value.text, value.size, at)
    if value.shape == REAL:
        return put_number(self.encoder, column, value.real, at)
    if value.shape == ESCAPED:
        return put_escaped(self, column, value, False, at)
    for i in range(1, value.size + 1 if value.shape == LIST else 0):
        if value[i].shape == PLAIN:
            at = self.encoder.put_item(column, value[i].text, value[i].size, at)
        elif value[i].shape == ESCAPED:
            at = put_escaped(self, column, &value[i], True, at)
    return at if at > first else self.encoder.put_missing(column, at)


cdef Py_ssize_t put_escaped(JsonReader self, const Column* column, const Value* value,
                            bint is_item, Py_ssize_t at) except -1 with gil:
    cdef bytes text
    try:
        text = string_of(self, value).encode()
    except ValueError as error:
        cause = f"is not a JSON string: {str(error).partition(' at line')[0]}"
        raise BadRow(cause, self.encoder.names[column.index]) from None
    if is_item:
        return self.encoder.put_item(column, text, len(text), at)
    return put_text(self.encoder, column, text, len(text), at)
