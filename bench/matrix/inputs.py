"""One table of numbers, in the form that each interface takes."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy import sparse

from streamcore.models.base import Classifier

SPARSE_SHARE = 0.1
MOST_DICTS = 20_000


def task_of(name: str, cls: Any) -> str:
    return "number" if not issubclass(cls, Classifier) else "ten" if name == "softmax" else "two"


class Table:
    """Uniform numbers with four decimals, and noisy linear labels for each task."""

    def __init__(self, rows: int, columns: int, seed: int, folder: Path) -> None:
        random = np.random.default_rng(seed)
        self.rows, self._stem = rows, folder / f"matrix-{rows}-{columns}"
        self.array = random.random((rows, columns)).round(4)
        signal = self.array @ random.normal(size=columns) + random.normal(0, 0.3, rows)
        ranks = signal.argsort().argsort() / rows
        self.labels = {"two": 1 * (ranks > 0.5), "ten": (10 * ranks).astype(int)}
        self.labels["number"] = (3 * ranks).round(3)
        self.frame = pd.DataFrame(self.array).rename(columns="c{}_x".format)
        shape = rows, round(columns / SPARSE_SHARE)
        self.sparse = sparse.random_array(shape, density=SPARSE_SHARE, format="csr", rng=random)
        self._written: set[Path] = set()

    @cached_property
    def dicts(self) -> list[dict[str, float]]:
        return self.frame[:MOST_DICTS].to_dict("records")

    @cached_property
    def sparse_dicts(self) -> list[dict[str, float]]:
        rows = self.sparse[:MOST_DICTS].tolil()
        pairs = zip(rows.rows, rows.data, strict=True)
        return [{f"c{j}_x": v for j, v in zip(*pair, strict=True)} for pair in pairs]

    def file(self, task: str, suffix: str, rows: int) -> Path:
        """The first rows as csv or vw."""
        path = Path(f"{self._stem}-{task}-{rows}.{suffix}")
        if path not in self._written:
            self._written.add(path)
            y = self.labels[task][:rows]
            if suffix == "csv":
                csv.write_csv(pa.table(self.frame[:rows].assign(y=y)), path)
            else:
                y = {"two": 2 * y - 1, "ten": y + 1, "number": y}[task]
                line = "%s |a " + " ".join(f"{j}:%s" for j in range(self.array.shape[1])) + "\n"
                pairs = zip(y.tolist(), self.array[:rows].tolist(), strict=True)
                path.write_text("".join(line % (label, *x) for label, x in pairs))
        return path
