"""Logs of other shapes than the click log's, as whole processes beside Vowpal Wabbit."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from bench.clicklog import ours, vowpal_wabbit
from bench.harness import Result, case


def ids(random, rows, spelling):
    names = pa.array([spelling.format(*random.integers(2**62, size=2)) for _ in range(50_000)])
    return names.take(random.zipf(1.2, rows) % len(names))


def short_ids(random, rows):
    return ids(random, rows, "k{0:x}")


#: Rows, columns, one column's cells, and --bits.
SHAPES = {
    "20 ids of 64 bytes": (700_000, 20, lambda r, n: ids(r, n, "{0:016x}-{1:015x}" * 2), 22),
    "30 decimals at full precision": (1_000_000, 30, lambda r, n: pa.array(r.normal(size=n)), 22),
    "20 quoted ids with commas": (1_000_000, 20, lambda r, n: ids(r, n, "{0:x},x"), 22),
    "1,000 columns of ids": (30_000, 1000, short_ids, 22),
    "20 ids, 2²⁸ cells": (2_000_000, 20, short_ids, 28),
}


def write_both(stem, labels, columns):
    """As CSV, with quotes only if a cell needs them, and in VW's format."""
    table = pa.table({"label": labels} | {f"c{j}": cells for j, cells in enumerate(columns)})
    quoting = "needed" if "," in str(columns[0][0]) else "none"
    csv.write_csv(table, stem.with_suffix(".csv"), csv.WriteOptions(quoting_style=quoting))
    words = [pa.array(2 * labels - 1).cast(pa.string()), " |a"]
    for j, cells in enumerate(columns):
        words += [f" {j}:" if pa.types.is_floating(cells.type) else " ", cells.cast(pa.string())]
    lines = pc.binary_join_element_wise(*words, "\n", "")
    stem.with_suffix(".vw").write_bytes(lines.buffers()[2])


@case
def from_csv(space):
    random = np.random.default_rng(space.seed)
    for number, (shape, (rows, width, column, bits)) in enumerate(SHAPES.items()):
        rows, stem = space.rows(rows), space.folder / f"shape-{number}"
        write_both(
            stem, random.integers(2, size=rows), [column(random, rows) for _ in range(width)]
        )
        mine, theirs = stem.with_suffix(".csv"), stem.with_suffix(".vw")
        run = ours(mine, f"--optimizer adagrad --bits {bits}")
        peer = vowpal_wabbit(theirs, rows, "--adaptive -l 0.05", 2, bits)
        yield Result(f"{rows:,} rows of {shape}", "VW --adaptive", run.seconds, peer.seconds, 2)
        mine.unlink()
        theirs.unlink()
