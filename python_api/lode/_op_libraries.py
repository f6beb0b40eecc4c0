"""Ops that an application adds."""

import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from lode import _core
from lode._ops import outputs
from lode._variable import Variable


def _builder_function(op_type: str, slots: list[str]) -> Callable[..., Any]:
    def build(*inputs: Variable, **attrs: Any) -> Any:
        if len(inputs) != len(slots):
            raise TypeError(f"{op_type} takes the inputs {slots}, but was given {len(inputs)}")
        made = [
            slot[0] for slot in outputs(op_type, dict(zip(slots, inputs, strict=True)), **attrs)
        ]
        return made[0] if len(made) == 1 else tuple(made)

    build.__name__ = build.__qualname__ = op_type
    return build


def load_op_library(path: str | os.PathLike[str]) -> SimpleNamespace:
    """Adds the ops of a shared library, for all programs. This runs the library's code.

    Returns a function for each op, which takes its inputs in order and its attributes by name.
    """
    added = _core.load_op_library(Path(path))
    return SimpleNamespace(
        **{name: _builder_function(name, slots) for name, slots in added.items()}
    )
