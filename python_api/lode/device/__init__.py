"""What the machine has."""

from lode._refusals import refusing_class
from lode.device import _machine, cuda
from lode.device._machine import *  # noqa: F403
from lode.device.cuda import (
    Event,
    Stream,
    current_stream,
    device_count,
    empty_cache,
    get_device_capability,
    get_device_name,
    get_device_properties,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    stream_guard,
)

__all__ = [
    "Event", "IPUPlace", "Stream", "XPUPlace", "cuda", "current_stream", "device_count",
    "empty_cache", "get_device_capability", "get_device_name", "get_device_properties",
    "max_memory_allocated", "max_memory_reserved", "memory_allocated", "memory_reserved",
    "stream_guard",
]  # fmt: skip
__all__ += _machine.__all__

XPUPlace = refusing_class("XPUPlace", "it runs on CPUs and NVIDIA GPUs")
IPUPlace = refusing_class("IPUPlace", "it runs on CPUs and NVIDIA GPUs")
