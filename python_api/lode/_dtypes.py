"""A dtype is its name."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lode import _core

bool_, uint8, uint16 = "bool", "uint8", "uint16"
int8, int16, int32, int64 = "int8", "int16", "int32", "int64"
bfloat16, float16, float32, float64 = "bfloat16", "float16", "float32", "float64"


def dtype_name(dtype: Any, default: str = float32) -> str:
    """Takes a name, a NumPy dtype or a Python type."""
    if dtype is None:
        return default
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    _core.check_dtype(name)
    return name


def is_floating(dtype: str) -> bool:
    return "float" in dtype


def range_of(dtype: str) -> tuple[int, int]:
    """The least and the greatest value of a dtype that is not floating."""
    return (0, 1) if dtype == bool_ else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def check_range(values: Any, dtype: str) -> None:
    """Refuses numbers that an integer dtype would wrap. Fractions are the caller's business."""
    if is_floating(dtype) or not (array := np.asarray(values)).size:
        return
    least, greatest = range_of(dtype)
    for value in (array.min(keepdims=True).item(), array.max(keepdims=True).item()):
        if not least - 1 < value < greatest + 1:
            raise ValueError(f"{dtype} cannot hold {value}; use a wider dtype")


def converted(values: Any, dtype: str) -> NDArray[Any]:
    """As an array of `dtype`. Floats may round, but no value wraps, overflows or is cut short."""
    array = np.asarray(values)
    if array.dtype == dtype:
        return array
    if array.dtype.kind not in "biuf":
        raise ValueError(f"the values are {array.dtype}, but must be {dtype}")
    check_range(array, dtype)
    with np.errstate(over="ignore"):
        result = array.astype(dtype)
    lost = np.isinf(result) & np.isfinite(array) if is_floating(dtype) else result != array
    if lost.any():
        raise ValueError(f"{dtype} cannot hold {array[lost][0]}; use another dtype")
    return result


def plain_number(value: Any) -> int | float:
    """Python's own kind of number, and for an integer that an int64 holds, an int."""
    exact = isinstance(value, Integral | np.bool_) and -(2**63) <= int(value) < 2**63
    return int(value) if exact else float(value)


def iinfo(dtype: Any) -> "np.iinfo[Any]":
    return np.iinfo(dtype_name(dtype))


def finfo(dtype: Any) -> "np.finfo[Any]":
    return np.finfo(dtype_name(dtype))


def get_default_dtype() -> str:
    return float32
