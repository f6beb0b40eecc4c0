"""Finds the submodules of `paddle`."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

from lode.compat import _import_only

# The modules that Lode has under another name. Any other `paddle.x` is `lode.x`.
_RENAMED = {
    **dict.fromkeys(["fluid", "fluid.core", "base", "base.core"], "compat._fluid"),
    "version": "compat._version",
}
PADDLE_ONLY = {*_RENAMED, *_import_only.MODULES}


class _AliasLoader(Loader):
    def __init__(self, target: str) -> None:
        self._target = target

    def exec_module(self, module: ModuleType) -> None:
        # Running the file again would give the process two of each class and of each default.
        sys.modules[module.__name__] = import_module(self._target)


class _ImportOnlyLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        _import_only.fill(module)


class SubmoduleFinder:
    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        top, _, name = fullname.partition(".")
        if top != "paddle" or not name:
            return None
        if name in _import_only.MODULES:
            return ModuleSpec(fullname, _ImportOnlyLoader(), is_package=True)
        own = f"lode.{_RENAMED.get(name, name)}"
        try:
            found = own in sys.modules or find_spec(own) is not None
        except ModuleNotFoundError:  # Nor is there its parent.
            found = False
        return ModuleSpec(fullname, _AliasLoader(own)) if found else None
