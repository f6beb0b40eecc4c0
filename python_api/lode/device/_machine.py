"""The kinds of device that there are, and the one that is chosen."""

from lode import _core
from lode._places import Place, PlaceLike, place_named, spelling_of

__all__ = [
    "get_all_custom_device_type", "get_all_device_type", "get_available_custom_device",
    "get_available_device", "get_cudnn_version", "get_device", "gpu_count", "is_available",
    "is_compiled_with_cinn", "is_compiled_with_cuda", "is_compiled_with_custom_device",
    "is_compiled_with_distribute", "is_compiled_with_ipu", "is_compiled_with_rocm",
    "is_compiled_with_xpu", "set_device",
]  # fmt: skip

_chosen: str | None = None
_prefers_gpu = False


def gpu_count() -> int:
    return _core.gpu_count()


def is_compiled_with_cuda() -> bool:
    """Whether there is a GPU to use, which is what scripts ask this for: one build serves all.

    Unlike `gpu_count` it does not start the driver, so children forked later can use the GPU.
    """
    return _core.gpu_is_present()


is_available = is_compiled_with_cuda


def is_compiled_with_distribute() -> bool:
    return True


def is_compiled_with_rocm() -> bool:
    return False


is_compiled_with_cinn = is_compiled_with_ipu = is_compiled_with_xpu = is_compiled_with_rocm


def is_compiled_with_custom_device(device_type: str) -> bool:
    return False


def get_cudnn_version() -> None:
    """Lode does not use cuDNN."""


def get_all_device_type() -> list[str]:
    return ["cpu", "gpu"] if is_compiled_with_cuda() else ["cpu"]


def get_available_device() -> list[str]:
    gpus = gpu_count() if is_compiled_with_cuda() else 0
    return ["cpu", *(f"gpu:{index}" for index in range(gpus))]


def get_all_custom_device_type() -> list[str]:
    return []


get_available_custom_device = get_all_custom_device_type


def set_device(device: PlaceLike) -> Place:
    """Chooses the place of the executors that are made without one from now on."""
    global _chosen
    spelling = spelling_of(device)
    _core.check_place(spelling)
    _chosen = f"gpu:{_core.default_gpu()}" if spelling == "gpu" else spelling
    return place_named(_chosen)


def get_device() -> str:
    """Until one is set, the CPU. Under the name `paddle` it is a GPU if there is one."""
    if _chosen is None and _prefers_gpu and is_compiled_with_cuda():
        return f"gpu:{_core.default_gpu()}"
    return _chosen or "cpu"


def prefer_gpu() -> None:
    """Gives `get_device` Paddle's default, from which clients learn that they have a GPU."""
    global _prefers_gpu
    _prefers_gpu = True
