"""Declaring what a program is fed."""

from collections.abc import Sequence
from typing import Any

from lode._arguments import explains_types
from lode._dtypes import dtype_name
from lode._program import default_main_program
from lode._variable import Variable


@explains_types
def data(name: str, shape: Sequence[int | None], dtype: Any = None, lod_level: int = 0) -> Variable:
    """Declares a feed. A size of None or -1 may differ from run to run."""
    program, sizes = default_main_program(), [-1 if size is None else size for size in shape]
    program._build(lambda builder: builder.input(name, sizes, dtype_name(dtype), lod_level))
    return Variable(program, name)
