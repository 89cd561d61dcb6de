"""One row's margin, split among its values."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from _streamcore.core.batch import ROW_INFO, Batch
from streamcore.explaining.losses import Margins

MOST_VALUES = 2000
#: Orders in which the values are added: as many as this much work allows, each also reversed.
MOST_ORDERS, MOST_WORK = 64, 10_000_000


class Split(NamedTuple):
    """`margin` is `base`, plus `offset`, plus the amount of each (field, key)."""

    margin: float
    base: float
    offset: float
    amounts: dict[tuple[int, int], float]
    output: int


def split_margin(margins: Margins, row: Batch) -> Split:
    """Shapley values, from the margin of a row about which nothing is known.

    Along each order the steps add up to the margin exactly. An order and its reverse together
    give the exact Shapley values of a margin in which values act alone or in pairs.
    """
    _, keys, fields, values = row.entries()
    entries = list(zip(fields.tolist(), keys.tolist(), strict=True))
    tokens = Counter(field for field, key in entries if key != field)
    # A cell that yields both a token and a number is one value.
    sole = {field: key for field, key in entries if key != field and tokens[field] == 1}
    players: dict[tuple[int, int], int] = {}
    owners = [players.setdefault((f, sole.get(f, key)), len(players)) for f, key in entries]
    if (count := len(players)) > MOST_VALUES:
        raise ValueError(f"the row has {count:,} values; at most {MOST_VALUES:,} can be explained")
    output, offset = int(margins(row)[0].argmax()), float(row.info["offset"][0])

    def path(ranks: np.ndarray, offset: float) -> np.ndarray:
        """The margins as the values become known in this order. An unknown number is missing."""
        known = ranks[owners] < np.arange(count + 1)[:, None]
        kept = known | (keys == fields)
        info = np.zeros(count + 1, ROW_INFO)
        info["offset"] = offset
        batch = Batch.over(
            np.where(known, values, np.nan)[kept],
            np.broadcast_to(keys, kept.shape)[kept],
            np.append(0, np.cumsum(kept.sum(axis=1))),
            np.broadcast_to(fields, kept.shape)[kept],
            info,
        )
        return margins(batch)[:, output]

    random, amounts = np.random.default_rng(0), np.zeros(count)
    orders = min(max(MOST_WORK // (2 * count * len(keys) + 1), 1), MOST_ORDERS)
    for _ in range(orders):
        forwards = random.permutation(count)
        for ranks in forwards, count - 1 - forwards:
            steps = path(ranks, offset)
            amounts += np.diff(steps)[ranks] / (2 * orders)
    base = float(path(forwards, 0)[0])
    by_player = dict(zip(players, amounts.tolist(), strict=True))
    return Split(float(steps[-1]), base, float(steps[0]) - base, by_player, output)
