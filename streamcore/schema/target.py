"""What the head of the label column says about the task."""

from collections import Counter
from typing import Literal, NamedTuple

from _streamcore.core.learner import MAX_CLASSES
from streamcore.errors import InputError
from streamcore.models.labels import Label, identity, label_from_text, sort_key, truth
from streamcore.schema.sample import Profile

# Integer labels with more values than this, or with gaps, are amounts and not classes.
MOST_INTEGER_CLASSES = 20


class Target(NamedTuple):
    """`pair` is (negative, positive) if there are two classes; `negative` is then 0 or -1."""

    task: Literal["logistic", "softmax", "linear"]
    pair: tuple[Label, Label] | None = None
    negative: int = 0

    def is_positive(self, text: str) -> bool:
        positive = True if self.pair is None else self.pair[1]
        return (truth if isinstance(positive, bool) else identity)(text) == identity(positive)


def infer_target(
    profile: Profile, positive: Label | None = None, two: bool = False, any_classes: bool = False
) -> Target:
    """`two` and `any_classes` say what the model takes, whatever the head looks like."""
    labels: dict[Label, Label] = {}
    counts: Counter[Label] = Counter()
    for text, count in profile.counts.items():
        if profile.parsed[text] == profile.parsed[text]:  # Not NA.
            counts[identity(text)] += count
            labels.setdefault(identity(text), label_from_text(text))
    negative = -1 if counts[-1] > counts[0] else 0
    others = {key: n for key, n in counts.items() if truth(key) is None or key == -1 - negative}
    strays, total = sum(others.values()), counts.total()
    if strays and any_classes and len(counts) > 2:
        return Target("softmax")
    # A stray in a yes-or-no column is a bad row, and must not turn the task into another.
    # Labels 1 and 2 are a pair of their own, however rare the 2.
    few = strays <= max(total / 100, total >= 4) and len(others) <= 3 and len(counts) > len(others)
    if not strays or (few and counts.keys() != {1, 2}):
        return _two_classes([False, True], positive, negative)
    common = [key for key, _ in counts.most_common(2)]
    pair = len(counts) == 2 and not any(isinstance(key, float) for key in common)
    if pair or (two and len(counts) >= 2):
        return _two_classes([labels[key] for key in common], positive, negative)
    if two:
        raise InputError(
            f"the label {profile.name!r} is always {labels[common[0]]!r} in the first "
            f"{len(profile.cells):,} rows, so the other class is unknown; use 0 and 1"
        )
    if profile.is_numeric:
        numbers = profile.numbers
        dense = max(numbers) - min(numbers) + 1 == len(numbers) <= MOST_INTEGER_CLASSES
        even = min(numbers.values()) >= max(2, max(numbers.values()) / 100)
        return Target("softmax" if profile.whole and dense and even else "linear")
    if len(counts) > MAX_CLASSES or len(counts) > max(50, total / 2):
        raise InputError(
            f"the label {profile.name!r} has {len(counts):,} different texts in its first "
            f"{total:,} rows, such as {profile.words[0]!r}; is it the right column?"
        )
    return Target("softmax")


def _two_classes(pair: list[Label], positive: Label | None, negative: int) -> Target:
    first, last = sorted(pair, key=sort_key)
    if positive is None:
        # "no click" sorts after "click".
        swap = str(last).casefold().startswith(("no", "un")) and not isinstance(first, bool)
    elif (wanted := truth(positive) if last is True else identity(positive)) in [
        *map(identity, pair)
    ]:
        swap = wanted == identity(first)
    else:
        raise ValueError(f"--positive is {positive!r}, but the labels are {first!r} and {last!r}")
    return Target("logistic", (last, first) if swap else (first, last), negative)
