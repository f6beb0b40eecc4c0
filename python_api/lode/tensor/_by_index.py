"""Functions that read, add to or replace the elements at given positions."""

from collections.abc import Sequence
from typing import Any

from lode import _schema_tensor as ops
from lode._operands import cast
from lode._ops import Name, Sizes, op, program_of
from lode._program import program_guard
from lode._variable import Variable
from lode.tensor._creation import assign, variable_of, zeros
from lode.tensor._manipulation import (
    checked_axis,
    flatten,
    gather_nd,
    moveaxis,
    numel,
    scatter_nd_add,
    unsqueeze,
)
from lode.tensor._math import clip, where

__all__ = [
    "diagonal_scatter", "index_add", "index_fill", "index_put", "scatter_nd", "select_scatter",
    "take",
]  # fmt: skip


def take(x: Variable, index: Variable, mode: str = "raise", name: Name = None) -> Variable:
    """From the flattened `x`. An index outside it fails the run, wraps around or is clipped."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode is '{mode}', but must be 'raise', 'wrap' or 'clip'")
    program_of([x, index])
    count = cast(numel(x), index.dtype)
    if mode == "wrap":
        index = index % count
    elif mode == "clip":
        index = clip(index, 0, count - 1)
    else:
        index = where((index < 0) & (index >= -count), index + count, index)
    return gather_nd(flatten(x), unsqueeze(index, -1))


def scatter_nd(index: Variable, updates: Variable, shape: Sizes, name: Name = None) -> Variable:
    with program_guard(program_of([index, updates])):
        return scatter_nd_add(zeros(shape, updates.dtype), index, updates)


def index_add(
    x: Variable, index: Variable, axis: int, value: Variable, name: Name = None
) -> Variable:
    return op("index_add", {"X": x, "Index": index, "AddValue": value}, axis=axis)


def index_put(
    x: Variable,
    indices: Sequence[Variable],
    value: Variable,
    accumulate: bool = False,
    name: Name = None,
) -> Variable:
    return op("index_put", {"x": x, "indices": indices, "value": value}, accumulate=accumulate)


def index_fill(x: Variable, index: Variable, axis: int, value: Any, name: Name = None) -> Variable:
    axis = checked_axis(x, axis)
    with program_guard(program_of([x])):
        return moveaxis(
            index_put(moveaxis(x, axis, 0), [index], variable_of(value, x.dtype)), 0, axis
        )


def select_scatter(
    x: Variable, values: Variable, axis: int, index: int, name: Name = None
) -> Variable:
    axis = checked_axis(x, axis)
    if x.shape[axis] >= 0 and not -x.shape[axis] <= index < x.shape[axis]:
        raise IndexError(f"index is {index} along axis {axis}, but '{x.name}' has shape {x.shape}")
    copy = assign(x)
    copy[(*[slice(None)] * axis, index)] = values
    return copy


def diagonal_scatter(
    x: Variable, y: Variable, offset: int = 0, axis1: int = 0, axis2: int = 1, name: Name = None
) -> Variable:
    return ops.fill_diagonal_tensor(x, y, offset, axis1, axis2)
