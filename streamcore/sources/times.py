"""Times and durations as people write them. Inside, both are microseconds."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from numbers import Real
from typing import Any

from _streamcore.reading.encoder import epoch_time
from _streamcore.reading.numbers import read_numbers
from streamcore.errors import InputError
from streamcore.schema.sample import Profile

UNITS = {
    "ns": 1e-3,
    "us": 1.0,
    "ms": 1e3,
    "s": 1e6,
    "m": 6e7,
    "h": 3.6e9,
    "d": 8.64e10,
    "w": 6.048e11,
}
ORDERS = ("day-first", "month-first")

_UNIT_WORDS = {"sec": "s", "second": "s", "min": "m", "minute": "m", "hr": "h", "hour": "h"}
_UNIT_WORDS |= {"day": "d", "week": "w"}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NO_DATE = datetime(1, 1, 1)
_NUMERIC_DATE = r"(\d\d?)([-/.])(\d\d?)\2\d{2,4}(?!\d)"


def parse_span(value: Any, option: str) -> int | str:
    """A number of rows as an int, or a duration in one standard spelling, such as '1800s'."""
    if isinstance(value, timedelta):
        microseconds = value / timedelta(microseconds=1)
    elif re.fullmatch(r"\d[\d_]*(\.0)?", text := str(value).strip().lower()):
        return int(text.removesuffix(".0"))
    else:
        parts = re.findall(r"(\d*\.?\d+)\s*([a-z]+)", text)
        units = [u if u in UNITS else _UNIT_WORDS.get(u.removesuffix("s"), "") for _, u in parts]
        whole = re.fullmatch(r"(?:\d*\.?\d+\s*[a-z]+\s*)++", text) and all(units)
        amounts = zip(parts, units, strict=True)
        microseconds = sum(float(n) * UNITS[u] for (n, _), u in amounts) if whole else -1
    if not 0 <= microseconds < 9e15:
        raise ValueError(
            f"{option} must be a number of rows, or a duration such as 90s, 30m, 6h or 7d, "
            f"not {value!r}"
        )
    return f"{microseconds / 1e6:.6f}".rstrip("0").rstrip(".") + "s"


def span_length(span: int | str) -> float:
    """Rows, or microseconds."""
    return span if isinstance(span, int) else round(float(span[:-1]) * 1e6)


def show_time(microseconds: float) -> str:
    return (_EPOCH + timedelta(microseconds=microseconds)).isoformat().replace("+00:00", "Z")


class TimeReader:
    """`time_format` is the unit of numbers, the order of dates, a strptime pattern, or None.

    A time without a zone is in UTC, wherever the program runs.
    """

    def __init__(self, time_format: str | None = None) -> None:
        self.format = time_format or ""
        if self.format and "%" not in self.format and self.format not in (*UNITS, *ORDERS):
            raise ValueError(
                f"--time-format must be a unit ({', '.join(UNITS)}), {' or '.join(ORDERS)}, or a "
                f"pattern such as %Y%m%d%H, not {time_format!r}"
            )
        #: The encoder's `time_unit`.
        self.unit = math.nan if "%" in self.format else UNITS.get(self.format, 0.0)

    def __call__(self, text: str) -> float:
        if "%" in self.format:
            return _microseconds(datetime.strptime(text, self.format))
        try:
            return _microseconds(datetime.fromisoformat(text))
        except ValueError:
            return _microseconds(self._spelled(text))

    def _spelled(self, text: str) -> datetime:
        from dateutil import parser, tz

        def zone(name: str | None, offset: int | None) -> Any:
            if name is not None and offset is None:
                raise ValueError(f"the zone {name} is ambiguous; write an offset such as +01:00")
            return None if offset is None else tz.tzoffset(name, offset)

        numeric = re.match(_NUMERIC_DATE, text)
        day_first = numeric is not None and (
            self.format == "day-first" or (not self.format and numeric[2] == ".")
        )
        if numeric is not None and not day_first and self.format != "month-first":
            raise ValueError(_ambiguous(text))
        try:
            moment = parser.parse(text, default=_NO_DATE, dayfirst=day_first, tzinfos=zone)
        except (ValueError, OverflowError) as error:
            cause = f": {error}" if "zone" in str(error) else ""
            raise ValueError(f"{text!r:.60} is not a time{cause}") from None
        # dateutil swaps day and month rather than fail, and fills in what is absent.
        if moment.year == 1 or (numeric and moment.day != int(numeric[1 if day_first else 3])):
            raise ValueError(
                f"{text!r:.60} is not a whole date{(numeric and ' in that order') or ''}"
            )
        return moment

    def moment(self, value: Any) -> float:
        """A time given in an option or a call."""
        if isinstance(value, datetime):
            return _microseconds(value)
        if isinstance(value, date):
            value = value.isoformat()
        number = float(value) if isinstance(value, Real) else read_numbers([str(value)])[0]
        if number is None:
            return TimeReader(self.format if self.format in ORDERS else None)(str(value).strip())
        if not math.isfinite(number):
            raise ValueError(f"{value!r} is not a time")
        return self(str(value)) if "%" in self.format else epoch_time(number, self.unit)


def _microseconds(moment: datetime) -> float:
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    return (since.days * 86400 + since.seconds) * 1e6 + since.microseconds


def _ambiguous(text: str) -> str:
    return (
        f"{text!r} could have the day or the month first; "
        "choose with --time-format day-first or --time-format month-first"
    )


def infer_time_format(profiles: Sequence[Profile]) -> str | None:
    """The order of dates if the head shows it. Numbers that only look like epochs are refused."""
    for profile in profiles:
        numbers = profile.numbers
        if not numbers:
            continue
        first = next(iter(profile.counts))
        packed = r"(19|20)\d\d(0[1-9]|1[012])(0[1-9]|[12]\d|3[01])(\d\d\d\d(\d\d)?)?"
        if all(re.fullmatch(packed, text) for text in profile.counts):
            raise InputError(
                f"column {profile.name!r} has times such as {first}, which may be packed dates; "
                f"choose with --time-format {'%Y%m%d%H%M%S'[: len(first) - 2]} or --time-format s"
            )
        if (
            min(numbers) > 30_000
            and max(numbers) < min(60_000, min(numbers) + 400)
            and not profile.whole
        ):
            raise InputError(
                f"column {profile.name!r} has times such as {first}, which may be a spreadsheet's "
                "days; choose with --time-format d or --time-format s"
            )
    texts = (text for profile in profiles for text in profile.words)
    dates = [match for text in texts if (match := re.match(_NUMERIC_DATE, text))]
    if any(int(match[1]) > 12 for match in dates):
        return "day-first"
    return "month-first" if any(int(match[3]) > 12 for match in dates) else None
