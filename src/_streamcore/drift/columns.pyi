from typing import Any

import numpy as np

COLUMN: np.dtype[Any]
OUTER_BINS: list[int]

def chi_squared_bound(freedom: float, strictness: float) -> float: ...
