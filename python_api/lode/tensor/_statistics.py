"""Quantiles, counts, and the reductions that pass over NaNs."""

import math
from collections.abc import Sequence
from typing import Any

from lode import _schema_tensor as ops
from lode._operands import cast, is_integer
from lode._ops import Name, as_list, op, program_of
from lode._variable import Variable
from lode.tensor import _reduction
from lode.tensor._manipulation import checked_axis, flatten, squeeze, stack, transpose, unsqueeze
from lode.tensor._math import where
from lode.tensor._reduction import Axes

__all__ = ["count_nonzero", "median", "nanmean", "nanquantile", "nansum", "quantile"]


def count_nonzero(
    x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None
) -> Variable:
    return _reduction.sum(cast(x, "bool"), axis, keepdim=keepdim)


def nansum(
    x: Variable, axis: Axes = None, dtype: Any = None, keepdim: bool = False, name: Name = None
) -> Variable:
    return _reduction.sum(x if is_integer(x) else where(ops.isnan(x), 0, x), axis, dtype, keepdim)


def nanmean(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    count = _reduction.sum(~ops.isnan(x), axis, x.dtype, keepdim)
    return nansum(x, axis, keepdim=keepdim) / count


def _quantiles(
    x: Variable, q: float | Sequence[float], axis: Axes, keepdim: bool, skip_nan: bool
) -> Variable:
    program_of([x])
    shares = as_list(q)
    if not shares or not all(0 <= share <= 1 for share in shares):
        raise ValueError(f"q is {q}, but must be one or more numbers from 0 to 1")
    axes = sorted(checked_axis(x, each) for each in as_list(axis) or range(x.ndim))
    others = [each for each in range(x.ndim) if each not in axes]
    lines = flatten(transpose(x, others + axes), len(others)) if axes else unsqueeze(x, 0)
    lines = cast(lines, "float64")
    missing = ops.isnan(lines)
    ordered = _reduction.sort(where(missing, math.inf, lines))
    last = _reduction.sum(~missing, -1, "float64", keepdim=True) - 1
    unknown = last < 0 if skip_nan else _reduction.any(missing, -1, keepdim=True)

    def at(position: Variable) -> Variable:
        return op("take_along_axis", {"Input": ordered, "Index": cast(position, "int64")}, Axis=-1)

    def one(share: float) -> Variable:
        position = ops.maximum(last, 0) * share
        below, above = ops.floor(position), ops.ceil(position)
        blend = at(below) * (above - position) + at(above) * (position - below)
        value = squeeze(where(unknown, math.nan, where(below == above, at(below), blend)), -1)
        return unsqueeze(value, axes) if keepdim and axes else value

    return one(shares[0]) if len(shares) == 1 else stack([one(share) for share in shares])


def quantile(
    x: Variable, q: float | Sequence[float], axis: Axes = None, keepdim: bool = False
) -> Variable:
    """As float64, with a first axis for `q` if that has several numbers."""
    return _quantiles(x, q, axis, keepdim, skip_nan=False)


def nanquantile(
    x: Variable, q: float | Sequence[float], axis: Axes = None, keepdim: bool = False
) -> Variable:
    return _quantiles(x, q, axis, keepdim, skip_nan=True)


def median(
    x: Variable, axis: int | None = None, keepdim: bool = False, name: Name = None
) -> Variable:
    """Of an even count, the mean of the middle two."""
    middle = quantile(x, 0.5, axis, keepdim)
    return middle if x.dtype == "float64" else cast(middle, "float32")
