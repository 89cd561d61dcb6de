"""A synthetic log of ads shown, whose sales arrive late."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcore.errors import check_number

START = 1_772_323_200  # 2026-03-01T00:00Z
_CATEGORIES = {"site": 2000, "ad": 500, "country": 30, "device": 3}
_DEVICES = np.array(["phone", "desk", "tablet"])


def click_log(
    rows: int,
    seed: int = 0,
    hours: float = 48.0,
    mean_delay: float = 1800.0,
    bot_hour: int | None = None,
) -> dict[str, NDArray[Any]]:
    """The columns of a log, with times in epoch seconds; `sold_at` is NaN where `sold` is 0.

    Sales follow a hidden logistic model with a site-by-device effect. Traffic has a daily rhythm,
    and each ad's effect changes half-way through. `mean_delay` is in seconds. In `bot_hour`,
    counted from 0, a bot fakes a sale for a fifth of the rows, within a minute or so.

    >>> log = click_log(1000, seed=1)
    >>> list(log)
    ['request_id', 'ts', 'site', 'ad', 'country', 'device', 'visits', 'price', 'sold', 'sold_at']
    """
    check_number("rows", rows, at_least=1, at_most=10**8, whole=True)
    check_number("seed", seed, at_least=0, whole=True)
    check_number("hours", hours, above=0)
    check_number("mean_delay", mean_delay, at_least=0)
    random = np.random.default_rng(seed)
    even = np.sort(random.uniform(0, hours, rows))
    shown = START + (3600 * (even + 2 * np.sin(even * np.pi / 12))).astype(np.int64)
    ranks = {
        name: ((size + 1) ** random.random(rows)).astype(np.int64) - 1
        for name, size in _CATEGORIES.items()
    }
    visits = random.lognormal(1, 1.2, rows).astype(np.int64)
    price = random.normal(20, 5, rows).clip(1).round(2)

    logit = 0.25 * np.log1p(visits) - 0.06 * (price - 20) - 3.2
    for name, size in _CATEGORIES.items():
        logit += random.normal(0, 0.5, size)[ranks[name]]
    logit += random.normal(0, 0.6, (_CATEGORIES["site"], 3))[ranks["site"], ranks["device"]]
    logit += random.normal(0, 0.5, _CATEGORIES["ad"])[ranks["ad"]] * (even > hours / 2)
    sold = random.random(rows) < 1 / (1 + np.exp(-logit))
    delays = random.exponential(mean_delay, rows).round()
    if bot_hour is not None:
        faked = ((shown - START) // 3600 == bot_hour) & (random.random(rows) < 0.2) & ~sold
        sold, delays = sold | faked, np.where(faked, delays // 60, delays)
    return {
        "request_id": np.arange(1, rows + 1),
        "ts": shown,
        **{
            name: np.char.add(f"{name}-", ranks[name].astype(str))
            for name in ("site", "ad", "country")
        },
        "device": _DEVICES[ranks["device"]],
        "visits": visits,
        "price": price,
        "sold": sold.astype(np.int64),
        "sold_at": np.where(sold, shown + delays, np.nan),
    }
