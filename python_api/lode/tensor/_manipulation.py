"""Functions that move elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lode._ops import (
    Name,
    Size,
    Sizes,
    as_list,
    filled,
    op,
    outputs,
    program_of,
    sized,
    tensor_or_number,
)
from lode._variable import Variable
from lode.tensor._arrays import Array

__all__ = [
    "broadcast_to", "chunk", "concat", "diag", "expand", "expand_as", "flatten", "flip", "gather",
    "gather_nd", "index_select", "masked_select", "meshgrid", "moveaxis", "nonzero", "numel",
    "repeat_interleave", "reshape", "reverse", "roll", "scatter", "scatter_nd_add", "shape",
    "slice", "split", "squeeze", "stack", "strided_slice", "t", "tile", "transpose", "tril", "triu",
    "unbind", "unsqueeze", "unstack",
]  # fmt: skip


MAX_RANK = 9
FAR = 2**31 - 1  # How files spell an open bound of a slice, however long the axis is.


def shape(input: Variable) -> Variable:
    return op("shape", {"Input": input})


def numel(x: Variable, name: Name = None) -> Variable:
    return op("size", {"Input": x})


def reshape(x: Variable, shape: Sizes, name: Name = None) -> Variable:
    inputs, attrs = sized(shape, "shape", "Shape", "ShapeTensor")
    return op("reshape2", {"X": x, **inputs}, **attrs)


def flatten(x: Variable, start_axis: int = 0, stop_axis: int = -1, name: Name = None) -> Variable:
    return op("flatten_contiguous_range", {"X": x}, start_axis=start_axis, stop_axis=stop_axis)


def squeeze(x: Variable, axis: int | Sequence[int] | None = None, name: Name = None) -> Variable:
    return op("squeeze2", {"X": x}, axes=as_list(axis))


def unsqueeze(x: Variable, axis: int | Sequence[int], name: Name = None) -> Variable:
    return op("unsqueeze2", {"X": x}, axes=as_list(axis))


def transpose(x: Variable, perm: Sequence[int], name: Name = None) -> Variable:
    return op("transpose2", {"X": x}, axis=perm)


def moveaxis(
    x: Variable, source: int | Sequence[int], destination: int | Sequence[int], name: Name = None
) -> Variable:
    # NumPy knows the rule: give it an empty array whose sizes are the numbers of the axes.
    return transpose(x, np.moveaxis(np.empty(range(x.ndim)), source, destination).shape)


def t(input: Variable, name: Name = None) -> Variable:
    return transpose(input, [1, 0]) if input.ndim > 1 else input


def concat(x: Sequence[Variable] | Array, axis: Size = 0, name: Name = None) -> Variable:
    if isinstance(axis, Variable):
        return op("concat", {"X": x, "AxisTensor": axis})
    return x._join(axis, stack=False) if isinstance(x, Array) else op("concat", {"X": x}, axis=axis)


def stack(x: Sequence[Variable] | Array, axis: int = 0, name: Name = None) -> Variable:
    return x._join(axis, stack=True) if isinstance(x, Array) else op("stack", {"X": x}, axis=axis)


def split(
    x: Variable, num_or_sections: int | Sequence[Size], axis: int = 0, name: Name = None
) -> list[Variable]:
    program_of([x])
    if -x.ndim <= axis < 0:  # Paddle cannot run a saved split that counts from the end.
        axis += x.ndim
    if isinstance(num_or_sections, int | np.integer):
        return outputs("split", {"X": x}, int(num_or_sections), num=num_or_sections, axis=axis)[0]
    inputs, attrs = sized(num_or_sections, "sections", "", "SectionsTensorList")
    return outputs("split", {"X": x, **inputs}, len(num_or_sections), axis=axis, **attrs)[0]


def chunk(x: Variable, chunks: int, axis: int = 0, name: Name = None) -> list[Variable]:
    return split(x, chunks, axis)


def unstack(x: Variable, axis: int = 0, num: int | None = None) -> list[Variable]:
    program_of([x])
    count = x.shape[axis] if num is None else num
    if count < 0:
        raise ValueError(f"the size of axis {axis} of '{x.name}' is not known yet; give num")
    return outputs("unstack", {"X": x}, count, axis=axis, num=count)[0]


def unbind(input: Variable, axis: int = 0) -> list[Variable]:
    return unstack(input, axis)


def _narrowed(x: Variable, bound: Any, length: int) -> Any:
    """Paddle reads int32 attributes, so a wider bound is brought nearer or made a tensor."""
    if not isinstance(bound, int | np.integer) or abs(int(bound)) <= FAR:
        return bound
    if 0 <= length < FAR:
        return FAR if bound > 0 else -FAR
    return filled(max(-(2**62), min(int(bound), 2**62)), [1], "int64", program_of([x]))


def bounds(
    x: Variable, axes: Sequence[int], **given: Sizes
) -> tuple[dict[str, Any], dict[str, Any]]:
    """As `sized`, for the starts, ends and strides of a slice of `x`."""
    program_of([x])
    lengths = [x.shape[axis] if -x.ndim <= axis < x.ndim else -1 for axis in as_list(axes)]
    inputs, attrs = {}, {}
    for attr, sizes in given.items():
        if isinstance(sizes, Sequence | np.ndarray) and len(sizes) == len(lengths):
            sizes = [_narrowed(x, *pair) for pair in zip(sizes, lengths, strict=True)]
        slots, values = sized(sizes, attr, f"{attr.title()}Tensor", f"{attr.title()}TensorList")
        inputs.update(slots)
        attrs.update(values)
    # Paddle cannot run a saved strided_slice without these, nor a slice whose bounds are tensors.
    if "strides" in given or (inputs and "steps" not in given):
        attrs["infer_flags"] = [-1 if inputs else 1] * MAX_RANK
    return inputs, attrs


def slice(input: Variable, axes: Sequence[int], starts: Sizes, ends: Sizes) -> Variable:
    inputs, attrs = bounds(input, axes, starts=starts, ends=ends)
    return op("slice", {"Input": input, **inputs}, axes=axes, **attrs)


def strided_slice(
    x: Variable, axes: Sequence[int], starts: Sizes, ends: Sizes, strides: Sizes, name: Name = None
) -> Variable:
    inputs, attrs = bounds(x, axes, starts=starts, ends=ends, strides=strides)
    return op("strided_slice", {"Input": x, **inputs}, axes=axes, **attrs)


def expand(x: Variable, shape: Sizes, name: Name = None) -> Variable:
    inputs, attrs = sized(shape, "shape", "Shape", "expand_shapes_tensor")
    return op("expand_v2", {"X": x, **inputs}, **attrs)


broadcast_to = expand


def expand_as(x: Variable, y: Variable, name: Name = None) -> Variable:
    return op("expand_as_v2", {"X": x, "Y": y}, target_shape=y.shape)


def tile(x: Variable, repeat_times: Sizes, name: Name = None) -> Variable:
    inputs, attrs = sized(repeat_times, "repeat_times", "RepeatTimes", "repeat_times_tensor")
    return op("tile", {"X": x, **inputs}, **attrs)


def repeat_interleave(
    x: Variable, repeats: Size, axis: int | None = None, name: Name = None
) -> Variable:
    tensor, number = tensor_or_number(repeats)
    inputs = {"X": flatten(x) if axis is None else x, "RepeatsTensor": tensor}
    return op("repeat_interleave", inputs, Repeats=number, dim=axis or 0)


def meshgrid(*args: Any, name: Name = None) -> list[Variable]:
    vectors = as_list(args[0] if len(args) == 1 else args)
    return outputs("meshgrid", {"X": vectors}, len(vectors))[0]


def flip(x: Variable, axis: int | Sequence[int], name: Name = None) -> Variable:
    return op("flip", {"X": x}, axis=as_list(axis))


reverse = flip


def roll(
    x: Variable,
    shifts: int | Sequence[int],
    axis: int | Sequence[int] | None = None,
    name: Name = None,
) -> Variable:
    return op("roll", {"X": x}, shifts=as_list(shifts), axis=as_list(axis))


def tril(x: Variable, diagonal: int = 0, name: Name = None) -> Variable:
    return op("tril_triu", {"X": x}, diagonal=diagonal, lower=True)


def triu(x: Variable, diagonal: int = 0, name: Name = None) -> Variable:
    return op("tril_triu", {"X": x}, diagonal=diagonal, lower=False)


def diag(x: Variable, offset: int = 0, padding_value: float = 0, name: Name = None) -> Variable:
    return op("diag_v2", {"X": x}, offset=offset, padding_value=padding_value)


def gather(x: Variable, index: Variable, axis: int | None = None, name: Name = None) -> Variable:
    return op("gather", {"X": x, "Index": index}, axis=axis)


def gather_nd(x: Variable, index: Variable, name: Name = None) -> Variable:
    return op("gather_nd", {"X": x, "Index": index})


def index_select(x: Variable, index: Variable, axis: int = 0, name: Name = None) -> Variable:
    return op("index_select", {"X": x, "Index": index}, dim=axis)


def scatter(
    x: Variable, index: Variable, updates: Variable, overwrite: bool = True, name: Name = None
) -> Variable:
    return op("scatter", {"X": x, "Ids": index, "Updates": updates}, overwrite=overwrite)


def scatter_nd_add(x: Variable, index: Variable, updates: Variable, name: Name = None) -> Variable:
    return op("scatter_nd_add", {"X": x, "Index": index, "Updates": updates})


def masked_select(x: Variable, mask: Variable, name: Name = None) -> Variable:
    return op("masked_select", {"X": x, "Mask": mask})


def nonzero(x: Variable, as_tuple: bool = False) -> Any:
    positions = op("where_index", {"Condition": x})
    return tuple(split(positions, x.ndim, 1)) if as_tuple else positions


def size_along(x: Variable, axis: int) -> Size:
    """A number if it is known while building."""
    return x.shape[axis] if x.shape[axis] >= 0 else shape(x)[axis]


def checked_axis(x: Variable, axis: int) -> int:
    """Counted from the first."""
    program_of([x])
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(f"axis is {axis}, but '{x.name}' has shape {x.shape}")
    return axis % x.ndim
