"""Functions that change a variable's axes, spelled with those of `_manipulation`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lode._ops import Name, Size, Sizes, filled, op, outputs, program_of, sized
from lode._variable import Variable
from lode.tensor._creation import assign
from lode.tensor._manipulation import (
    checked_axis,
    concat,
    diag,
    flatten,
    flip,
    reshape,
    size_along,
    split,
    transpose,
    unsqueeze,
)

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_shape", "broadcast_tensors", "crop",
    "diagflat", "rank", "rot90", "unflatten", "vsplit",
]  # fmt: skip


def rank(input: Variable) -> Variable:
    program = program_of([input])
    return filled(input.ndim, [], "int32", program)


def _at_least(inputs: Sequence[Any], new_axes: dict[int, list[int]]) -> Any:
    """`new_axes` says which axes to add to an input of each rank that is too low."""
    variables = [x if isinstance(x, Variable) else assign(x) for x in inputs]
    raised = [unsqueeze(x, new_axes[x.ndim]) if x.ndim in new_axes else x for x in variables]
    return raised[0] if len(raised) == 1 else raised


def atleast_1d(*inputs: Any, name: Name = None) -> Any:
    return _at_least(inputs, {0: [0]})


def atleast_2d(*inputs: Any, name: Name = None) -> Any:
    return _at_least(inputs, {0: [0, 1], 1: [0]})


def atleast_3d(*inputs: Any, name: Name = None) -> Any:
    return _at_least(inputs, {0: [0, 1, 2], 1: [0, 2], 2: [2]})


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """A size of -1 is not known yet."""
    sizes = np.broadcast_shapes(*([1 if s < 0 else s for s in each] for each in (x_shape, y_shape)))
    unknown = {i - len(each) for each in (x_shape, y_shape) for i, s in enumerate(each) if s < 0}
    return [-1 if s == 1 and i - len(sizes) in unknown else s for i, s in enumerate(sizes)]


def broadcast_tensors(input: Sequence[Variable], name: Name = None) -> list[Variable]:
    return outputs("broadcast_tensors", {"X": input}, len(input))[0]


def crop(
    x: Variable, shape: Sizes | None = None, offsets: Sizes | None = None, name: Name = None
) -> Variable:
    program_of([x])
    extents, starts = [-1] * x.ndim, [0] * x.ndim
    sizes = sized(extents if shape is None else shape, "shape", "Shape", "ShapeTensor")
    corner = sized(starts if offsets is None else offsets, "offsets", "Offsets", "OffsetsTensor")
    return op("crop_tensor", {"X": x, **sizes[0], **corner[0]}, **sizes[1], **corner[1])


def diagflat(x: Variable, offset: int = 0, name: Name = None) -> Variable:
    return diag(flatten(x), offset)


def rot90(x: Variable, k: int = 1, axes: Sequence[int] = (0, 1), name: Name = None) -> Variable:
    plane = [checked_axis(x, axis) for axis in axes]
    if len(plane) != 2 or plane[0] == plane[1]:
        raise ValueError(f"axes is {axes}, but must be two different axes")
    if k % 2 == 0:
        return flip(x, plane) if k % 4 else assign(x)
    order = list(range(x.ndim))
    order[plane[0]], order[plane[1]] = plane[1], plane[0]
    return transpose(flip(x, plane[1] if k % 4 == 1 else plane[0]), order)


def unflatten(x: Variable, axis: int, shape: Sizes, name: Name = None) -> Variable:
    axis = checked_axis(x, axis)
    if isinstance(shape, Variable):
        own = op("shape", {"Input": x}).astype(shape.dtype)
        return reshape(x, concat([own[:axis], shape, own[axis + 1 :]]))
    after: list[Size] = [size_along(x, each) for each in range(axis + 1, x.ndim)]
    return reshape(x, [*[0] * axis, *shape, *after])


def vsplit(x: Variable, num_or_sections: int | Sequence[Size], name: Name = None) -> list[Variable]:
    checked_axis(x, 1)
    return split(x, num_or_sections, 0)
