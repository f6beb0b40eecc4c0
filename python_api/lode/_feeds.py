"""Turns what a caller feeds into tensors."""

from typing import Any

import numpy as np

from lode import _core
from lode._dtypes import converted, is_floating
from lode._tensor import Tensor, core_tensor


def feed_tensor(data: Any, declared: _core.VarDesc) -> _core.Tensor:
    """Arrays and tensors stay as they are. Lists and numbers take the declared dtype."""
    try:
        if isinstance(data, np.ndarray) and data.dtype == object:
            data = data.tolist()  # NumPy's way to hold sequences of different lengths.
        if isinstance(data, Tensor) or hasattr(data, "__array__"):
            return core_tensor(data)
        return _from_lists(data, declared.dtype, declared.lod_level, declared.shape)
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"feed '{declared.name}' ({declared}): {error}") from None


def _from_lists(data: Any, dtype: str, lod_level: int, shape: list[int]) -> _core.Tensor:
    """The outer `lod_level` nestings become the LoD. A last size of 1 may be left out."""
    if not (np.isscalar(data) or hasattr(data, "__len__")) or isinstance(data, str | bytes):
        raise ValueError(f"expected an array, a Tensor or nested lists, but got {data!r:.80}")
    lengths = []
    for level in range(lod_level):
        if np.isscalar(data) or not all(hasattr(sequence, "__len__") for sequence in data):
            raise ValueError(f"level {level} must be a list of sequences; nest the values deeper")
        if not len(data):
            if level or _core.job_rank() is None:
                raise ValueError(f"level {level} has no sequences, but needs at least one")
            break  # This rank has no example.
        lengths.append([len(sequence) for sequence in data])
        data = [item for sequence in data for item in sequence]
    array = np.array(data)
    if array.shape == (0,):
        array = np.empty([0, *(max(size, 0) for size in shape[1:])], dtype)
    if array.dtype.kind == "f" and array.size and not is_floating(dtype):
        raise ValueError(f"the values are {array.dtype}, but must be {dtype}")
    array = converted(array, dtype)
    if array.ndim == len(shape) - 1 and shape[-1] == 1:
        array = array[..., None]
    return core_tensor(array).with_lod(_core.LoD.from_lengths(lengths))
