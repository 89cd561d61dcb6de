"""Conversion of users' sequences to arrays of doubles."""

from collections.abc import Iterator

import numpy as np


cdef object as_numbers(object values, str name, int ndim):
    array = np.asarray(list(values) if isinstance(values, Iterator) else values)
    if array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional, not of shape {array.shape}")
    if array.dtype == object:
        # NumPy's own conversion would read text as numbers.
        items = array.ravel().tolist()
        for position, item in enumerate(items):
            try:
                items[position] = as_number(item)
            except (TypeError, OverflowError):
                place = ", ".join(map(str, np.unravel_index(position, array.shape)))
                raise TypeError(f"{name}[{place}] must be a number, not {item!r}") from None
        array = np.reshape(items, array.shape)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold numbers, not {array.dtype}")
    return np.require(array, np.float64, ["C", "A"])
