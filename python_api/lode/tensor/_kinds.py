"""Questions about a value that are answered while building."""

from typing import Any

from lode._dtypes import is_floating
from lode._tensor import Tensor
from lode._variable import Variable

__all__ = ["is_complex", "is_floating_point", "is_integer", "is_tensor"]


def is_tensor(x: Any) -> bool:
    return isinstance(x, Variable | Tensor)


def _dtype_of(x: Variable | Tensor) -> str:
    if not is_tensor(x):
        raise TypeError(f"expected a Variable or a Tensor, but got {x!r:.80}")
    return x.dtype


def is_floating_point(x: Variable | Tensor) -> bool:
    return is_floating(_dtype_of(x))


def is_integer(x: Variable | Tensor) -> bool:
    return "int" in _dtype_of(x)


def is_complex(x: Variable | Tensor) -> bool:
    """Lode has no complex dtype, but scripts ask."""
    return "complex" in _dtype_of(x)
