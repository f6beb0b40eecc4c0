"""Functions along axes."""

from collections.abc import Sequence
from typing import Any

from lode._dtypes import dtype_name
from lode._operands import cast
from lode._ops import Name, Size, as_list, op, outputs, program_of, tensor_or_number
from lode._schema_tensor import maximum, multiply, sqrt, square
from lode._variable import Variable
from lode.tensor._manipulation import checked_axis, numel

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "argsort", "cumprod", "cumsum",
    "logcumsumexp", "logsumexp", "max", "mean", "min", "norm", "prod", "sort", "std", "sum", "topk",
    "var",
]  # fmt: skip

Axes = int | Sequence[int] | None


def _reduce(op_type: str, x: Variable, axis: Axes, keepdim: bool) -> Variable:
    axes = as_list(axis)
    return op(op_type, {"X": x}, dim=axes, keep_dim=keepdim, reduce_all=not axes)


def mean(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    return _reduce("reduce_mean", x, axis, keepdim)


def max(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    return _reduce("reduce_max", x, axis, keepdim)


def min(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    return _reduce("reduce_min", x, axis, keepdim)


def amax(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    return _reduce("reduce_amax", x, axis, keepdim)


def amin(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    return _reduce("reduce_amin", x, axis, keepdim)


def all(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    return _reduce("reduce_all", x, axis, keepdim)


def any(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    return _reduce("reduce_any", x, axis, keepdim)


def _as(x: Variable, dtype: Any) -> Variable:
    return x if dtype is None else cast(x, dtype)


def sum(
    x: Variable,
    axis: Axes = None,
    dtype: Any = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Variable:
    program_of([x])
    wide = "int64" if x.dtype in ("bool", "int32") else None
    return _reduce("reduce_sum", _as(x, dtype or wide), axis, keepdim)


def prod(
    x: Variable,
    axis: Axes = None,
    keepdim: bool = False,
    dtype: Any = None,
    name: str | None = None,
) -> Variable:
    return _reduce("reduce_prod", _as(x, dtype), axis, keepdim)


def logsumexp(
    x: Variable, axis: Axes = None, keepdim: bool = False, name: str | None = None
) -> Variable:
    return op("logsumexp", {"X": x}, axis=as_list(axis), keepdim=keepdim, reduce_all=axis is None)


def norm(
    x: Variable,
    p: float | str = "fro",
    axis: Axes = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Variable:
    """Of the elements along some axes, or all of them, as one vector."""
    order = 2 if p == "fro" else p
    if isinstance(axis, Sequence):
        # The norm of norms is the norm of all, except that of order 0, which counts.
        axes = sorted((checked_axis(x, each) for each in axis), reverse=True)
        for count, each in enumerate(axes):
            x = norm(x, 1 if order == 0 and count else order, each, keepdim)
        return x
    return op("p_norm", {"X": x}, porder=order, axis=axis, keepdim=keepdim, asvector=axis is None)


def cumsum(
    x: Variable, axis: int | None = None, dtype: Any = None, name: str | None = None
) -> Variable:
    return op("cumsum", {"X": _as(x, dtype)}, axis=axis, flatten=axis is None)


def logcumsumexp(
    x: Variable, axis: int | None = None, dtype: Any = None, name: str | None = None
) -> Variable:
    return op("logcumsumexp", {"X": _as(x, dtype)}, axis=axis, flatten=axis is None)


def _position(op_type: str, x: Variable, axis: int | None, keepdim: bool, dtype: Any) -> Variable:
    settings = {"keepdims": keepdim, "flatten": axis is None, "dtype": dtype_name(dtype)}
    return op(op_type, {"X": x}, axis=axis or 0, **settings)


def argmax(
    x: Variable,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: Any = "int64",
    name: Name = None,
) -> Variable:
    return _position("arg_max", x, axis, keepdim, dtype)


def argmin(
    x: Variable,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: Any = "int64",
    name: Name = None,
) -> Variable:
    return _position("arg_min", x, axis, keepdim, dtype)


def sort(
    x: Variable, axis: int = -1, descending: bool = False, name: str | None = None
) -> Variable:
    return op("argsort", {"X": x}, axis=axis, descending=descending)


def argsort(
    x: Variable, axis: int = -1, descending: bool = False, name: str | None = None
) -> Variable:
    return outputs("argsort", {"X": x}, axis=axis, descending=descending)[1][0]


def topk(
    x: Variable,
    k: Size,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    tensor, number = tensor_or_number(k)
    (values,), (indices,) = outputs(
        "top_k_v2", {"X": x, "K": tensor}, k=number, axis=axis, largest=largest
    )
    return values, indices


def var(
    x: Variable,
    axis: Axes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Variable:
    spread = mean(square(x - mean(x, axis, keepdim=True)), axis, keepdim)
    if not unbiased:
        return spread
    count = cast(numel(x) // numel(spread), x.dtype)
    return multiply(spread, count / maximum(count - 1, 1))


def std(
    x: Variable,
    axis: Axes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Variable:
    return sqrt(var(x, axis, unbiased, keepdim))


def cumprod(
    x: Variable, dim: int | None = None, dtype: Any = None, name: str | None = None
) -> Variable:
    return op("cumprod", {"X": _as(x, dtype)}, dim=dim)
