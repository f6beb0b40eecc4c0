"""Looking into keyed tables, and shipping what has changed. See docs/keyed-tables.md."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lode import _core
from lode._arguments import explains_types
from lode._scope import Scope, global_scope
from lode._tensor import core_tensor

__all__ = [
    "DeltaStats", "SavedTable", "TableStats", "apply_delta", "rows", "save_delta", "set_rows",
    "stats",
]  # fmt: skip

Rows = tuple[NDArray[np.int64], NDArray[np.float32]]


class TableStats(NamedTuple):
    rows: int
    waiting: int  # Keys that have been seen but not yet admitted.
    bytes: int  # Of memory, with the optimizer's state.
    format: str


class DeltaStats(NamedTuple):
    rows: int  # Of tables.
    tensors: int  # The weights that it holds whole.
    bytes: int


class SavedTable:
    """What `static.load_program_state` gives for a keyed table. `set_program_state` takes it."""

    def __init__(self, table: _core.Tensor) -> None:
        self._table = table

    def rows(self) -> Rows:
        keys, values = _core.table_rows(self._table)
        return keys.take_numpy(), values.take_numpy()


def _table(name: str, scope: Scope | None) -> _core.Tensor:
    found = (scope or global_scope())._native.find(name)
    if found is None:
        raise ValueError(f"the scope has no '{name}'; run the startup program or load it first")
    if not _core.is_keyed_table(found):
        raise ValueError(f"'{name}' is an ordinary tensor; sparse_embedding makes a keyed table")
    return found


@explains_types
def stats(name: str, scope: Scope | None = None) -> TableStats:
    """In a job, of this rank's share."""
    return TableStats(*_core.table_stats(_table(name, scope)))


@explains_types
def rows(name: str, scope: Scope | None = None) -> Rows:
    """The keys in ascending order, and their rows. `keys.view("uint64")` gives unsigned ids."""
    return SavedTable(_table(name, scope)).rows()


def _as_keys(keys: Any) -> NDArray[np.int64]:
    if isinstance(keys, np.ndarray) and keys.dtype.kind in "iu":
        return keys.astype(np.int64)
    # NumPy would round a list of both negative and very large integers.
    listed = np.array(keys, object).ravel().tolist()
    for key in listed:
        if not isinstance(key, int | np.integer) or not -(2**63) <= int(key) < 2**64:
            raise ValueError(f"a key is an integer of 64 bits, but got {key!r:.80}")
    return np.array([int(key) % 2**64 for key in listed], np.uint64).astype(np.int64)


def set_rows(name: str, keys: ArrayLike, values: ArrayLike, scope: Scope | None = None) -> None:
    """Adds or replaces these rows. It copies the table, so give all the rows in one call."""
    given = core_tensor(_as_keys(keys)), core_tensor(np.asarray(values, np.float32))
    (scope or global_scope())._native.set(name, _core.with_table_rows(_table(name, scope), *given))


@explains_types
def save_delta(
    path: str | os.PathLike[str], since: str | os.PathLike[str], scope: Scope | None = None
) -> DeltaStats:
    """Writes what has changed in the scope since an export, a checkpoint or an earlier delta."""
    native = (scope or global_scope())._native
    return DeltaStats(*_core.save_delta(Path(path), native, Path(since)))


@explains_types
def apply_delta(path: str | os.PathLike[str], scope: Scope | None = None) -> None:
    """As `Model.apply_delta`, for what `static.load_inference_model` has loaded."""
    _core.apply_delta(Path(path), (scope or global_scope())._native)
