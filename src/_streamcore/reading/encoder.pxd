# One encoding for every source. A reader opens a row, hands over each cell as text, an integer, a
# real number or missing, and closes the row. The `put_` functions take the index of the batch's
# next free entry and return the new one. The inline ones settle the common cells and leave the
# rest to the methods, which give the same result for any cell.
#
# As for hashing, the 8 bytes before the end of a text must be readable.

from libc.math cimport NAN, copysign, fabs, isfinite, log
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from _streamcore.core.batch cimport Batch, RowInfo, reserve
from _streamcore.core.hashing cimport absorb, bits_of, hash_start, key_from, load_word
from _streamcore.core.intrinsics cimport LAST_BYTES, unlikely
from _streamcore.reading.numbers cimport (
    digit_values, every_byte, join_digits, non_digits, parse_short,
)

cpdef enum Kind:
    # Features
    CATEGORY  # any text, as a token
    CODE      # a number, as a token
    COUNT     # a number, as the token of its magnitude
    NUMBER    # a number, centred and scaled
    VALUE     # a number, as it is
    MIXED     # COUNT for numbers, CATEGORY for the rest
    ANY       # VALUE for numbers, CATEGORY for the rest
    SET
    TEXT
    # Facts about the row
    CLASS_LABEL
    NUMBER_LABEL
    WEIGHT
    OFFSET
    TIME
    LABEL_TIME
    JOIN_KEY
    SEGMENT  # its `field` is its number among these

cpdef enum Missing:
    AS_TOKEN
    AS_NAN
    AS_NOTHING

cdef enum:
    LABEL_CACHE = 4096
    ENTRIES_PER_CELL = 2  # sets and texts reserve more themselves
    LINEAR_UP_TO = 8  # scales from the centre; further out a number grows logarithmically
    LARGEST_SCALED = 32

cdef enum Shortcut:
    NO_SHORTCUT
    TOKEN_SHORTCUT
    COUNT_SHORTCUT


cdef struct Column:
    Kind kind
    Shortcut shortcut
    uint32_t field
    uint32_t missing_key
    Missing missing
    bint skips_zero
    bint is_raw  # whether its cells go to the encoder's `raw_row`
    bint has_booleans  # whether TRUE and True are true
    char separator  # of a set
    double center
    double scale    # if not 0, a CODE or COUNT also yields its scaled value
    int index


cdef class Encoder:
    cdef Column* columns
    cdef readonly Py_ssize_t column_count
    cdef readonly list names
    cdef char point
    # Columns from these on all have the one shortcut, and exactly one entry each, of value 1.
    cdef Py_ssize_t first_count, first_token
    cdef const uint32_t* fields
    cdef bint uniform  # whether there are no other features
    cdef Batch batch
    cdef RowInfo* info
    # Cells that needed Python since the reader last reset this. When there are many, readers keep
    # the GIL instead of fighting over it for each.
    cdef Py_ssize_t python_calls

    cdef object label_code, read_time
    cdef double time_unit
    cdef uint64_t* label_hashes
    cdef double* label_codes
    cdef Py_ssize_t labels_cached
    cdef double byte_labels[256]  # the codes of labels of one byte, plus 1; 0 until they are met
    cdef uint64_t last_time_hash
    cdef double last_time
    cdef Py_ssize_t segment_count
    cdef object name_segment
    cdef uint64_t* named  # by segment column: how many keys were named, and then a set of them
    cdef dict raw_row
    cdef tuple buffers

    cdef Py_ssize_t put_any_text(self, const Column* column, const char* text, Py_ssize_t size,
                                 Py_ssize_t at) except -1 nogil
    cdef Py_ssize_t put_any_integer(self, const Column* column, int64_t value,
                                    Py_ssize_t at) except -1 nogil
    cdef Py_ssize_t put_real(self, const Column* column, double value,
                             Py_ssize_t at) except -1 nogil
    cdef Py_ssize_t put_missing(self, const Column* column, Py_ssize_t at) except -1 nogil
    cdef Py_ssize_t put_time(self, const Column* column, double time, Py_ssize_t at) except -1 nogil
    # One element of a list. Reserves its own room.
    cdef Py_ssize_t put_item(self, const Column* column, const char* text, Py_ssize_t size,
                             Py_ssize_t at) except -1 nogil
    cdef Py_ssize_t put_raw(self, const Column* column, object value, Py_ssize_t at) except -1
    cdef Py_ssize_t pack_raw_row(self, Py_ssize_t at) except -1 with gil

    # Close the open row as a rejected one.
    cdef int reject(self, object error) except -1
    cdef int refuse(self, const Column* column, const char* text, Py_ssize_t size,
                    const char* cause) except -1 with gil


cdef inline Py_ssize_t open_row(Encoder encoder, int64_t line) except -1 nogil:
    cdef Py_ssize_t at = encoder.batch.starts[encoder.batch.size]
    reserve_cells(encoder, at)
    encoder.info = &encoder.batch.infos[encoder.batch.size]
    encoder.info[0] = RowInfo(NAN, 1, 0, NAN, NAN, 0, line)
    return at


cdef inline int reserve_cells(Encoder encoder, Py_ssize_t at) except -1 nogil:
    return reserve(encoder.batch, at + ENTRIES_PER_CELL * encoder.column_count + 1)


