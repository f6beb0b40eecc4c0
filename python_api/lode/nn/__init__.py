from typing import Any

from lode._tensor import NO_EAGER
from lode.nn import clip, functional, initializer
from lode.nn.clip import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue

__all__ = [
    "ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue", "clip", "functional",
    "initializer",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    advice = f". The layers are in lode.static.nn: {NO_EAGER}" if name[0].isupper() else ""
    raise AttributeError(f"module 'lode.nn' has no attribute '{name}'{advice}")
