"""Functions of pairs of elements or vectors: products, distances and differences."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from lode import _schema_tensor as ops
from lode._ops import Name, as_list, program_of
from lode._program import program_guard
from lode._variable import Variable
from lode.tensor import _reduction
from lode.tensor._creation import assign, ones_like
from lode.tensor._manipulation import (
    FAR,
    checked_axis,
    concat,
    gather_nd,
    slice,
    stack,
    unsqueeze,
)
from lode.tensor._math import einsum

__all__ = [
    "cdist", "combinations", "cumulative_trapezoid", "diff", "inner", "tensordot", "trapezoid",
    "vander",
]  # fmt: skip

_LETTERS = "abcdefghijklmnopqrstuvwxyz"


def inner(x: Variable, y: Variable, name: Name = None) -> Variable:
    program_of([x, y])
    return x * y if 0 in (x.ndim, y.ndim) else tensordot(x, y, [[-1], [-1]])


def tensordot(
    x: Variable, y: Variable, axes: int | Sequence[Any] = 2, name: Name = None
) -> Variable:
    """`axes` is a count, one list for both sides, or a list for each."""
    program_of([x, y])
    if isinstance(axes, int):
        left, right = list(range(x.ndim - axes, x.ndim)), list(range(axes))
    elif axes and isinstance(axes[0], Sequence):
        left, right = list(axes[0]), list(axes[min(1, len(axes) - 1)])
    else:
        left, right = list(axes), list(axes)
    # As in Paddle, the shorter list goes on as the longer one does.
    left, right = left + right[len(left) :], right + left[len(right) :]
    first, second = _LETTERS[: x.ndim], list(_LETTERS[x.ndim : x.ndim + y.ndim])
    for own, other in zip(left, right, strict=True):
        second[checked_axis(y, other)] = first[checked_axis(x, own)]
    both = first + "".join(second)
    kept = "".join(letter for letter in both if both.count(letter) == 1)
    return einsum(f"{first},{''.join(second)}->{kept}", x, y)


def cdist(
    x: Variable,
    y: Variable,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
    name: Name = None,
) -> Variable:
    """As in Paddle, Euclidean distances between more than 25 vectors come from a product."""
    program_of([x, y])
    many = max(x.shape[-2], y.shape[-2]) > 25
    modes = {
        "use_mm_for_euclid_dist_if_necessary": many,
        "use_mm_for_euclid_dist": True,
        "donot_use_mm_for_euclid_dist": False,
    }
    if compute_mode not in modes:
        raise ValueError(f"compute_mode is '{compute_mode}', but must be one of {list(modes)}")
    if p != 2 or not modes[compute_mode]:
        return _reduction.norm(unsqueeze(x, -2) - unsqueeze(y, -3), p, -1)
    first, second = (_reduction.sum(ops.square(side), -1) for side in (x, y))
    squares = unsqueeze(first, -1) + unsqueeze(second, -2) - 2 * ops.matmul(x, y, transpose_y=True)
    return ops.sqrt(ops.maximum(squares, 0))


def _check_vector(x: Variable) -> None:
    program_of([x])
    if x.ndim != 1:
        raise ValueError(f"'{x.name}' has shape {x.shape}, but must be a vector")


def _known_length(x: Variable, remedy: str) -> int:
    if x.shape[0] < 0:
        raise ValueError(f"the length of '{x.name}' is not known yet; {remedy}")
    return x.shape[0]


def vander(
    x: Variable, n: int | None = None, increasing: bool = False, name: Name = None
) -> Variable:
    _check_vector(x)
    count = _known_length(x, "give n") if n is None else n
    if count < 0:
        raise ValueError(f"n is {n}, but must not be negative")
    powers = [ones_like(x)]
    while len(powers) < count:
        powers.append(powers[-1] * x)
    return slice(stack(powers if increasing else powers[::-1], 1), [1], [0], [count])


def combinations(
    x: Variable, r: int = 2, with_replacement: bool = False, name: Name = None
) -> Variable:
    _check_vector(x)
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    picks = np.array(list(choose(range(_known_length(x, "reshape it to its length")), r)), "int64")
    if not picks.size:
        return slice(x, [0], [0], [0])
    with program_guard(program_of([x])):
        return gather_nd(x, assign(picks[..., None]))


def _neighbours(x: Variable, axis: int) -> tuple[Variable, Variable]:
    axes = [checked_axis(x, axis)]
    return slice(x, axes, [0], [-1]), slice(x, axes, [1], [FAR])


def diff(
    x: Variable,
    n: int = 1,
    axis: int = -1,
    prepend: Variable | None = None,
    append: Variable | None = None,
    name: Name = None,
) -> Variable:
    if prepend is not None or append is not None:
        x = concat([*as_list(prepend), x, *as_list(append)], axis)
    for _ in range(n):
        before, after = _neighbours(x, axis)
        x = ops.logical_xor(after, before) if x.dtype == "bool" else after - before
    return x


def _trapezoids(y: Variable, x: Variable | None, dx: float | None, axis: int) -> Variable:
    if x is not None and dx is not None:
        raise ValueError("both x and dx are given, but the spacing needs only one")
    before, after = _neighbours(y, axis)
    if x is None:
        return (before + after) * (1.0 if dx is None else dx) / 2
    if x.ndim == 1 and y.ndim > 1:
        x = unsqueeze(x, [each for each in range(y.ndim) if each != axis % y.ndim])
    return (before + after) * diff(x, axis=axis) / 2


def trapezoid(
    y: Variable,
    x: Variable | None = None,
    dx: float | None = None,
    axis: int = -1,
    name: Name = None,
) -> Variable:
    return _reduction.sum(_trapezoids(y, x, dx, axis), axis)


def cumulative_trapezoid(
    y: Variable,
    x: Variable | None = None,
    dx: float | None = None,
    axis: int = -1,
    name: Name = None,
) -> Variable:
    return _reduction.cumsum(_trapezoids(y, x, dx, axis), axis)
