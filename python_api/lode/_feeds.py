"""Turns what a caller feeds into tensors."""

from typing import Any

import numpy as np

from lode import _core
from lode._arrow import arrow_tensor, is_arrow
from lode._dtypes import converted, is_floating
from lode._ids import as_keys, hashed
from lode._tensor import Tensor, core_tensor


def feed_tensor(data: Any, declared: _core.VarDesc) -> _core.Tensor:
    """Arrays and tensors keep their dtype. Lists, numbers and Arrow's columns take the declared."""
    try:
        if isinstance(data, Tensor):
            if data._is_collated and declared.hashed:
                raise ValueError(
                    "the DataLoader has not hashed these ids; give it feed_list, or ids as text"
                )
            return _with_last_size(data._value, declared)
        if isinstance(data, np.ndarray):
            if data.dtype == object:
                data = data.tolist()  # NumPy's way to hold sequences of different lengths.
        elif not isinstance(data, list) and is_arrow(data):
            return arrow_tensor(data, declared)
        if not hasattr(data, "__array__"):
            return _from_lists(data, declared)
        if declared.holds_keys:
            data = _keys_of_array(data, declared)
        return _with_last_size(core_tensor(data), declared)
    except (NotImplementedError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"feed '{declared.name}' ({declared}): {error}") from None


def _keys_of_array(data: Any, declared: _core.VarDesc) -> Any:
    if not declared.hashed:
        return as_keys(data) if isinstance(data, np.ndarray) else data
    array = np.asarray(data)
    if array.dtype.kind in "iu":
        raise ValueError(
            "an array of integers could be ids or their keys; give ids as text, with astype(str), "
            "or keys as a Tensor"
        )
    return hashed(array)


def _with_last_size(tensor: _core.Tensor, declared: _core.VarDesc) -> _core.Tensor:
    """As in Paddle, a vector may feed a column."""
    if len(shape := tensor.shape) == 1 and declared.shape[1:] == [1]:
        return tensor.reshaped([*shape, 1])
    return tensor


def _is_sequence(data: Any) -> bool:
    return hasattr(data, "__len__") and not isinstance(data, str | bytes)


def _from_lists(data: Any, declared: _core.VarDesc) -> _core.Tensor:
    """The outer `lod_level` nestings become the LoD. A last size of 1 may be left out."""
    dtype, lod_level, shape = declared.dtype, declared.lod_level, declared.shape
    if not (np.isscalar(data) or hasattr(data, "__len__")) or isinstance(data, str | bytes):
        raise ValueError(f"expected an array, a Tensor or nested lists, but got {data!r:.80}")
    lengths = []
    for level in range(lod_level):
        if np.isscalar(data) or not all(map(_is_sequence, data)):
            raise ValueError(f"level {level} must be a list of sequences; nest the values deeper")
        if not len(data):
            if level or _core.job_rank() is None:
                raise ValueError(f"level {level} has no sequences, but needs at least one")
            break  # This rank has no example.
        lengths.append([len(sequence) for sequence in data])
        data = [item for sequence in data for item in sequence]
    array = (hashed if declared.hashed else as_keys if declared.holds_keys else np.array)(data)
    if array.shape == (0,):
        array = np.empty([0, *(max(size, 0) for size in shape[1:])], dtype)
    if array.dtype.kind == "f" and array.size and not is_floating(dtype):
        raise ValueError(f"the values are {array.dtype}, but must be {dtype}")
    array = converted(array, dtype)
    if array.ndim == len(shape) - 1 and shape[-1] == 1:
        array = array[..., None]
    return core_tensor(array).with_lod(_core.LoD.from_lengths(lengths))
