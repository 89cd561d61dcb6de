"""The formats whose lines list their own features: Vowpal Wabbit's and LIBSVM's.

The encoder reads only the label, weight and offset, which are its columns 0, 1 and 2.
With `announces`, the names of fields go to the batch's `field_names`.
"""

from libc.math cimport NAN, isinf
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memchr

from _streamcore.core.batch cimport reserve
from _streamcore.core.hashing cimport key_of
from _streamcore.core.intrinsics cimport likely, unlikely
from _streamcore.reading.encoder cimport Encoder, close_row, open_row, put_entry
from _streamcore.reading.numbers cimport A_NUMBER, NO_VALUE, Parsed, read_number
from _streamcore.reading.text cimport Marks, TextReader, marks_from, next_mark, skip_spaces

cdef enum:
    LABEL
    WEIGHT
    OFFSET
    ANNOUNCED = 4096  # fields remembered, so that each name is decoded about once


cdef class SparseReader(TextReader):
    cdef bint announces

    def __init__(self, Encoder encoder, str newline="\n", bint announces=False):
        super().__init__(encoder, newline)
        self.announces = announces
        if encoder.column_count != 3:
            raise ValueError("expected columns for the label, the weight and the offset")

    # Read the line from `text` to the line end at `end`, which is not blank.
    cdef Py_ssize_t read_line(self, const char* text, const char* end,
                              Py_ssize_t at) except -1 nogil:
        raise NotImplementedError

    cdef bint is_comment(self, const char* text) noexcept nogil:
        return False

    cdef int read_rows(self) except -1 nogil:
        cdef const char* end
        cdef const char* text
        cdef Py_ssize_t at
        while self.cursor < self.end:
            self.row_start = self.cursor
            end = <const char*> memchr(self.cursor, self.newline, self.end - self.cursor)
            self.cursor = end + 1
            self.line += 1
            text = skip_spaces(self.row_start, end)
            if text < end and not self.is_comment(text):
                at = open_row(self.encoder, self.line - 1)
                reserve(self.encoder.batch, at + (end - text))
                close_row(self.encoder, self.read_line(self.row_start, end, at))
        return 0


cdef inline int put_fact(SparseReader self, int column, const char* text,
                         const char* end) except -1 nogil:
    return self.encoder.put_any_text(&self.encoder.columns[column], text, end - text, 0)


cdef inline const char* word_end(const char* text, const char* end) noexcept nogil:
    while text < end and <unsigned char> text[0] > b" ":
        text += 1
    return text


cdef inline bint read_value(SparseReader self, const char* text, const char* end,
                            double* value) except -1 nogil:
    """Whether the text is a number. NaN is one: it leaves the feature missing."""
    cdef Parsed parsed = read_number(text, end - text, b".", value)
    if unlikely(parsed == NO_VALUE):
        value[0] = NAN
        return end - text >= 3 and (end - 1)[0] | 0x20 == b"n" and (end - 2)[0] | 0x20 == b"a"
    if unlikely(parsed == A_NUMBER and isinf(value[0])):
        self.encoder.refuse(NULL, text, end - text, "is infinite")
    return parsed == A_NUMBER


cdef class LibsvmReader(SparseReader):
    """label index:value index:value ... # comment"""

    cdef bint is_comment(self, const char* text) noexcept nogil:
        return text[0] == b"#"

    cdef Py_ssize_t read_line(self, const char* text, const char* end,
                              Py_ssize_t at) except -1 nogil:
        cdef Marks marks = marks_from(text)
        cdef const char* mark
        cdef const char* colon = NULL
        cdef double index, value
        cdef uint32_t key
        cdef bint first = True
        while text < end:
            mark = next_mark(&marks, b":", b"#", b"#", 33)
            if mark[0] == b":" and colon == NULL:
                colon = mark
                continue
            if colon != NULL:
                if not (read_value(self, text, colon, &index) and 0 <= index < 4294967296.0
                        and index == <int64_t> index):
                    if colon - text != 3 or text[0] != b"q":  # qid: groups rows for ranking.
                        self.encoder.refuse(NULL, text, colon - text, "is not an index below 2^32")
                elif mark[0] == b":" or not read_value(self, colon + 1, mark, &value):
                    self.encoder.refuse(NULL, text, word_end(text, end) - text, "has no number")
                else:
                    key = <uint32_t> index
                    at = put_entry(self.encoder.batch, at, key, key, value)
            elif mark > text:
                if not first:
                    self.encoder.refuse(NULL, text, mark - text, "is not index:value")
                put_fact(self, LABEL, text, mark)
            if mark[0] == b"#":
                break
            first &= mark == text
            text, colon = mark + 1, NULL
        return at


