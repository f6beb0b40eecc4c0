"""The machine's NVIDIA GPUs."""

from lode import _core
from lode._places import PlaceLike, spelling_of
from lode._refusals import refuse, refusing_class, refusing_function
from lode.device._machine import get_device

__all__ = [
    "Event", "Stream", "current_stream", "device_count", "empty_cache", "get_device_capability",
    "get_device_name", "get_device_properties", "max_memory_allocated", "max_memory_reserved",
    "memory_allocated", "memory_reserved", "reset_max_memory_allocated",
    "reset_max_memory_reserved", "stream_guard", "synchronize",
]  # fmt: skip

_OWN_STREAMS = "each plan has streams of its own, and a run returns when its work is done"
_ASK_DRIVER = "ask nvidia-smi"
_ASK_PLAN = "memory_allocated gives what is held now, and `lode plan` a model's peak"


def device_count() -> int:
    return _core.gpu_count() if _core.gpu_is_present() else 0


def synchronize(device: PlaceLike | int = None) -> None:
    """Waits for all that this process has queued on a GPU, through any library.

    By default that is the chosen GPU, or else the default one if the process has used any.
    """
    if device is None:
        chosen = get_device()
        device = "gpu" if chosen == "cpu" and _core.gpu_is_in_use() else chosen
    spelling = f"gpu:{device}" if isinstance(device, int) else spelling_of(device)
    _core.check_place(spelling)
    if spelling.startswith("gpu"):
        _core.synchronize_gpu(int(spelling.partition(":")[2] or _core.default_gpu()))


def empty_cache() -> None:
    """Hands the freed blocks that are kept for reuse back to their GPUs."""
    _core.trim_gpu_memory()


def memory_allocated(device: PlaceLike | int = None) -> int:
    """The bytes that Lode holds on all GPUs together."""
    if device is not None and device_count() > 1:
        refuse("memory_allocated for one GPU of several", "name no device, to get their sum")
    return _core.gpu_bytes()


Event = refusing_class("device.Event", _OWN_STREAMS)
Stream = refusing_class("device.Stream", _OWN_STREAMS)
current_stream = refusing_function("device.current_stream", _OWN_STREAMS)
stream_guard = refusing_function("device.stream_guard", _OWN_STREAMS)
get_device_capability = refusing_function("device.get_device_capability", _ASK_DRIVER)
get_device_name = refusing_function("device.get_device_name", _ASK_DRIVER)
get_device_properties = refusing_function("device.get_device_properties", _ASK_DRIVER)
max_memory_allocated = refusing_function("device.max_memory_allocated", _ASK_PLAN)
max_memory_reserved = refusing_function("device.max_memory_reserved", _ASK_PLAN)
memory_reserved = refusing_function("device.memory_reserved", _ASK_PLAN)
reset_max_memory_allocated = refusing_function("device.reset_max_memory_allocated", _ASK_PLAN)
reset_max_memory_reserved = refusing_function("device.reset_max_memory_reserved", _ASK_PLAN)
