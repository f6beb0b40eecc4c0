"""What the machine has."""

from lode import _core
from lode._places import Place, place_named, spelling_of

__all__ = [
    "get_device", "gpu_count", "is_compiled_with_cuda", "is_compiled_with_rocm", "set_device",
]  # fmt: skip

_chosen = "cpu"


def gpu_count() -> int:
    return _core.gpu_count()


def is_compiled_with_cuda() -> bool:
    """Whether there is a GPU to use, which is what scripts ask this for: one build serves all.

    Unlike `gpu_count` it does not start the driver, so children forked later can use the GPU.
    """
    return _core.gpu_is_present()


def is_compiled_with_rocm() -> bool:
    return False


def set_device(device: str) -> Place:
    """Chooses the place of the executors that are made without one from now on."""
    global _chosen
    spelling = spelling_of(device)
    _core.check_place(spelling)
    _chosen = f"gpu:{_core.default_gpu()}" if spelling == "gpu" else spelling
    return place_named(_chosen)


def get_device() -> str:
    return _chosen