cdef class VWReader(SparseReader):
    """[label [weight [initial]]] [tag]|namespace[:scale] name[:value] name:text ... |namespace ...

    Features of the unnamed namespace are encoded like columns of their own.
    """

    cdef uint32_t announced[ANNOUNCED]

    cdef Py_ssize_t read_line(self, const char* text, const char* end,
                              Py_ssize_t at) except -1 nogil:
        cdef const char* bar = <const char*> memchr(text, b"|", end - text)
        if bar == NULL:
            self.encoder.refuse(NULL, NULL, 0, "the line has no | before its features")
        read_facts(self, text, bar)
        return read_features(self, bar, end, at)


cdef inline int read_facts(VWReader self, const char* text, const char* bar) except -1 nogil:
    cdef const char* tab = <const char*> memchr(text, b"\t", bar - text)
    cdef const char* end
    cdef int column = LABEL
    if tab != NULL and skip_spaces(tab, bar) < bar:
        text = tab  # As in VW, what stands before a tab is not read.
    while True:
        text = skip_spaces(text, bar)
        end = word_end(text, bar)
        if end == bar or (text[0] == b"'" and skip_spaces(end, bar) == bar):
            return 0  # Nothing is left, or only the tag.
        if column > OFFSET:
            self.encoder.refuse(NULL, text, end - text, "follows label, weight and initial value")
        put_fact(self, column, text, end)
        text, column = end, column + 1


cdef inline Py_ssize_t read_features(VWReader self, const char* bar, const char* end,
                                     Py_ssize_t at) except -1 nogil:
    cdef Marks marks = marks_from(bar)
    cdef const char* mark = next_mark(&marks, b":", b"|", b"|", 33)
    cdef const char* name
    cdef const char* value_text
    cdef uint32_t namespace = 0, key, field
    cdef Py_ssize_t size, unnamed = 0
    cdef double scale = 1, value
    cdef uint32_t* keys = self.encoder.batch.keys
    cdef uint32_t* fields = self.encoder.batch.fields
    cdef double* values = self.encoder.batch.values
    while mark < end:
        name = mark + 1
        mark = next_mark(&marks, b":", b"|", b"|", 33)
        size, value, value_text = mark - name, 1, NULL
        if likely(namespace and size and mark[0] != b":" and (name - 1)[0] != b"|"):
            keys[at], fields[at], values[at] = key_of(name, size, namespace), namespace, scale
            at += 1
            continue
        if mark[0] == b":":
            value_text = mark + 1
            mark = next_mark(&marks, b":", b"|", b"|", 33)
            if likely(mark[0] != b":" and read_value(self, value_text, mark, &value)):
                value_text = NULL
            else:
                value, value_text = 1, skip_spaces(value_text, end)
                while mark < end and (mark < value_text or mark[0] == b":"):
                    mark = next_mark(&marks, b":", b"|", b"|", 33)
        if unlikely((name - 1)[0] == b"|"):
            if value_text != NULL or value != value:
                self.encoder.refuse(NULL, name, mark - name, "has a scale that is not a number")
            namespace, scale, unnamed = key_of(name, size, 0), value, 0
            if self.announces and self.announced[namespace % ANNOUNCED] != namespace:
                announce(self, name, size, namespace)
            continue
        if likely(size):
            key = key_of(name, size, namespace)
        elif mark > name:
            key, unnamed = namespace + unnamed, unnamed + 1  # A bare :value has a position.
        else:
            continue
        field = namespace or key
        if unlikely(self.announces) and not namespace and self.announced[key % ANNOUNCED] != key:
            announce(self, name, size, key)
        if unlikely(value_text != NULL):
            key = key_of(value_text, mark - value_text, key)
        value *= scale
        if unlikely(isinf(value)):
            self.encoder.refuse(NULL, name, mark - name, "is infinite once scaled")
        keys[at], fields[at], values[at] = key, field, value
        at += value != 0
    return at


cdef int announce(VWReader self, const char* name, Py_ssize_t size,
                  uint32_t field) except -1 with gil:
    self.encoder.batch.field_names[name[:size].decode(errors="replace")] = field
    self.announced[field % ANNOUNCED] = field
    return 0
