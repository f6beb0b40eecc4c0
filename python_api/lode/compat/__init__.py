"""Lets code that imports Paddle run on Lode unchanged."""

import sys
from importlib import import_module

__all__ = ["install"]


def install() -> None:
    """Makes `import paddle` and its submodules give Lode's. Call it before importing that code."""
    lode = sys.modules["lode"]
    if sys.modules.get("paddle", lode) is not lode:
        raise RuntimeError("Paddle is imported already; call lode.compat.install() before that")
    for name in lode.__all__:
        getattr(lode, name)  # Imports it.
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "lode":
            sys.modules["paddle" + name.removeprefix("lode")] = module
    fluid = import_module("lode.compat._fluid")
    for name in ("fluid", "base"):
        setattr(lode, name, fluid)
        sys.modules[f"paddle.{name}"] = sys.modules[f"paddle.{name}.core"] = fluid
