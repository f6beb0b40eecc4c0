"""Builds and runs static-graph programs, under the names that PaddlePaddle 2.6 gives them.

The public API is what `__all__` lists, here and in each module whose name has no underscore first.
"""

from typing import Any

from lode import (
    compat,
    device,
    distributed,
    inference,
    io,
    linalg,
    metric,
    nn,
    optimizer,
    regularizer,
    static,
    tensor,
    utils,
)
from lode._dtypes import (
    bfloat16,
    float16,
    float32,
    float64,
    get_default_dtype,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
)
from lode._dtypes import bool_ as bool
from lode._loaded import Model, load
from lode._parameters import ParamAttr, create_parameter
from lode._places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from lode._program import disable_static, enable_static, in_dynamic_mode
from lode._random import seed
from lode._tensor import NO_EAGER, LoDTensor, Tensor, create_lod_tensor, from_dlpack
from lode.device import get_device, is_compiled_with_cuda, set_device
from lode.tensor import *  # noqa: F403

__version__ = "0.1.0"

__all__ = [
    "CPUPlace", "CUDAPinnedPlace", "CUDAPlace", "LoDTensor", "Model", "ParamAttr", "Tensor",
    "bfloat16", "bool", "compat", "create_lod_tensor", "create_parameter", "device",
    "disable_static", "distributed", "enable_static", "float16", "float32", "float64",
    "from_dlpack", "get_default_dtype", "get_device", "in_dynamic_mode", "inference", "int16",
    "int32", "int64", "int8", "io", "is_compiled_with_cuda", "linalg", "load", "metric", "nn",
    "optimizer", "regularizer", "seed", "set_device", "static", "tensor", "uint16", "uint8",
    "utils",
]  # fmt: skip
__all__ += tensor.__all__


def __getattr__(name: str) -> Any:
    advice = f". {NO_EAGER}" if name in ("jit", "no_grad", "grad", "autograd") else ""
    raise AttributeError(f"module 'lode' has no attribute '{name}'{advice}")
