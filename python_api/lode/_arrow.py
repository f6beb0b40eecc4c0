"""Arrow's columns as feeds. pyarrow is imported only when there is such a column to read."""

from collections.abc import Collection, Mapping
from importlib import import_module
from math import prod
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from lode import _core
from lode._dtypes import converted
from lode._ids import as_keys


@runtime_checkable
class ArrowTable(Protocol):
    """A table or a record batch."""

    @property
    def column_names(self) -> list[str]: ...

    def column(self, name: str, /) -> Any: ...


def is_arrow(data: Any) -> bool:
    """What also converts itself for NumPy, as a series of pandas does, is fed that way."""
    if type(data).__module__.startswith("pyarrow"):
        return True
    offers_arrow = hasattr(data, "__arrow_c_array__") or hasattr(data, "__arrow_c_stream__")
    return offers_arrow and not hasattr(data, "__array__")


def is_table(data: Any) -> bool:
    return hasattr(data, "column_names") and is_arrow(data)


def columns_of(table: ArrowTable, wanted: Collection[str]) -> Mapping[str, Any]:
    """A table's other columns are left out, as those of a data file are."""
    names = [name for name in table.column_names if name in wanted]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"the table has several columns named '{repeated[0]}'; keep one")
    return {name: table.column(name) for name in names}


def _hashed(arrow: Any, values: Any) -> NDArray[Any]:
    kind, types = values.type, arrow.types
    if types.is_integer(kind) or types.is_null(kind):
        values = values.cast(arrow.large_string())
    elif not any(word in str(kind) for word in ("string", "binary")):
        raise ValueError(f"the column holds {kind}, but a hashed input takes text or integers")
    texts = values.cast(arrow.large_binary()).fill_null(b"")
    if not len(texts):
        return np.empty(0, np.int64)
    _, offsets, text = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    return _core.hash_texts(bounds, np.frombuffer(text or b"", np.uint8)).take_numpy()


def _numbers(values: Any, declared: _core.VarDesc) -> NDArray[Any]:
    if values.null_count:
        raise ValueError(f"{values.null_count} of the values are null; replace them with fill_null")
    if not len(values):
        return np.empty(0, declared.dtype)
    array = values.to_numpy(zero_copy_only=False)
    if array.dtype == object:
        advice = "; for text ids, declare the input as hashed" if declared.dtype == "int64" else ""
        raise ValueError(f"the column holds {values.type}{advice}")
    return converted(as_keys(array) if declared.holds_keys else array, declared.dtype)


def arrow_tensor(column: Any, declared: _core.VarDesc) -> _core.Tensor:
    """The outer `lod_level` lists become the LoD, and any within them are axes.

    The values are shared, not copied, if they have the declared dtype and lie in one chunk.
    """
    arrow = import_module("pyarrow")
    if not isinstance(column, arrow.Array):
        is_array = hasattr(column, "__arrow_c_array__")
        column = arrow.array(column) if is_array else arrow.chunked_array(column)
    if isinstance(column, arrow.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    lengths: list[list[int]] = []
    shape = [len(column)]
    while hasattr(column, "value_lengths"):
        sizes = column.value_lengths()
        if len(lengths) < declared.lod_level:
            lengths.append(sizes.fill_null(0).to_numpy().tolist())
            shape = [sum(lengths[-1])]
        elif sizes.null_count or len(distinct := np.unique(sizes.to_numpy())) > 1:
            raise ValueError("the lists differ in length; pad them, or declare a higher lod_level")
        else:
            shape.append(int(distinct[0]) if len(distinct) else max(declared.shape[-1], 0))
        column = column.flatten()
    if len(lengths) < declared.lod_level:
        raise ValueError(f"the column needs lists {declared.lod_level} deep, not {len(lengths)}")
    if isinstance(column, arrow.DictionaryArray):
        column = column.dictionary_decode()
    values = _hashed(arrow, column) if declared.hashed else _numbers(column, declared)
    if min(row := declared.shape[1:], default=0) > 0 and prod(row) == prod(shape[1:]):
        shape[1:] = row
    return _core.Tensor.borrow(values.reshape(shape)).with_lod(_core.LoD.from_lengths(lengths))
