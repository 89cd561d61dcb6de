"""CSV and its relatives, with RFC 4180 quoting."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memchr

from _streamcore.core.batch cimport RowInfo
from _streamcore.core.intrinsics cimport (
    avx2_void, likely, match_bytes, prefetch_to_write, trailing_zeros, unlikely, use_avx2,
)
from _streamcore.core.state cimport data_of
from _streamcore.reading.encoder cimport (
    Column, Encoder, close_plain_run, close_row, open_row, plain_count_key, plain_token_key,
    put_text,
)
from _streamcore.reading.text cimport MARGIN, Marks, TextReader, marks_from, next_mark, skip_spaces

import numpy as np

from _streamcore.core.batch import BadRow

cdef bint AVX2 = use_avx2()

cdef enum Flaw:
    NO_FLAW
    TEXT_AFTER_QUOTE
    OPEN_QUOTE


cdef struct Cell:
    const char* text
    Py_ssize_t size


# The columns of a row that have a shortcut: counts up to `first_token`, and then tokens.
cdef struct Run:
    const Column* columns
    const Cell* cells
    const int32_t* places
    uint32_t* keys
    const RowInfo* info
    Py_ssize_t next
    Py_ssize_t first_token
    Py_ssize_t end


cdef class DelimitedReader(TextReader):
    """Rows have `width` cells. Column i of the encoder reads cell `places[i]`, or nothing if -1.

    Blank lines are skipped, and so are rows of blank cells unless `keeps_empty_rows`.
    """

    cdef char separator
    cdef bint keeps_empty_rows
    cdef Py_ssize_t width
    cdef const int32_t* places
    cdef Cell* cells  # with a blank one before, and room for one block's surplus after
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
            np.array([*places, 0], np.int32),
            np.zeros((width + 68) * sizeof(Cell), np.uint8),
        )
        self.places = <int32_t*> data_of(self.buffers[0])
        self.cells = <Cell*> data_of(self.buffers[1]) + 1
        self.unescaped = bytearray()

    cdef int start(self, bytearray chunk, Py_ssize_t size) except -1:
        TextReader.start(self, chunk, size)
        if len(self.unescaped) < size + MARGIN:
            self.unescaped = bytearray(len(chunk))
        self.unescaped_start = <char*> self.unescaped + MARGIN
        (self.cells - 1)[0] = Cell(self.cursor, 0)
        return 0

    def whole_rows(self, bytearray chunk, Py_ssize_t size):
        size = TextReader.whole_rows(self, chunk, size)
        self.start(chunk, size)
        cdef const char* first = self.cursor
        with nogil:
            # Without quotes, every line end is the end of a row.
            if memchr(first, b'"', size) != NULL:
                while self.cursor < self.end:
                    split_row(self)
                if self.flaw == OPEN_QUOTE:
                    size = self.row_start - first
        return size

    def split(self, bytearray chunk, Py_ssize_t size, Py_ssize_t most_rows):
        """The first rows as (line, offset of the end, cells), for looking at the head of a file."""
        self.start(chunk, size)
        cdef const char* first = self.cursor
        cdef Py_ssize_t i, count
        rows = []
        while self.cursor < self.end and len(rows) < most_rows:
            line = self.line
            count = min(split_row(self), self.width + 1)
            if not is_blank(self, count):
                cells = [trimmed(&self.cells[i]) for i in range(count)]
                rows.append((line, self.cursor - first, cells))
        return rows

    cdef int read_rows(self) except -1 nogil:
        cdef Py_ssize_t at, count
        cdef int64_t line
        while self.cursor < self.end:
            line = self.line
            if AVX2:
                split_with_avx2(self, &count)
            else:
                count = split_row(self)
            if is_blank(self, count) and not (
                self.keeps_empty_rows and count == self.width
                and (count > 1 or self.row_start[0] == b'"')
            ):
                continue
            at = open_row(self.encoder, line)
            if unlikely(count != self.width or self.flaw):
                refuse_shape(self, count, self.line - line)
            close_row(self.encoder, put_cells(self.encoder, self.cells, self.places, at))
        return 0


cdef inline Py_ssize_t put_cells(Encoder encoder, const Cell* cells, const int32_t* places,
                                 Py_ssize_t at) except -1 nogil:
    cdef Py_ssize_t i, first = encoder.first_count, end = encoder.column_count
    cdef Cell cell
    for i in range(first):
        cell = cells[places[i]]
        at = put_text(encoder, &encoder.columns[i], cell.text, cell.size, at)
    # The rest have one entry each, so only their keys need a loop that does any work.
    at -= first
    cdef Run run = Run(encoder.columns, cells, places, encoder.batch.keys + at, encoder.info,
                       first, encoder.first_token, end)
    while True:
        if AVX2:
            plain_keys_with_avx2(&run)
        else:
            plain_keys(&run)
        if likely(run.next == end):
            break
        cell = cells[places[run.next]]
        encoder.put_any_text(&encoder.columns[run.next], cell.text, cell.size, at + run.next)
        run.next += 1
    return close_plain_run(encoder, at + first)


cdef str trimmed(const Cell* cell):
    return cell.text[:cell.size].decode(errors="replace").strip()


cdef inline void plain_keys(Run* run) noexcept nogil:
    """Move `next` to the end, or to a cell that needs the encoder's full attention."""
    cdef Run r = run[0]
    cdef Cell cell
    cdef Py_ssize_t i
    # The learner's core read this memory last, and it takes a while to get it back.
    for i in range(r.next, min(r.end, r.next + 64), 16):
        prefetch_to_write(&r.keys[i + 256])
    prefetch_to_write(r.info + 8)
    while r.next < r.first_token:
        cell = r.cells[r.places[r.next]]
        if unlikely(not plain_count_key(&r.columns[r.next], cell.text, cell.size, &r.keys[r.next])):
            r.end = 0
            break
        r.next += 1
    while r.next < r.end:
        cell = r.cells[r.places[r.next]]
        if unlikely(not plain_token_key(&r.columns[r.next], cell.text, cell.size, &r.keys[r.next])):
            break
        r.next += 1
    run.next = r.next


