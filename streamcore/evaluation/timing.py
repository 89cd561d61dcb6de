"""Which options for late labels go together, and each row's place in time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import BadRow, Batch
from streamcore.evaluation.options import Options, flag
from streamcore.sources.times import show_time, span_length

Floats = NDArray[np.float64]


def check_timing(options: Options, two_classes: bool, can_amend: bool) -> Options:
    """The options with their delay policy, which is None if labels are not late at all."""
    o = options
    sources = [flag(n) for n in ("delay", "label_time") if getattr(o, n) is not None]
    joins, spans = o.on is not None, [span for span in (o.delay, o.window) if span is not None]
    late = joins or bool(sources) or o.window is not None
    faults = {
        "--conversions needs --on, the column that both logs share": o.conversions is not None
        and not joins,
        "a join needs --window: silence becomes a negative when that closes": joins
        and o.window is None,
        "with a join, labels come from --conversions; leave out --label and --delay": joins
        and (o.label is not None or o.delay is not None),
        "a join needs a model of two classes": joins and not two_classes,
        "give either --delay or --label-time, not both": len(sources) == 2,
        "--delay and --window must both be rows, or both durations": len({type(s) for s in spans})
        > 1,
        "--window needs a unit, such as 6h, because labels arrive by time": isinstance(
            o.window, int
        )
        and (joins or o.label_time is not None),
        "--passes cannot go with late labels": late and (o.passes or 1) > 1,
        "--shuffle orders the passes after the first; give --passes": o.shuffle and not o.passes,
        "--as-of and --flush exclude each other": o.as_of is not None and o.flush,
        "--as-of cannot go with a delay in rows": o.as_of is not None and int in map(type, spans),
        "--every needs a duration of 1ms or more": isinstance(o.every, str)
        and span_length(o.every) < 1000,
        "--guard cannot go with --passes, which would learn a bad window again": (o.passes or 1) > 1
        and "guard" in o.settings(),
        "--delay-policy needs --delay, --label-time or --window": not late
        and o.delay_policy not in (None, "instant"),
    }
    needs_time = {
        "--label-time": o.label_time is not None,
        "--conversions": joins,
        "a duration": str in map(type, spans),
        "--every with a duration": isinstance(o.every, str),
        "--sort": o.sort,
        "--as-of": o.as_of is not None,
    }
    faults |= {f"{name} needs --time": o.time is None for name, used in needs_time.items() if used}
    for fault, found in faults.items():
        if found:
            raise ValueError(fault)
    if not late:
        return o._replace(delay_policy=None)
    # A correction helps only if some conversions come before their window closes.
    early = o.window is not None and (joins or bool(sources))
    policy = o.delay_policy or ("corrected" if early and two_classes and can_amend else "wait")
    return o._replace(delay_policy=check_policy(policy, bool(spans), two_classes and can_amend))


def check_policy(policy: str, has_window: bool, correctable: bool) -> str:
    if policy == "corrected" and not has_window:
        raise ValueError("the corrected policy needs a window")
    if policy == "corrected" and not correctable:
        raise ValueError("the corrected policy needs a two-class model under log loss; use wait")
    return policy


class RowTimes(NamedTuple):
    """When each row of a batch is shown and labelled, and the clock after it."""

    shown: Floats
    arrivals: Floats
    clock: Floats


def row_times(
    batch: Batch,
    start: int,
    labels: Floats,
    options: Options,
    clock: float | None,
    rows: int,
    windowed: bool,
) -> tuple[RowTimes, dict[int, BadRow]]:
    """The times of rows from `start` on, and the rows whose times make no sense.

    `clock` is the latest time so far, and `rows` the number of rows so far.
    """
    info, faults = batch.info, {}
    shown = info["time"].copy()
    shown[:start] = math.nan
    floor = -math.inf if clock is None else clock
    in_order = len(shown) and shown[0] >= floor and (shown[1:] >= shown[:-1]).all()
    running = shown if in_order else np.fmax.accumulate(np.fmax(shown, floor))
    for row in np.flatnonzero(shown < running).tolist():
        faults[row] = BadRow(
            f"the time goes back from {show_time(running[row])} to {show_time(shown[row])}; "
            "order the log, or use --sort",
            str(options.time),
        )
    span = options.delay if options.delay is not None else options.window
    if options.label_time is None or options.on is not None:
        if isinstance(span, int):
            counted = info["weight"] >= 0
            counted[[*range(start), *faults]] = False
            shown = np.cumsum(counted) + (rows - 1.0)
        arrivals = shown if span is None else shown + span_length(span)
        return RowTimes(shown, arrivals, running), faults

    arrivals, name = info["label_time"].copy(), str(options.label_time)
    for row in np.flatnonzero(arrivals < shown).tolist():
        landed, seen = show_time(arrivals[row]), show_time(shown[row])
        cause = f"the label's time, {landed}, is before the row's, {seen}"
        faults.setdefault(row, BadRow(cause, name))
    untimed = (
        np.isnan(arrivals) & ~np.isnan(shown) & (labels == 1 if windowed else ~np.isnan(labels))
    )
    hint = "" if options.window is not None else "; if silence means a negative, give a --window"
    for row in np.flatnonzero(untimed).tolist():
        faults.setdefault(row, BadRow(f"the row has a label but no time for it{hint}", name))
    return RowTimes(shown, arrivals, running), faults
