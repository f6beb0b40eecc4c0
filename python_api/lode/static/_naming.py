"""The variables and files that running and saving are given."""

import os
from collections.abc import Sequence
from pathlib import Path

from lode._ops import as_list
from lode._program import Program
from lode._variable import Variable

Prefix = str | os.PathLike[str]
Variables = Variable | str | Sequence[Variable | str] | None


def names_in(variables: Variables, program: Program) -> list[str]:
    names = []
    for item in as_list(variables):
        if isinstance(item, list | tuple):
            names += names_in(item, program)
        elif isinstance(item, Variable):
            if item._program._family is not program._family:
                raise ValueError(f"'{item.name}' belongs to another Program; pass that one")
            names.append(item.name)
        elif isinstance(item, str):
            names.append(item)
        else:
            raise TypeError(f"expected a Variable or its name, but got {item!r:.80}")
    return names


def prefix_path(model_path: Prefix) -> Path:
    if not os.path.basename(model_path):
        example = os.path.join(model_path, "model")
        raise ValueError(f"'{model_path}' names no file; give a prefix such as {example}")
    return Path(model_path)
