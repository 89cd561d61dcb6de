"""Labels as users spell them, and the class numbers that kernels work with."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import BadRow
from _streamcore.core.learner import MAX_CLASSES
from _streamcore.reading.numbers import read_numbers

Label = bool | int | float | str

_WORDS = dict.fromkeys(("true", "yes", "t", "y"), True)
_WORDS |= dict.fromkeys(("false", "no", "f", "n"), False)
_NUMBERS = {1: True, 0: False, -1: False}


def plain_label(label: Any) -> Label | None:
    """The label as a built-in value, or None if it is missing."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, str):
        return label.strip() or None
    if isinstance(label, float) and math.isinf(label):
        raise BadRow("the label is infinite")
    if isinstance(label, int | float):
        return None if label != label else label
    if label is None or type(label).__name__ == "NAType":
        return None
    raise BadRow(f"a label must be a number, a string or a bool, not {type(label).__name__}")


def label_from_text(text: str) -> Label:
    """Files have no types: there, 3 and 3.0 are the integer."""
    (number,) = read_numbers([text])
    if number is None or not math.isfinite(number) or abs(number) >= 2**53:
        return text
    return int(number) if number.is_integer() else number


def identity(label: Label) -> Label:
    """The same for all spellings of a label: 1, 1.0 and "1"; "Up" and "UP"."""
    return label_from_text(label.casefold()) if isinstance(label, str) else label


def truth(label: Label) -> bool | None:
    """The meaning of 0/1, -1/1, true/false and yes/no; None for any other label."""
    key = identity(label)
    return _WORDS.get(key) if isinstance(key, str) else _NUMBERS.get(key)  # type: ignore[arg-type]


def means_missing(label: Label) -> bool:
    """Whether the label is a word such as NA."""
    number = read_numbers([label])[0] if isinstance(label, str) else None
    return number is not None and math.isnan(number)


def sort_key(label: Label) -> tuple[bool, Any]:
    key = identity(label)
    return isinstance(key, str), key


def label_number(label: Any) -> float:
    """A regression label as a float, NaN if it is missing."""
    try:
        number = read_numbers([label])[0] if isinstance(label, str) else float(label)
    except (TypeError, OverflowError):
        number = math.nan if plain_label(label) is None else None
    if number is None or math.isinf(number):
        raise BadRow(f"the label {label!r} is not a finite number")
    return number


def label_tokens(labels: NDArray[Any]) -> NDArray[np.int64]:
    """An integer for each label, which no different label has."""
    if labels.dtype.kind == "f":
        return np.ascontiguousarray(labels, np.float64).view(np.int64)
    whole = labels if labels.dtype.kind in "biu" else group_labels(labels)[1]
    return np.ascontiguousarray(whole, np.int64)


def group_labels(labels: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each distinct label, in order, and each row's index among those."""
    if labels.dtype.kind in "biu" and len(labels) and 0 <= labels.min() <= labels.max() < 2**16:
        # Small integers are their own places, so nothing is searched for.
        present = np.flatnonzero(np.bincount(labels := labels.astype(np.intp, copy=False)))
        if len(present) <= 16:
            firsts = np.array([np.argmax(labels == label) for label in present])
            groups = np.zeros(present[-1] + 1, np.intp)
            groups[present[np.argsort(firsts)]] = np.arange(len(present))
            return np.sort(firsts), groups.take(labels)
    if labels.dtype.kind == "O":
        seen: dict[Any, int] = {}
        labels = np.array([seen.setdefault(y, len(seen)) for y in labels.tolist()], np.intp)
    # Sorting every label is slow, and the first few rows mostly show them all.
    for head in labels[:2048], labels:
        distinct, firsts = np.unique(head, return_index=True)
        places = np.minimum(np.searchsorted(distinct, labels), len(distinct) - 1)
        if np.array_equal(distinct[places], labels):
            break
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order)[places]


class Classes:
    """The labels by class number.

    A two-class model has two places, None until they are taken. Yes-or-no labels are stored as
    False and True and take their own places, so that class 1 is the positive one.
    """

    def __init__(self, labels: Sequence[Label | None], two: bool) -> None:
        self.two = two
        self.labels = list(labels) or [None] * (2 * two)
        if len(self.labels) > (2 if two else MAX_CLASSES):
            raise ValueError("too many classes")
        self._numbers = {identity(k): i for i, k in enumerate(self.labels) if k is not None}

    def number(self, label: Label, add: bool = True) -> float:
        """The label's class number. A new label gets one if `add`, and otherwise NaN."""
        yes_or_no = self.two or [*map(repr, self.labels[:2])] == ["False", "True"]
        meaning = truth(label) if yes_or_no else None
        if meaning is not None and identity(label) not in self._numbers:
            label = meaning
        if (known := self._numbers.get(identity(label))) is not None:
            return known
        if means_missing(label) and not any(isinstance(key, str) for key in self._numbers):
            return math.nan
        if self.two and None not in self.labels:
            first, second = self.labels
            raise BadRow(
                f"{label!r} is a third label, but the classes are {first!r} and {second!r}"
            )
        if len(self.labels) == MAX_CLASSES:
            raise BadRow(
                f"{label!r} would be one class more than the limit of {MAX_CLASSES:,}", None, False
            )
        if not add:
            return math.nan
        if not self.two:
            self.labels.append(None)
        own_place = meaning is not None and self.labels[meaning] is None
        place = int(bool(meaning)) if own_place else self.labels.index(None)
        self.labels[place], self._numbers[identity(label)] = label, place
        return place

    def shown(self) -> list[Label]:
        """The labels as predictions name them. A free place shows as False or True."""
        if self.two and self.labels[1] is None and not isinstance(self.labels[0], bool | None):
            return [self.labels[0]]
        return [bool(i) if label is None else label for i, label in enumerate(self.labels)]
