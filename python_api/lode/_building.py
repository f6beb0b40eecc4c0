"""The names in `lode` itself that build programs."""

from lode import tensor
from lode._op_libraries import load_op_library
from lode._parameters import ParamAttr, create_parameter
from lode._program import disable_static, enable_static, in_dynamic_mode
from lode._random import seed
from lode.device import (
    get_device,
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_distribute,
    is_compiled_with_ipu,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from lode.tensor import *  # noqa: F403

__all__ = [
    "ParamAttr", "create_parameter", "disable_static", "enable_static", "get_device",
    "in_dynamic_mode", "is_compiled_with_cuda", "load_op_library", "seed", "set_device",
]  # fmt: skip
__all__ += [
    "is_compiled_with_cinn", "is_compiled_with_custom_device", "is_compiled_with_distribute",
    "is_compiled_with_ipu", "is_compiled_with_rocm", "is_compiled_with_xpu",
]  # fmt: skip
__all__ += tensor.__all__
