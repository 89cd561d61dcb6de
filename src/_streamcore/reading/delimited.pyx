"""CSV and its relatives, with RFC 4180 quoting."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memchr

from _streamcore.core.intrinsics cimport likely, unlikely
from _streamcore.core.state cimport data_of
from _streamcore.reading.encoder cimport Encoder, close_row, open_row, put_text
from _streamcore.reading.text cimport MARGIN, Marks, TextReader, marks_from, next_mark, skip_spaces

import numpy as np

from _streamcore.core.batch import BadRow

cdef enum Flaw:
    NO_FLAW
    TEXT_AFTER_QUOTE
    OPEN_QUOTE


cdef struct Cell:
    const char* text
    Py_ssize_t size


cdef class DelimitedReader(TextReader):
    """Rows have `width` cells. Column i of the encoder reads cell `places[i]`, or nothing if -1.

    Blank lines are skipped, and so are rows of blank cells unless `keeps_empty_rows`.
    """

    cdef char separator
    cdef bint keeps_empty_rows
    cdef Py_ssize_t width
    cdef const int32_t* places
    cdef Cell* cells  # one more than the width, for the surplus of a ragged row; then a blank one
    cdef Flaw flaw
    cdef bytearray unescaped
    cdef char* unescaped_start
    cdef char* unescaped_end
    cdef tuple buffers

    def __init__(self, Encoder encoder, str separator, Py_ssize_t width, places=(),
                 str newline="\n", bint keeps_empty_rows=False):
        super().__init__(encoder, newline)
        if len(places) != encoder.column_count or any([not -1 <= p < width for p in places]):
            raise ValueError("each column needs a place within the row")
        self.separator, self.width, self.keeps_empty_rows = ord(separator), width, keeps_empty_rows
        self.buffers = (
            np.array([*[width + 1 if place < 0 else place for place in places], 0], np.int32),
            np.zeros((width + 2) * sizeof(Cell), np.uint8),
        )
        self.places = <int32_t*> data_of(self.buffers[0])
        self.cells = <Cell*> data_of(self.buffers[1])
        self.unescaped = bytearray()

    cdef int start(self, bytearray chunk, Py_ssize_t size) except -1:
        TextReader.start(self, chunk, size)
        if len(self.unescaped) < size + MARGIN:
            self.unescaped = bytearray(len(chunk))
        self.unescaped_start = <char*> self.unescaped + MARGIN
        self.cells[self.width + 1] = Cell(self.cursor, 0)
        return 0

    def whole_rows(self, bytearray chunk, Py_ssize_t size):
        size = TextReader.whole_rows(self, chunk, size)
        self.start(chunk, size)
        cdef const char* first = self.cursor
        cdef Marks marks = marks_from(first)
        with nogil:
            # Without quotes, every line end is the end of a row.
            if memchr(first, b'"', size) != NULL:
                while self.cursor < self.end:
                    split_row(self, &marks)
                if self.flaw == OPEN_QUOTE:
                    size = self.row_start - first
        return size

    def split(self, bytearray chunk, Py_ssize_t size, Py_ssize_t most_rows):
        """The first rows as (line, offset of the end, cells), for looking at the head of a file."""
        self.start(chunk, size)
        cdef const char* first = self.cursor
        cdef Marks marks = marks_from(first)
        cdef Py_ssize_t i, count
        rows = []
        while self.cursor < self.end and len(rows) < most_rows:
            line = self.line
            count = min(split_row(self, &marks), self.width + 1)
            if not is_blank(self, count):
                cells = [trimmed(&self.cells[i]) for i in range(count)]
                rows.append((line, self.cursor - first, cells))
        return rows

    cdef int read_rows(self) except -1 nogil:
        cdef Marks marks = marks_from(self.cursor)
        cdef const Cell* cell
        cdef Py_ssize_t i, at, count
        cdef int64_t line
        while self.cursor < self.end:
            line = self.line
            count = split_row(self, &marks)
            if is_blank(self, count) and not (self.keeps_empty_rows and count == self.width > 1):
                continue
            at = open_row(self.encoder, line)
            if unlikely(count != self.width or self.flaw):
                refuse_shape(self, count, self.line - line)
            for i in range(self.encoder.column_count):
                cell = &self.cells[self.places[i]]
                at = put_text(self.encoder, &self.encoder.columns[i], cell.text, cell.size, at)
            close_row(self.encoder, at)
        return 0


cdef str trimmed(const Cell* cell):
    return cell.text[:cell.size].decode(errors="replace").strip()


cdef inline Py_ssize_t split_row(DelimitedReader self, Marks* marks) noexcept nogil:
    """Move past one row, leave its cells in `cells`, and return how many it has."""
    cdef const char* start = self.cursor
    cdef const char* mark
    cdef Cell* cells = self.cells
    cdef Cell* cell
    cdef char separator = self.separator, newline = self.newline
    cdef Py_ssize_t count = 0, width = self.width
    self.row_start, self.flaw, self.unescaped_end = start, NO_FLAW, self.unescaped_start
    while True:
        cell = &cells[min(count, width)]
        mark = next_mark(marks, separator, newline, b'"', 0)
        if likely(mark[0] == separator):
            cell[0] = Cell(start, mark - start)
        elif mark[0] == newline:
            cell[0] = Cell(start, mark - start - (mark > start and (mark - 1)[0] == b"\r"))
            break
        elif skip_spaces(start, mark) < mark:
            continue  # A quote inside a cell is text, as in 5" nail.
        else:
            mark = split_quoted(self, marks, mark + 1, cell)
            if mark[0] == newline:
                break
        count += 1
        start = mark + 1
    self.cursor = mark + 1
    self.line += 1
    return count + 1


cdef inline const char* split_quoted(DelimitedReader self, Marks* marks, const char* text,
                                     Cell* cell) noexcept nogil:
    """Read the cell whose text starts after a quote, and return the separator or line end."""
    cdef const char* mark
    cdef bint escapes = False
    while True:
        mark = next_mark(marks, self.separator, self.newline, b'"', 0)
        if mark[0] == b'"':
            if mark[1] != b'"':
                break
            escapes = True
            next_mark(marks, self.separator, self.newline, b'"', 0)
        elif mark[0] == self.newline:
            if mark + 1 == self.end:
                self.flaw, cell[0] = OPEN_QUOTE, Cell(text, mark - text)
                return mark
            self.line += 1
    cell[0] = Cell(text, mark - text)
    if escapes:
        cell.text = self.unescaped_end
        while text < mark:
            self.unescaped_end[0] = text[0]
            self.unescaped_end += 1
            text += 1 + (text[0] == b'"')
        cell.size = self.unescaped_end - cell.text
    text = mark + 1
    while mark[0] == b'"':
        mark = next_mark(marks, self.separator, self.newline, b'"', 0)
    if skip_spaces(text, mark) < mark:
        self.flaw = TEXT_AFTER_QUOTE
    return mark


cdef inline bint is_blank(DelimitedReader self, Py_ssize_t count) noexcept nogil:
    cdef const Cell* cell
    cdef Py_ssize_t i
    for i in range(min(count, self.width + 1)):
        cell = &self.cells[i]
        if skip_spaces(cell.text, cell.text + cell.size) < cell.text + cell.size:
            return False
    return not self.flaw and (count <= self.width + 1 or only_separators(self))


cdef bint only_separators(DelimitedReader self) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(self.cursor - self.row_start):
        if <unsigned char> self.row_start[i] > b" " and self.row_start[i] != self.separator:
            return False
    return True


cdef int refuse_shape(DelimitedReader self, Py_ssize_t count, int64_t lines) except -1 with gil:
    if self.flaw == OPEN_QUOTE:
        raise BadRow("a quote opens and never closes")
    spanning = f" (a quoted cell makes it {lines:,} lines long)" if lines > 1 else ""
    if self.flaw == TEXT_AFTER_QUOTE:
        raise BadRow(f'the row has text after a closing quote{spanning}; inside quotes, write ""')
    raise BadRow(f"the row has {count:,} cells instead of {self.width:,}{spanning}")
