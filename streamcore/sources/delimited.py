"""CSV and TSV as people save them: the separator, the header and the decimal mark are found."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from _streamcore.reading.delimited import DelimitedReader
from _streamcore.reading.encoder import Encoder, Kind
from _streamcore.reading.numbers import read_numbers
from streamcore.errors import InputError, nearest
from streamcore.models.labels import truth
from streamcore.schema.columns import MAX_COLUMNS, Column, Names, Schema
from streamcore.schema.plan import Plan
from streamcore.schema.sample import Sample
from streamcore.sources.base import Parser, ReadOptions
from streamcore.sources.stream import ByteStream
from streamcore.sources.text import GLANCE_BYTES, ChunkParser, StreamSource, as_chunk

SEPARATORS = "\t;,|"  # On a tie the earlier wins: commas also occur in numbers, and bars in tags.
NO_SEPARATOR = "\x1f"  # For a file of one column, whose cells may hold any of those.
SHAPE_ROWS = 50
POINT_ROWS = 1000
TRIED_LINES, TRIAL_ROWS = 200, 4

# 1,234 could be either kind of number. These could not.
_DECIMAL = (
    r"(?m)^[-+]?(?:\d[\d{1}\u00a0\u202f]*{0}(?:\d\d?|\d{{4,}}|\d+[eE][-+]?\d+)"
    r"|(?:0|\d{{4,}}|\d+{1}\d+){0}\d+)$"
)
_AMBIGUOUS = r"(?m)^[-+]?[1-9]\d{{0,2}}{0}\d{{3}}$"


class HeadRow(NamedTuple):
    line: int
    end: int
    cells: list[str]


class DelimitedSource(StreamSource):
    def __init__(self, stream: ByteStream, options: ReadOptions) -> None:
        super().__init__(stream)
        self.separator = options.separator or self._find_separator(options.schema)
        rows = self._split(self.separator, SHAPE_ROWS)
        if not rows:
            raise InputError(f"{self.name} is empty")
        self.width = _usual_width(rows)[1]
        if self.width > MAX_COLUMNS:
            raise InputError(f"{self.name} has more than {MAX_COLUMNS:,} columns")
        header = self._find_header(rows, options)
        self.has_header = header is not None
        if header is None:
            self.names = self._positions(options, rows)
        else:
            self._take_header(header, [row for row in rows if row.line > header.line])
        if (twice := Names(self.names).repeated()) is not None:
            raise InputError(f"{self.name}: two columns are named {twice!r}")
        self.point = options.decimal or self._find_point()

    def _split(self, separator: str, rows: int, width: int = MAX_COLUMNS) -> list[HeadRow]:
        lines = rows + 10
        while True:
            text = self.head_rows(lines)
            found = self._rows_in(text, separator, rows + 1, width)
            # Blank lines and quoted line ends make rows fewer than lines.
            if len(found) > rows or text.count(self.newline.encode()) <= lines:
                return found[:rows]
            lines *= 4

    def _rows_in(self, text: bytes, separator: str, rows: int, width: int) -> list[HeadRow]:
        text = text[: text.rfind(self.newline.encode()) + 1]
        reader = DelimitedReader(Encoder([]), separator, min(width, len(text)), (), self.newline)
        return [HeadRow(*row) for row in reader.split(as_chunk(text), len(text), rows)]

    def _count_rows(self, text: bytes) -> int:
        return len(self._rows_in(text, self.separator, len(text), 1))

    def _row_start(self, position: int) -> int:
        """A line may start within quotes. Mostly, the rows that seem to follow it are ragged."""
        start = super()._row_start(position)
        text, skipped = self.stream.read_at(start, GLANCE_BYTES), 0
        for _ in range(TRIED_LINES if b'"' in text else 0):
            rows = self._rows_in(text[skipped:], self.separator, TRIAL_ROWS, self.width)
            if rows and all(len(row.cells) == self.width for row in rows):
                return start + skipped
            if not (skipped := text.find(self.newline.encode(), skipped) + 1):
                break
        return start

    def _find_separator(self, schema: Schema | None) -> str:
        start = self.head_rows(SHAPE_ROWS)
        first_line = start.split(self.newline.encode(), 1)[0].decode(errors="replace").strip('"\r')
        if schema and schema.has_header and schema.names.place(first_line) is not None:
            return NO_SEPARATOR
        if start[:4].lower() == b"sep=" and start[5:6] in b"\r\n":  # Excel's hint.
            return chr(start[4])
        present = [separator for separator in SEPARATORS if separator.encode() in start]
        if len(present) < 2:
            return (present or [","])[0]
        return max(present, key=lambda mark: _usual_width(self._split(mark, SHAPE_ROWS))[0])

    def _find_header(self, rows: list[HeadRow], options: ReadOptions) -> HeadRow | None:
        schema, label = options.schema, options.landmark
        if options.header is False or (options.header is None and schema and not schema.has_header):
            return None
        if schema is not None and schema.has_header:
            header = max(
                rows,
                key=lambda row: sum(
                    schema.names.place(c) is not None
                    for c in row.cells
                    if not c.isdecimal() or row is rows[0]
                ),
            )
            if all(schema.names.place(cell) is None for cell in header.cells):
                raise InputError(
                    f"{self.name} has no header with the model's columns, "
                    f"such as {schema.columns[0].name!r}"
                )
            return header
        full = [row for row in rows if len(row.cells) in (self.width, self.width - 1)] or rows
        if isinstance(label, str) and not label.isdecimal():
            for row in *full, *rows:
                if Names(row.cells).place(label) is not None:
                    return row
            self._refuse_label(label, full)
        # A title that was saved from a spreadsheet is padded with blank cells.
        first = next((row for row in full if _is_header(row, full, label)), None)
        titles = [row for row in rows if first is not None and row.line < first.line]
        if first is not None and all(_is_title(row, self.width) for row in titles):
            return first
        return full[0] if options.header else None

    def _refuse_label(self, label: str, rows: list[HeadRow]) -> NoReturn:
        if "\ufffd" in "".join(rows[0].cells):
            raise InputError(f"{self.name} is not UTF-8; name its encoding with --encoding")
        header = next((row for row in rows if _is_header(row, rows, None)), None)
        if header is None and any(read_numbers(rows[0].cells)[i] is not None for i in (0, -1)):
            raise InputError(
                f"{self.name} has no header, so it has no column {label!r}; "
                "give the column's position, from 0"
            )
        names = (header or rows[0]).cells
        raise InputError(f"{self.name} has no column {label!r}; {nearest(label, names)}")

    def _take_header(self, header: HeadRow, rows: list[HeadRow]) -> None:
        if "\ufffd" in "".join(header.cells):
            raise InputError(
                f"{self.place(header.line + 1)}: the header is not UTF-8; "
                "name the file's encoding with --encoding"
            )
        names = header.cells
        # A separator may end every line, or every line but the header.
        ends_blank = bool(rows) and not any(
            row.cells[-1] for row in rows if len(row.cells) == self.width
        )
        self.width = len(names) + (ends_blank and self.width == len(names) + 1)
        if not names[-1] and (ends_blank or not rows):
            names = names[:-1]
        self.names = [name or str(place) for place, name in enumerate(names)]
        self.first_line += self.stream.head(header.end).count(self.newline.encode())
        self.stream.skip(header.end)

    def _positions(self, options: ReadOptions, rows: list[HeadRow]) -> list[str]:
        if options.schema is None:
            return [str(place) for place in range(self.width)]
        columns = options.schema.columns
        unlabelled = [column for column in columns if column.role != "label"]
        widths = (
            (self.width,) if any(row.cells[-1] for row in rows) else (self.width, self.width - 1)
        )
        if layouts := [known for known in (columns, unlabelled) if len(known) in widths]:
            # A blank last cell may be a column, or only a separator at the end of each line.
            return [column.name for column in min(layouts, key=lambda known: _misfits(known, rows))]
        raise InputError(
            f"{self.name} has {self.width:,} columns and no header, "
            f"but the model has {len(columns):,}"
        )

    def _find_point(self) -> str:
        """The decimal mark. Only a comma within a cell, or a semicolon between, casts doubt."""
        if self.separator == "," or (
            b"," not in self.head_rows(POINT_ROWS) and self.separator != ";"
        ):
            return "."
        cells = "\n".join(c for row in self._split(self.separator, POINT_ROWS) for c in row.cells)
        commas, points = (
            re.findall(_DECIMAL.format(*marks), cells) for marks in [(",", "."), ("[.]", ",")]
        )
        if commas or points:
            # Tags such as 3,14 may stand beside decimal points; decimal commas beside versions.
            return "," if len(commas) > len(points) else "."
        mark = "," if "," in cells else "[.]"
        if doubtful := re.search(_AMBIGUOUS.format(mark), cells):
            raise InputError(
                f"{self.name}: {doubtful[0]!r} could have a decimal mark or a thousands separator; "
                "choose with --decimal . or --decimal ,"
            )
        return "."

    def sample(self, rows: int) -> Sample:
        found = self._split(self.separator, rows, self.width)
        whole = [row.cells for row in found if len(row.cells) == self.width]
        if found and not whole:
            raise InputError(
                f"{self.place(self.first_line + found[0].line)}: the row does not have "
                f"{self.width:,} cells, as the header does"
            )
        # Ragged rows and repeats of the header are reported when they are read. Until then they
        # stand as blank rows, and decide nothing.
        whole = [cells for cells in whole if not self.has_header or cells != self.names]
        whole += [[""] * self.width] * (len(found) - len(whole))
        columns: list[Sequence[str]] = list(zip(*whole, strict=True)) or [()] * self.width
        if self.point == ",":
            columns = [_with_points(column) for column in columns]
        return Sample(len(whole), dict(zip(self.names, columns, strict=False)))

    def parsers(self, plan: Plan) -> Callable[[], Parser]:
        columns, places = self._locate(plan, dict.fromkeys(self.names, Kind.ANY))
        # Among requests to score, a row of blanks is a request about which nothing is known.
        labelled = plan.label() is not None or (
            plan.schema is not None
            and any(c.role == "label" and c.name in self.names for c in plan.schema.columns)
        )

        def parser() -> Parser:
            encoder = plan.encoder(columns, self.point)
            reader = DelimitedReader(
                encoder, self.separator, self.width, places, self.newline, not labelled
            )
            return ChunkParser(self, reader)

        return parser


def _usual_width(rows: list[HeadRow]) -> tuple[int, int]:
    """How many rows have the most common width above one, and that width."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _misfits(columns: list[Column], rows: list[HeadRow]) -> int:
    """How many cells would be text where these columns expect a number or a yes-or-no label."""
    return sum(
        read_numbers([cell])[0] is None and truth(cell) is None
        for row in rows
        for column, cell in zip(columns, row.cells, strict=False)
        if column.numeric or column.role in ("label", "count", "number", "value")
    )


