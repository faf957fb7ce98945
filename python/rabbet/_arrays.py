"""Turns what callers pass into arrays that native code can read in place."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rabbet._errors import Error, InputError

Array: TypeAlias = NDArray[Any]


@cache
def dtype_named(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise Error("NumPy has no bfloat16; install ml_dtypes to run this model") from None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def dense(array: Array) -> Array:
    """Returns the elements row-major, aligned and in this machine's byte order.

    They are copied only if need be, and typed as unsigned integers, which every
    protocol for sharing arrays knows.
    """
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    return array.view(f"u{array.itemsize}")


def as_input(name: str, value: ArrayLike, dtype: np.dtype[Any]) -> Array:
    """An array must have the model's type; lists and Python numbers are given it."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"input '{name}' is not an array: {error}") from None
    if array.dtype == dtype or array.dtype.newbyteorder("=") == dtype:
        return array
    typed = isinstance(value, np.generic) or not isinstance(value, list | tuple | int | float)
    if typed or array.dtype.kind not in "biuf":
        raise InputError(f"input '{name}' is {array.dtype.name}, but the model takes {dtype.name}")

    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
    # Floats may be rounded, as their literals are, but may not overflow.
    exact = dtype.kind in "biu"
    lost = converted != array if exact else np.isfinite(converted) != np.isfinite(array)
    if np.any(lost):
        raise InputError(f"input '{name}' holds {array[lost][0]}, but the model takes {dtype.name}")
    return converted
