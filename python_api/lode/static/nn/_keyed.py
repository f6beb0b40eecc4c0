from collections.abc import Sequence
from typing import Any

from lode import _core
from lode._arguments import explains_types
from lode._dtypes import dtype_name
from lode._ops import layer
from lode._parameters import AttrLike, Namer
from lode._variable import Variable
from lode.distributed.entry_attr import EntryAttr

__all__ = ["sparse_embedding"]

_TABLE_CLASSES = ["CommonSparseTable", "SSDSparseTable", "MemorySparseTable"]


@explains_types
def sparse_embedding(
    input: Variable,
    size: Sequence[int],
    padding_idx: int | None = None,
    is_test: bool = False,
    entry: EntryAttr | None = None,
    table_class: str = "MemorySparseTable",
    param_attr: AttrLike = None,
    dtype: Any = "float32",
    slot: int | None = None,
    *,
    max_rows: int | None = None,
    max_bytes: int | None = None,
) -> Variable:
    """Looks up any 64-bit ids in a table that grows as it trains. See docs/keyed-tables.md.

    `size` is [rows, width], but the rows are no limit. `entry` says which keys get a row, and past
    `max_rows` or `max_bytes` the least recently used rows are evicted. `table_class` and `slot`
    have no effect.
    """
    if len(size) != 2:
        raise ValueError(f"size is {list(size)}, but must be [rows, width]")
    if table_class not in _TABLE_CLASSES:
        raise ValueError(f"table_class is {table_class!r:.80}; use one of {_TABLE_CLASSES}")
    if dtype_name(dtype) != "float32":
        raise ValueError(f"dtype is {dtype_name(dtype)}, but a keyed table holds float32")
    (rows, width), table = size, Namer("sparse_embedding").weight(param_attr)
    padding = None if padding_idx is None else _padding_key(padding_idx, rows)
    admission = None if entry is None else entry._native
    return layer(
        [input],
        lambda b: _core.sparse_embedding(
            b,
            input.name,
            rows,
            width,
            table,
            bool(is_test),
            padding,
            admission,
            max_rows,
            max_bytes,
        ),
    )


def _padding_key(index: int, rows: int) -> int:
    """As in Paddle, a negative index counts from the declared rows."""
    key = index + rows if index < 0 else index
    if not 0 <= key < 2**64:
        raise ValueError(f"padding_idx is {index}, but must be from {-rows} to 2**64 - 1")
    return key - 2**64 if key >= 2**63 else key
