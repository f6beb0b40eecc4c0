"""Functions that pick elements by an index for each, along one axis."""

from typing import Any

from lode._ops import Size, op, program_of
from lode._program import program_guard
from lode._schema_tensor import add
from lode._variable import Variable
from lode.tensor._creation import full_like, variable_of, zeros_like
from lode.tensor._manipulation import expand, expand_as, shape, slice

__all__ = ["put_along_axis", "take_along_axis"]


def _checked_axis(arr: Variable, indices: Variable, axis: int) -> int:
    program_of([arr, indices])
    if indices.ndim != arr.ndim or not -arr.ndim <= axis < arr.ndim:
        raise ValueError(
            f"the indices have shape {indices.shape} and axis is {axis}, but '{arr.name}' has "
            f"shape {arr.shape}; give indices of its rank, and one of its axes"
        )
    return axis % arr.ndim


def _broadcast_indices(arr: Variable, indices: Variable, axis: int) -> Variable:
    """To the sizes of `arr` on the other axes, even those that are not known until the run."""
    pairs = [pair for i, pair in enumerate(zip(arr.shape, indices.shape, strict=True)) if i != axis]
    if any(size > 1 and given > 1 and size != given for size, given in pairs):
        raise ValueError(
            f"indices of shape {indices.shape} do not broadcast against '{arr.name}', of shape "
            f"{arr.shape}; to reach only part of it, pass broadcast=False"
        )
    if all(size == 1 or given > 1 for size, given in pairs):
        return indices
    return add(indices, zeros_like(slice(arr, [axis], [0], [1]), indices.dtype))


def take_along_axis(
    arr: Variable, indices: Variable, axis: int, broadcast: bool = True
) -> Variable:
    """On the other axes, `arr` and `indices` broadcast against each other unless told not to."""
    axis = _checked_axis(arr, indices, axis)
    if broadcast:
        indices = _broadcast_indices(arr, indices, axis)
        sizes: list[Size] = [-1] * arr.ndim
        for i, (size, given) in enumerate(zip(arr.shape, indices.shape, strict=True)):
            if i != axis and size in (1, -1) and given not in (1, size):
                sizes[i] = given if given >= 0 else shape(indices)[i]
        if any(isinstance(size, Variable) or size >= 0 for size in sizes):
            arr = expand(arr, sizes)
    return op("take_along_axis", {"Input": arr, "Index": indices}, Axis=axis)


def put_along_axis(
    arr: Variable,
    indices: Variable,
    values: Any,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Variable:
    """`indices` broadcast against `arr` on the other axes, and `values` against `indices`."""
    axis = _checked_axis(arr, indices, axis)
    if broadcast:
        indices = _broadcast_indices(arr, indices, axis)
    if not isinstance(values, Variable):
        with program_guard(program_of([arr])):
            values = variable_of(values, arr.dtype)
    if values.shape != indices.shape or -1 in indices.shape:
        if broadcast or values.ndim < indices.ndim:
            values = expand_as(values, indices)
        else:
            values = slice(values, list(range(arr.ndim)), [0] * arr.ndim, shape(indices))

    def put(into: Variable, updates: Variable, rule: str) -> Variable:
        inputs = {"Input": into, "Index": indices, "Value": updates}
        return op("put_along_axis", inputs, Axis=axis, Reduce=rule)

    def combine(into: Variable, updates: Variable, rule: str) -> Variable:
        if not include_self and rule != "assign":
            # What is there gives way to a value that does not change the result.
            neutral = {"add": 0, "mul": 1, "multiply": 1}.get(rule)
            into = put(into, updates if neutral is None else full_like(updates, neutral), "assign")
        return put(into, updates, rule)

    if reduce != "mean":
        return combine(arr, values, reduce)
    counts = combine(full_like(arr, 1), full_like(values, 1), "add")
    return op("elementwise_div", {"X": combine(arr, values, "add"), "Y": counts}, axis=-1)
