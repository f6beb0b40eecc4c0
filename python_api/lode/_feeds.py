"""Turns what a caller feeds into tensors."""

from typing import Any

import numpy as np

from lode import _core
from lode._tensor import Tensor, core_tensor


def feed_tensor(data: Any, declared: _core.VarDesc) -> _core.Tensor:
    """Arrays and tensors stay as they are. Lists and numbers take the declared dtype."""
    try:
        if isinstance(data, Tensor) or hasattr(data, "__array__"):
            return core_tensor(data)
        return from_lists(data, declared.dtype, declared.lod_level, declared.shape)
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"feed '{declared.name}' ({declared}): {error}") from None


def from_lists(data: Any, dtype: str, lod_level: int, shape: list[int]) -> _core.Tensor:
    """The outer `lod_level` nestings become the LoD. A last size of 1 may be left out."""
    lengths = []
    for level in range(lod_level):
        if not all(hasattr(sequence, "__len__") for sequence in data):
            raise ValueError(f"level {level} must be a list of sequences; nest the values deeper")
        lengths.append([len(sequence) for sequence in data])
        data = [item for sequence in data for item in sequence]
    array = np.array(data)
    if array.shape == (0,):
        array = np.empty([0, *(max(size, 0) for size in shape[1:])], dtype)
    if not np.can_cast(array.dtype, dtype, "same_kind") and array.dtype.kind != "i":
        raise ValueError(f"the values are {array.dtype}, but must be {dtype}")
    if array.dtype != dtype:
        array = np.array(data, dtype)  # Unlike astype, this refuses integers that do not fit.
    if array.ndim == len(shape) - 1 and shape[-1] == 1:
        array = array[..., None]
    if lengths[:1] == [[]] and _core.job_rank() is not None:
        return core_tensor(array)  # This rank has no example.
    return core_tensor(array).with_lod(_core.LoD.from_lengths(lengths))
