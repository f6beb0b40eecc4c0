"""Makes `import paddle` give Lode, unless there is a real Paddle.

Python imports this whenever it starts, through lode_as_paddle.pth, so it imports little itself.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def _say_what_to_uninstall(origin: str) -> None:
    from importlib.metadata import packages_distributions

    packages = " ".join(sorted(set(packages_distributions().get("paddle", ["paddlepaddle"]))))
    print(
        f"lode-as-paddle: `import paddle` gives the real Paddle, at {origin}. To use Lode, run "
        f"`pip uninstall {packages}`. To keep Paddle, run `pip uninstall lode-as-paddle`.",
        file=sys.stderr,
    )


class Finder:
    def __init__(self) -> None:
        self._has_spoken = False

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname != "paddle":
            return None
        from importlib.util import find_spec, spec_from_file_location

        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            other = finder.find_spec(fullname, path) if hasattr(finder, "find_spec") else None
            # A spec with no origin is of a bare folder, such as pip may leave behind.
            if other is not None and other.origin is not None:
                if other.submodule_search_locations and not self._has_spoken:
                    self._has_spoken = True
                    _say_what_to_uninstall(other.origin)
                return other
        lode = find_spec("lode")
        if lode is None or lode.origin is None:
            return None
        file = os.path.join(os.path.dirname(lode.origin), "compat", "_path", "paddle.py")
        return spec_from_file_location(fullname, file)


sys.meta_path.insert(0, Finder())