cdef inline int close_row(Encoder encoder, Py_ssize_t at) except -1 nogil:
    if encoder.raw_row is not None:
        at = encoder.pack_raw_row(at)
    encoder.batch.size += 1
    encoder.batch.starts[encoder.batch.size] = at
    return 0


cdef inline Py_ssize_t put_entry(Batch batch, Py_ssize_t at, uint32_t key, uint32_t field,
                                 double value) noexcept nogil:
    batch.keys[at], batch.fields[at], batch.values[at] = key, field, value
    return at + 1


cdef inline uint32_t magnitude_key(const Column* column, double value) noexcept nogil:
    """Sign, exponent and one more bit: 0, 1, 2, 3, 4-5, 6-7, 8-11, ... at any scale."""
    return column.field + 1 + <uint32_t> (bits_of(value) >> 51)


cdef inline bint plain_token_key(const Column* column, const char* text, Py_ssize_t size,
                                 uint32_t* key) noexcept nogil:
    """The key of a token that needs no tidying, being all ASCII from '0' up.

    That of the empty text is the missing key, so blanks cost no branch.
    """
    cdef uint64_t word, odd = 0, h = hash_start(column.field)
    while unlikely(size > 8):
        word = load_word(text)
        odd |= (word - every_byte(b"0")) | word
        h = absorb(h, word)
        text += 8
        size -= 8
    word = load_word(text + size - 8) & LAST_BYTES[size]
    odd |= (word - (every_byte(b"0") & LAST_BYTES[size])) | word
    key[0] = key_from(absorb(h, word))
    return not odd & every_byte(0x80)


cdef inline bint plain_count_key(const Column* column, const char* text, Py_ssize_t size,
                                 uint32_t* key) noexcept nogil:
    """The key of a count of up to 8 digits, or of a blank."""
    if unlikely(size > 8):
        return False
    cdef uint64_t digits = digit_values(text, size)
    key[0] = count_key(column, join_digits(digits), size != 0)
    return not non_digits(digits)


cdef inline uint32_t count_key(const Column* column, double value, bint present) noexcept nogil:
    cdef uint32_t key = magnitude_key(column, value)
    return key ^ ((key ^ column.missing_key) & (<uint32_t> present - 1))


cdef inline bint put_byte_label(Encoder encoder, uint8_t byte) noexcept nogil:
    encoder.info.label = encoder.byte_labels[byte] - 1 if encoder.byte_labels[byte] else NAN
    return encoder.byte_labels[byte] != 0


cdef inline Py_ssize_t put_scaled(Encoder encoder, const Column* column, double value,
                                  Py_ssize_t at) noexcept nogil:
    if not column.scale:
        return at
    cdef double z = (value - column.center) / column.scale
    if unlikely(fabs(z) > LINEAR_UP_TO):
        z = copysign(
            min(LINEAR_UP_TO * (1 + log(fabs(z) / LINEAR_UP_TO)), <double> LARGEST_SCALED), z
        )
    # A zero is written and then overwritten, which is cheaper than a branch.
    return put_entry(encoder.batch, at, column.field, column.field, z) - (z == 0)


cdef inline bint holds_amounts(const Column* column) noexcept nogil:
    return NUMBER <= column.kind <= VALUE and not column.is_raw


cdef inline Py_ssize_t put_number(Encoder encoder, const Column* column, double value,
                                  Py_ssize_t at) except -1 nogil:
    if not (holds_amounts(column) and isfinite(value)):
        return encoder.put_real(column, value, at)
    if column.kind == NUMBER:
        return put_scaled(encoder, column, value, at)
    return put_entry(encoder.batch, at, column.field, column.field, value)


cdef inline Py_ssize_t put_text(Encoder encoder, const Column* column, const char* text,
                                Py_ssize_t size, Py_ssize_t at) except -1 nogil:
    cdef uint32_t key
    cdef double value
    if (column.shortcut == TOKEN_SHORTCUT and plain_token_key(column, text, size, &key)
            or column.shortcut == COUNT_SHORTCUT and plain_count_key(column, text, size, &key)):
        return put_entry(encoder.batch, at, key, column.field, 1)
    if column.kind == CLASS_LABEL and size == 1 and put_byte_label(encoder, text[0]):
        return at
    if holds_amounts(column) and size and parse_short(text, size, encoder.point, &value):
        return put_number(encoder, column, value, at)
    return encoder.put_any_text(column, text, size, at)


cdef inline Py_ssize_t put_integer(Encoder encoder, const Column* column, int64_t value,
                                   bint present, Py_ssize_t at) except -1 nogil:
    if column.shortcut == COUNT_SHORTCUT:
        return put_entry(encoder.batch, at, count_key(column, value, present), column.field, 1)
    if not present:
        return encoder.put_missing(column, at)
    if column.kind == CLASS_LABEL and 0 <= value <= 9 and put_byte_label(encoder, 48 + value):
        return at
    return encoder.put_any_integer(column, value, at)


cdef inline Py_ssize_t close_plain_run(Encoder encoder, Py_ssize_t at) noexcept nogil:
    """Complete the entries from `at` on of the columns with a shortcut, whose keys are written."""
    cdef Py_ssize_t i, count = encoder.column_count - encoder.first_count
    if not encoder.uniform or at == 0:
        for i in range(count):
            encoder.batch.fields[at + i] = encoder.fields[encoder.first_count + i]
            encoder.batch.values[at + i] = 1
    return at + count