cdef avx2_void plain_keys_with_avx2(Run* run) noexcept nogil:
    plain_keys(run)


cdef avx2_void split_with_avx2(DelimitedReader self, Py_ssize_t* count) noexcept nogil:
    count[0] = split_row(self)


cdef inline Py_ssize_t split_row(DelimitedReader self) noexcept nogil:
    """Move past one row, leave its cells in `cells`, and return how many it has."""
    cdef const char* start = self.cursor
    cdef const char* block = start
    cdef const char* mark
    cdef Cell* cell = self.cells
    cdef Cell* surplus = self.cells + self.width + 1
    cdef uint64_t stops, separators
    cdef Py_ssize_t dropped = 0
    self.row_start, self.flaw, self.unescaped_end = start, NO_FLAW, self.unescaped_start
    while True:
        if unlikely(cell > surplus):  # A ragged row's surplus is only counted.
            dropped, cell = dropped + (cell - surplus), surplus
        stops = match_bytes(block, self.newline, b'"', b'"', 0)
        separators = match_bytes(block, self.separator, self.separator, self.separator, 0)
        separators &= (stops - 1) & ~stops
        while separators:
            mark = block + trailing_zeros(separators)
            cell[0] = Cell(start, mark - start)
            cell, start, separators = cell + 1, mark + 1, separators & (separators - 1)
        if not stops:
            block += 64
            continue
        mark = block + trailing_zeros(stops)
        if likely(mark[0] == self.newline):
            cell[0] = Cell(start, mark - start - (mark > start and (mark - 1)[0] == b"\r"))
            break
        if skip_spaces(start, mark) == mark:  # Elsewhere a quote is text, as in 5" nail.
            mark = split_quoted(self, mark + 1, cell)
            if mark[0] == self.newline:
                break
            cell, start = cell + 1, mark + 1
        block = mark + 1
    self.cursor = mark + 1
    self.line += 1
    return cell - self.cells + 1 + dropped


cdef const char* split_quoted(DelimitedReader self, const char* text, Cell* cell) noexcept nogil:
    """Read the cell whose text starts after a quote, and return the separator or line end."""
    cdef const char* mark
    cdef Marks marks = marks_from(text)
    cdef bint escapes = False
    while True:
        mark = next_mark(&marks, self.separator, self.newline, b'"', 0)
        if mark[0] == b'"':
            if mark[1] != b'"':
                break
            escapes = True
            next_mark(&marks, self.separator, self.newline, b'"', 0)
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
        mark = next_mark(&marks, self.separator, self.newline, b'"', 0)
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
        raise BadRow("a quote opens and never closes", None, False)
    spanning = f" (a quoted cell makes it {lines:,} lines long)" if lines > 1 else ""
    if self.flaw == TEXT_AFTER_QUOTE:
        raise BadRow(f'the row has text after a closing quote{spanning}; inside quotes, write ""')
    cells = "one cell" if count == 1 else f"{count:,} cells"
    raise BadRow(f"the row has {cells} instead of {self.width:,}{spanning}")
