"""Declaring what a program is fed."""

from collections.abc import Sequence
from typing import Any

from lode import _core
from lode._arguments import explains_types
from lode._dtypes import dtype_name
from lode._program import default_main_program
from lode._variable import Variable


@explains_types
def data(
    name: str,
    shape: Sequence[int | None],
    dtype: Any = None,
    lod_level: int = 0,
    *,
    hashed: bool = False,
) -> Variable:
    """Declares a feed. A size of None or -1 may differ from run to run.

    A `hashed` one is fed text ids, and holds their keys in int64, here and wherever it is loaded.
    """
    program, sizes = default_main_program(), [-1 if size is None else size for size in shape]
    if not hashed:
        program._build(lambda builder: builder.input(name, sizes, dtype_name(dtype), lod_level))
    elif dtype_name(dtype, "int64") != "int64":
        raise ValueError(f"'{name}' is hashed, so its dtype is int64, not {dtype_name(dtype)}")
    else:
        program._build(lambda builder: _core.hashed_input(builder, name, sizes, lod_level))
    return Variable(program, name)
