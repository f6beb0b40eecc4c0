"""What the machine has."""

from lode import _core

__all__ = ["gpu_count", "is_compiled_with_cuda", "is_compiled_with_rocm"]


def gpu_count() -> int:
    return _core.gpu_count()


def is_compiled_with_cuda() -> bool:
    """Whether a GPU can be used, which is what scripts ask this for: one build serves all."""
    return gpu_count() > 0


def is_compiled_with_rocm() -> bool:
    return False
