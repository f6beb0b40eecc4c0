"""A dtype is its name."""

from typing import Any

import numpy as np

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


def get_default_dtype() -> str:
    return float32
