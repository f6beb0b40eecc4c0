"""Building, running and saving programs."""

from collections.abc import Sequence
from typing import Any

from lode._dtypes import dtype_name
from lode._parameters import create_global_var, create_parameter
from lode._program import (
    Program,
    default_main_program,
    default_startup_program,
    device_guard,
    program_guard,
)
from lode._variable import Variable
from lode.metric import accuracy
from lode.static import nn
from lode.static._checkpoints import load, load_program_state, save, set_program_state
from lode.static._executor import Executor, load_inference_model, save_inference_model
from lode.static._gradients import append_backward, gradients
from lode.static._scope import Scope, global_scope, scope_guard

__all__ = [
    "Executor", "Program", "Scope", "Variable", "create_global_var", "create_parameter", "data",
    "default_main_program", "default_startup_program", "device_guard", "global_scope",
    "load_inference_model", "nn", "program_guard", "save_inference_model", "scope_guard",
    "accuracy", "append_backward", "gradients",
    "load", "load_program_state", "save", "set_program_state",
]  # fmt: skip


def data(name: str, shape: Sequence[int | None], dtype: Any = None, lod_level: int = 0) -> Variable:
    """Declares a feed. A size of None or -1 may differ from run to run."""
    program, sizes = default_main_program(), [-1 if size is None else size for size in shape]
    program._build(lambda builder: builder.input(name, sizes, dtype_name(dtype), lod_level))
    return Variable(program, name)
