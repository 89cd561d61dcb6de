"""Which counts are too far from the recorded ones."""

from collections.abc import Iterator

from bench.gate.counting import IN_ALL, Counts

# One toolchain gives the kernels nearly the same counts on every run.
KERNEL_TOLERANCE = 0.05
# The rest varies with the versions of libraries. It is there to catch work that moves into Python.
OVERALL_TOLERANCE = 0.30
# Smaller differences come from set-up, and are no work per row.
KERNEL_SLACK, OVERALL_SLACK = 2_000, 300_000


def objections(recorded: Counts, counted: Counts) -> Iterator[str]:
    for name in recorded | counted:
        if name not in counted or name not in recorded:
            if not name.endswith(IN_ALL):
                yield f"{name} is {'new' if name in counted else 'gone'}"
            continue
        before, now = recorded[name], counted[name]
        change = f"{before:,} to {now:,} instructions ({now / max(before, 1) - 1:+.1%})"
        if name.endswith(IN_ALL):
            if now > before * (1 + OVERALL_TOLERANCE) + OVERALL_SLACK:
                yield f"{name} is slower: {change}"
        elif now > before * (1 + KERNEL_TOLERANCE) + KERNEL_SLACK:
            yield f"{name} is slower: {change}"
        elif before > now * (1 + KERNEL_TOLERANCE) + KERNEL_SLACK:
            # Unrecorded, the gain could be lost again unseen.
            yield f"{name} is faster: {change}"
