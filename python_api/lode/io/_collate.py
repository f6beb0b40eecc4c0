"""Joins samples into a batch."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lode._feeds import feed_tensor
from lode._tensor import Tensor, core_tensor, create_lod_tensor
from lode._variable import Variable


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Keeps the samples' structure of tuples and dicts, with a Tensor for each field.

    Arrays and lists of numbers are stacked. If their lengths differ they become a LoD tensor, in
    which sequences of plain numbers are a column. Text stays a list.
    """
    first = batch[0]
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if isinstance(first, tuple) or (isinstance(first, list) and not all(map(_is_numbers, batch))):
        if len({len(sample) for sample in batch}) > 1:
            return list(batch)  # Such as the words of sentences.
        fields = [default_collate_fn(field) for field in zip(*batch, strict=True)]
        return getattr(type(first), "_make", list)(fields)
    if not isinstance(first, list | Number | np.bool_ | np.ndarray | Tensor):
        return list(batch)
    tensor = _joined([np.asarray(sample) for sample in batch])
    tensor._is_collated = not isinstance(first, Tensor)
    return tensor


def _joined(arrays: Sequence[NDArray[Any]]) -> Tensor:
    if len({array.shape for array in arrays}) == 1:
        return Tensor._of(core_tensor(np.stack(arrays)))
    rows = np.concatenate([array for array in arrays if len(array)] or arrays[:1])
    return create_lod_tensor(rows[:, None] if rows.ndim == 1 else rows, [list(map(len, arrays))])


def _is_numbers(sample: Any) -> bool:
    return all(isinstance(item, Number) for item in sample)


def collate_for(variables: Sequence[Variable], batch: Sequence[Any]) -> list[Tensor]:
    """Gives each field the dtype and the LoD level of its variable, whatever the lengths are."""
    if isinstance(batch[0], Mapping):
        batch = [[sample[variable.name] for variable in variables] for sample in batch]
    elif len(variables) == 1 and not isinstance(batch[0], tuple):
        batch = [(sample,) for sample in batch]
    if any(len(sample) != len(variables) for sample in batch):
        raise ValueError(f"each sample needs {len(variables)} fields, one for each of feed_list")
    return [
        Tensor._of(feed_tensor(list(field), variable._program._builder.describe(variable.name)))
        for variable, field in zip(variables, zip(*batch, strict=True), strict=True)
    ]
