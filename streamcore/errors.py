"""The errors that users meet, and the checks of parameters that raise them."""

import math
from collections.abc import Iterable
from numbers import Integral, Real


class InputError(ValueError):
    """Data cannot be used. The message names the place and the cause."""


class ModelFileError(ValueError):
    """A file is not a whole, readable model."""


def nearest(name: object, known: Iterable[str]) -> str:
    """The end of an error message about an unknown name: the closest one, or those there are."""
    from difflib import get_close_matches

    spellings = {other.casefold(): other for other in known}
    if close := get_close_matches(str(name).casefold(), spellings, n=1):
        return f"did you mean {spellings[close[0]]!r}?"
    listed = ", ".join(map(repr, list(spellings.values())[:20])) or "none"
    return f"there are: {listed}{', ...' if len(spellings) > 20 else ''}"


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    choices = list(choices)
    if value not in choices:
        raise ValueError(f"unknown {name} {value!r}; {nearest(value, choices)}")


def check_number(
    name: str,
    value: object,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    below: float = math.inf,
    at_most: float = math.inf,
    whole: bool = False,
) -> None:
    """Refuse anything but a finite number within the given bounds."""
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        number = float(value)
        if above < number < below and at_least <= number <= at_most:
            return
    bounds = {"above": above, "at least": at_least, "below": below, "at most": at_most}
    wanted = " and ".join(f"{word} {at:,}" for word, at in bounds.items() if math.isfinite(at))
    kind = "a whole number" if whole else "a finite number"
    raise ValueError(f"{name} must be {f'{kind} {wanted}'.strip()}, not {value!r}")
