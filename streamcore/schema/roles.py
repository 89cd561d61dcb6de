"""Guess one column's role from its name and its first cells. Labels play no part here."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, pairwise

from streamcore.errors import InputError
from streamcore.schema.columns import Column, NumberStyle
from streamcore.schema.sample import LIST_CELL, Profile

_ID_WORDS = {
    "id",
    "ids",
    "uid",
    "uuid",
    "guid",
    "ip",
    "zip",
    "zipcode",
    "code",
    "sku",
    "key",
    "hash",
}
# Things that recur, even if the head of a large log never shows the same one twice.
_ENTITIES = {
    *("ad", "advertiser", "app", "banner", "brand", "browser", "campaign", "category", "channel"),
    *("city", "cookie", "country", "creative", "customer", "device", "domain", "ip", "item"),
    *("movie", "os", "placement", "product", "publisher", "region", "site", "store", "uid", "user"),
}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "at", "t"}

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(19|20)\d\d|\d\d?/\d\d?/\d\d"
    rf"|(\w{{3}},? )?(\d\d?[ /-]{_MONTH}[ /-]\d{{2,4}}|{_MONTH} +\d\d?,? \d{{2,4}}))([ T:,].*)?"
    r"|\d\d?:\d\d:\d\d.*"
)
_WITH_UNIT = r"[$€£¥] ?-?[\d,.]+|-?[\d,]*[.,]\d+ ?[^\W\d]{1,4}|-?[\d,.]+ ?[%$€£¥]"
_BOOLEANS = {"true", "True", "TRUE", "false", "False", "FALSE"}
_SPARSE_BELOW = 0.1  # of the rows; a column that is filled less often has no feature for "missing"


def guess_role(profile: Profile, style: NumberStyle, regression: bool) -> tuple[Column, bool]:
    """The column, and whether that is settled or should be asked again of a longer head."""
    name, words = profile.name, _name_words(profile.name)
    if LIST_CELL in profile.counts:
        return Column(name, "set", "lists"), True
    if not profile.numbers and not profile.words:
        role = "mixed" if style == "buckets" else "any"
        return Column(name, role, "blank at the start; may hold anything", omits="missing"), False
    if not profile.is_numeric:
        return _text_role(profile, words)
    if _is_time(profile, words):
        return Column(name, "time", "timestamps"), True
    if profile.whole and _counts_rows(profile, words):
        return Column(name, "row id", "numbers the rows"), True
    if profile.whole and (_names_ids(words) or min(map(abs, profile.numbers)) >= 1e15):
        if _never_repeats(profile, words):
            return Column(name, "row id", "no value repeats"), False
        return Column(name, "category", "integer ids", numeric=True), True
    return _number_role(profile, style, regression), len(profile.numbers) > 1


def complete(column: Column, profile: Profile, decide_omits: bool = True) -> Column:
    """Fill in what a role needs and the column leaves open."""
    if column.role == "number" and not column.scale:
        column = _scaled(column, profile)
    if column.role == "set" and not column.separator:
        column = column._replace(separator=_tag_separator(profile, ",|; ") or "")
    if column.role == "category" and not _BOOLEANS.isdisjoint(profile.counts):
        column = column._replace(booleans=True)
    if decide_omits and profile.filled < _SPARSE_BELOW * len(profile.cells):
        column = column._replace(omits="missing")
    return column


def _name_words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower())


def _names_ids(words: list[str]) -> bool:
    last = words[-1] if words else ""
    glued = last.endswith("id") and last[:-2] in _ENTITIES
    return last in _ID_WORDS or glued or (len(words) == 1 and last in _ENTITIES)


def _never_repeats(profile: Profile, words: list[str]) -> bool:
    recurs = any(word.removesuffix("id") in _ENTITIES or word in _ENTITIES for word in words)
    enough = profile.filled >= 100 or (profile.filled > 2 and _names_ids(words))
    return enough and not recurs and len(profile.counts) == len(profile.cells)


def _mostly(pattern: str, texts: Iterable[str]) -> bool:
    """Whether nine in ten of the first few texts match."""
    first = [text for text, _ in zip(texts, range(30), strict=False)]
    misses = 0
    for text in first:
        misses += len(text) > 60 or not re.fullmatch(pattern, text, re.IGNORECASE)
        if misses > len(first) / 10:
            return False
    return bool(first)


def _text_role(profile: Profile, words: list[str]) -> tuple[Column, bool]:
    name, texts = profile.name, profile.words
    # Ids are the common case, and need none of the patterns.
    if not "".join(texts[:30]).isalnum():
        if _mostly(_DATE, texts):
            return Column(name, "time", "dates"), True
        if len(texts) >= min(20, profile.filled / 2) and _mostly(_WITH_UNIT, texts):
            raise InputError(
                f"column {name!r} has numbers with a unit, such as {texts[0]!r}; remove the unit, "
                f"or keep them as names with --role {name}=category"
            )
    if not "".join(texts).isalnum():
        if separator := _tag_separator(profile, "|;,"):
            return Column(name, "set", f"tags between {separator!r}", separator=separator), True
        lengths = sum((text.count(" ") + 1) * profile.counts[text] for text in texts)
        if lengths >= 3 * profile.filled and len(texts) > max(20, profile.filled / 4):
            return Column(name, "text", "free text"), True
    if _never_repeats(profile, words):
        return Column(name, "row id", "no value repeats"), False
    return Column(name, "category", "text"), True


def _tag_separator(profile: Profile, candidates: str) -> str | None:
    """The character that splits the cells into varying numbers of recurring tags."""
    texts = list(profile.counts)[:1000]
    for separator in candidates:
        split = [[tag.strip("[]{}()'\" ") for tag in text.split(separator)] for text in texts]
        lengths = Counter(map(len, split))
        tags = Counter(tag for cell in split for tag in cell)
        bracketed = all(text[0] + text[-1] == "[]" for text in texts)
        # "Portland, OR" is one value: it has the same two parts every time.
        varied = len(lengths) > 1 or separator != "," or min(lengths, default=0) > 2
        recurring = len(tags) <= 0.7 * tags.total() and all(tag.count(" ") < 3 for tag in tags)
        if (bracketed and separator == ",") or (
            lengths[1] < 0.8 * len(texts) and varied and recurring
        ):
            return separator
    return None


def _is_time(profile: Profile, words: list[str]) -> bool:
    low, high = min(profile.numbers), max(profile.numbers)
    named = bool(words) and words[-1] in _TIME_WORDS
    for unit in 1, 1e3, 1e6, 1e9:
        # Between 1995 and 2065. Ids of this size would be spread over all of it.
        if low > 8e8 * unit and high < 3e9 * unit:
            return named or (high - low < 1e8 * unit and not _names_ids(words))
    return named and high > max(low, 1) and all(a <= b for a, b in pairwise(profile.in_order()))


def _counts_rows(profile: Profile, words: list[str]) -> bool:
    if len(profile.numbers) < max(3, len(profile.cells)):
        return False
    steps = {b - a for a, b in pairwise(profile.in_order())}
    index_like = words[-1:] in ([], ["id"], ["index"], ["unnamed"], ["row"])
    return min(steps) > 0 and (index_like or len(profile.cells) >= 20)


def _number_role(profile: Profile, style: NumberStyle, regression: bool) -> Column:
    name, numbers = profile.name, profile.numbers
    if style == "raw":
        return Column(name, "value", "numbers, as they are")
    if style == "scaled":
        return Column(name, "number", "numbers")
    omits = "zero" if numbers[0] > 0.9 * len(profile.cells) else ""
    low, middle, high = _quantiles(numbers, (0.01, 0.5, 0.99))
    long_tail = high - middle > 3 * (middle - low)
    if len(numbers) == 1:
        return Column(
            name, "count", "one number so far", exact=bool(low) and profile.whole, omits=omits
        )
    if not profile.whole:
        if low >= 0 and high > 8 * middle > 0:
            return _scaled(Column(name, "count", "decimals with a long tail"), profile)
        return Column(name, "number", "decimals")
    if _is_rough(numbers):
        column = Column(name, "category", "integers with no smooth order, like ids", numeric=True)
    elif long_tail or len(numbers) == 2:
        column = Column(name, "count", "integers, mostly small", omits=omits)
    elif len(numbers) > 0.8 * numbers.total() > 100:
        return Column(name, "number", "integers that rarely repeat")
    else:
        why = "integers that may be ids or amounts"
        return _scaled(Column(name, "count", why, exact=True), profile)
    return _scaled(column, profile) if regression and len(numbers) > 2 else column


def _is_rough(numbers: Counter[float]) -> bool:
    """Whether values repeat far more than they border on each other, as ids do and counts do not.

    Values below 4 have a bucket each anyway, and one spike may be a cap or a default.
    """
    large = [(n * (n - 1), value) for value, n in numbers.items() if abs(value) >= 4]
    spike = max(large, default=(0, 0))
    if len(large) > 20:
        large = [pair for pair in large if pair is not spike]
    same = sum(pairs for pairs, _ in large)
    adjacent = sum(numbers[v] * (numbers[v - 1] + numbers[v + 1]) for _, v in large) / 2
    return same > 2 * adjacent + 20


def _quantiles(numbers: Counter[float], shares: Iterable[float]) -> list[float]:
    values = sorted(numbers)
    seen = list(accumulate(map(numbers.__getitem__, values)))
    # From ten values on, the outermost never counts, so that one wild value decides nothing.
    margin = seen[-1] >= 10
    ranks = (min(max(share * seen[-1], margin), seen[-1] - 1 - margin) for share in shares)
    return [values[bisect_right(seen, rank)] for rank in ranks]


def _scaled(column: Column, profile: Profile) -> Column:
    """With a centre and a scale, rounded so that they hardly depend on the sample."""
    numbers = profile.numbers or Counter([0.0])
    low, high = _quantiles(numbers, (0.01, 0.99))
    if low == high:
        low, high = min(numbers), max(numbers)
    span, rows = high / 2 - low / 2, numbers.total()
    if not span:
        return column._replace(center=low, scale=abs(low) or 1.0)
    # In units of the span, no square overflows.
    shares = [((min(max(v, low), high) / 2 - low / 2) / span, n / rows) for v, n in numbers.items()]
    mean = sum(value * share for value, share in shares)
    deviation = math.sqrt(sum((value - mean) ** 2 * share for value, share in shares))
    scale = 2.0 ** min(round(math.log2(deviation) + math.log2(span) + 1), 1000)
    center = round((low * (1 - mean) + high * mean) / scale * 2) / 2 * scale
    return column._replace(center=center + 0.0, scale=scale)
