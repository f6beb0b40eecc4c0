"""Lode, under Paddle's name. `lode.compat` and the package lode-as-paddle make this `paddle`."""

import sys
from importlib import import_module
from typing import Any

import lode
from lode._paddle_version import PADDLE_VERSION
from lode.compat._finder import PADDLE_ONLY, SubmoduleFinder
from lode.compat._flags import get_flags, set_flags  # noqa: F401
from lode.compat._import_only import grad, no_grad  # noqa: F401
from lode.device._machine import prefer_gpu

__version__ = PADDLE_VERSION
__lode_version__ = lode.__version__
__path__: list[str] = []  # Makes it a package, whose submodules only SubmoduleFinder finds.


def __getattr__(name: str) -> Any:
    if name in PADDLE_ONLY:
        return import_module(f"paddle.{name}")
    if name == "__all__":
        return [*lode.__all__, "get_flags", "set_flags", "grad", "no_grad"]
    try:
        return getattr(lode, name)
    except AttributeError:
        raise AttributeError(
            f"module 'paddle' has no attribute '{name}': it is Lode {lode.__version__}, which has "
            "only Paddle's inference and static graphs"
        ) from None


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]


if __name__ == "paddle":
    sys.meta_path.insert(0, SubmoduleFinder())
    prefer_gpu()
