"""Builds and runs static-graph programs, under the names that PaddlePaddle 2.6 gives them.

The public API is what `__all__` lists, here and in each module whose name has no underscore first.
All that running a model does not need is imported at first use, so that its first result is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lode import _running
from lode._running import *  # noqa: F403
from lode._tensor import NO_EAGER

if TYPE_CHECKING:
    from lode import (  # noqa: F401
        batching,
        compat,
        device,
        distributed,
        framework,
        geometric,
        inference,
        io,
        linalg,
        metric,
        nn,
        optimizer,
        regularizer,
        static,
        tables,
        tensor,
        utils,
        vision,
    )
    from lode._building import *  # noqa: F403

__version__ = "0.2.0"

_MODULES = [
    "batching", "compat", "device", "distributed", "framework", "geometric", "inference", "io",
    "linalg", "metric", "nn", "optimizer", "regularizer", "static", "tables", "tensor", "utils",
    "vision",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"lode.{name}")
    if name == "__all__":
        return [*_MODULES, *_running.__all__, *import_module("lode._building").__all__]
    if not name.startswith("_") and name in (building := import_module("lode._building")).__all__:
        return globals().setdefault(name, getattr(building, name))
    advice = f". {NO_EAGER}" if name in ("jit", "no_grad", "grad", "autograd") else ""
    raise AttributeError(f"module 'lode' has no attribute '{name}'{advice}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]
