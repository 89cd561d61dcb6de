"""Crosses as users write them: "site:device", "C*:C*", or ("site", "device")."""

from collections.abc import Collection, Sequence

from _streamcore.linear.features import pattern_matches
from streamcore.errors import nearest

Crosses = str | Sequence[str | Sequence[str | int]]


def parse_crosses(crosses: Crosses) -> list[list[str]]:
    parsed = []
    for cross in [crosses] if isinstance(crosses, str) else crosses:
        parts = [
            str(part).strip() for part in (cross.split(":") if isinstance(cross, str) else cross)
        ]
        if len(parts) < 2 or not all(parts):
            raise ValueError(f"a cross names two or more columns, as in site:device, not {cross!r}")
        parsed.append(parts)
    return parsed


def check_crosses(crosses: Crosses, names: Collection[str], unused: Collection[str] = ()) -> None:
    """Refuse a cross with a part that matches none of the features' names."""
    for cross in parse_crosses(crosses):
        for part in cross:
            if part == "*" or any(pattern_matches(part, name) for name in names):
                continue
            if any(pattern_matches(part, name) for name in unused):
                raise ValueError(
                    f"the cross {':'.join(cross)} needs {part!r}, which is not a feature; "
                    f"to make it one, use --role {part}=category"
                )
            raise ValueError(
                f"the cross {':'.join(cross)} names no column {part!r}; {nearest(part, names)}"
            )
