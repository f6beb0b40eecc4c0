import copy
import dataclasses
from collections import UserString
from collections.abc import Mapping, MutableMapping, MutableSequence
from typing import Any

import numpy as np

from lode._tensor import Tensor, core_tensor


def pin_memory(batch: Any) -> Any:
    """A copy of `batch` in which each tensor and numeric array is a pinned Tensor.

    Containers keep their types, an object with a `pin_memory` method is asked to do it, and text
    and all else stay as they are.
    """
    if isinstance(batch, np.ndarray):
        numeric = batch.dtype.kind in "biuf"
        return Tensor._of(core_tensor(batch).pinned()) if numeric else batch
    if isinstance(batch, str | bytes | bytearray | UserString | type):
        return batch
    if callable(getattr(type(batch), "pin_memory", None)):
        return batch.pin_memory()
    if dataclasses.is_dataclass(batch):
        pinned: Any = copy.copy(batch)
        for field in dataclasses.fields(batch):
            object.__setattr__(pinned, field.name, pin_memory(getattr(batch, field.name)))
        return pinned
    if isinstance(batch, tuple):
        # A subclass's own constructor may take anything, as a named tuple's does.
        pinned = tuple.__new__(type(batch), [pin_memory(item) for item in batch])
        getattr(pinned, "__dict__", {}).update(getattr(batch, "__dict__", {}))
        return pinned
    if isinstance(batch, MutableMapping | MutableSequence):
        # Copying keeps what else the container holds, such as a defaultdict's factory.
        pinned = copy.copy(batch)
        for key, item in batch.items() if isinstance(batch, Mapping) else enumerate(batch):
            pinned[key] = pin_memory(item)
        return pinned
    if isinstance(batch, Mapping):
        rebuild: Any = type(batch)
        return rebuild({key: pin_memory(item) for key, item in batch.items()})
    return batch
