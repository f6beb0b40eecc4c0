"""Writes _methods.pyi, which declares the methods that `lode.tensor` gives to Variable."""

import inspect
import sys
from importlib import import_module
from pathlib import Path


def stub() -> str:
    import_module("lode.tensor")
    methods = vars(import_module("lode._methods").Methods)
    imports, declarations = set(), []
    for name, function in methods.items():
        if not inspect.isfunction(function):
            continue
        if name.startswith("__") and not name.endswith("item__"):
            other = ", other: Variable | float" * (name not in ("__neg__", "__abs__", "__invert__"))
            # `object` promises a bool for these two.
            note = "  # type: ignore[override]" * (name in ("__eq__", "__ne__"))
            declarations.append(f"    def {name}(self{other}) -> Variable: ...{note}\n")
        else:
            imports.add(f"from {function.__module__} import {function.__name__} as _{name}\n")
            declarations.append(f"    {name} = _{name}\n")
    return "".join([
        "# Generated from lode.tensor. Do not edit.\nfrom lode._variable import Variable\n",
        *sorted(imports), "\nclass Methods:\n", *declarations,
    ])  # fmt: skip


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(stub())
