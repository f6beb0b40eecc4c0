"""What the machine has."""

from lode._refusals import refusing_class
from lode.device import _machine, cuda
from lode.device._machine import *  # noqa: F403
from lode.device.cuda import *  # noqa: F403

__all__ = ["IPUPlace", "XPUPlace", "cuda"]
__all__ += _machine.__all__
__all__ += cuda.__all__

XPUPlace = refusing_class("XPUPlace", "it runs on CPUs and NVIDIA GPUs")
IPUPlace = refusing_class("IPUPlace", "it runs on CPUs and NVIDIA GPUs")