def _is_title(row: HeadRow, width: int) -> bool:
    return len(row.cells) < width or sum(map(bool, row.cells)) <= max(1, width // 2)


def _is_header(row: HeadRow, rows: list[HeadRow], label: str | int | None) -> bool:
    """Whether the row names the columns of the rows below it."""
    cells, below = row.cells, [other.cells for other in rows if other.line > row.line]
    if cells == [str(place) for place in range(len(cells))] and len(cells) > 2:
        return True  # The names that pandas gives.
    numbers = [n for cell, n in zip(cells, read_numbers(cells), strict=True) if cell]
    if _is_title(row, len(cells)) and len(cells) > 2:
        return False
    if label is not None and int(label) < len(cells):
        name, labels = (
            cells[int(label)],
            {other[int(label)] for other in below if len(other) > int(label)},
        )
        if not name or read_numbers([name])[0] is not None or name in labels:
            return False
        if truth(name) is not None and (len(name) > 1 or labels & {"n", "N", "f", "F"}):
            return False
        if all(number is not None for number in read_numbers(labels)):
            return True
    return all(number is None for number in numbers) and len(set(cells)) >= len(cells) - 1


def _with_points(cells: Sequence[str]) -> list[str]:
    numbers = read_numbers(cells, ",")
    return [
        repr(number) if number is not None and not cell.lstrip("-").isalnum() and cell else cell
        for cell, number in zip(cells, numbers, strict=True)
    ]
