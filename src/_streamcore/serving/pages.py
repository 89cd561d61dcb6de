"""Large arrays of which little is used."""

import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray


def paged_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Zeros of which only the written pages take memory. NumPy would ask for huge pages."""
    memory = mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, dtype).reshape(shape)
