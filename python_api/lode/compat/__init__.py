"""Lets code that imports Paddle run on Lode unchanged."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

__all__ = ["install"]

# It holds the module `paddle` and no other, so it can go on a child's PYTHONPATH.
_FOLDER = Path(__file__).parent / "_path"


def install() -> None:
    """Makes `import paddle` and its submodules give Lode's. Call it before importing that code."""
    if (paddle := sys.modules.get("paddle")) is not None:
        if "__lode_version__" in vars(paddle):
            return
        raise RuntimeError("Paddle is imported already; call lode.compat.install() before that")
    spec = spec_from_file_location("paddle", _FOLDER / "paddle.py")
    assert spec and spec.loader
    sys.modules["paddle"] = paddle = module_from_spec(spec)
    spec.loader.exec_module(paddle)
