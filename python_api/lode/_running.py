"""The names in `lode` itself that run models."""

from lode._dtypes import (
    bfloat16,
    finfo,
    float16,
    float32,
    float64,
    get_default_dtype,
    iinfo,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
)
from lode._dtypes import bool_ as bool
from lode._loaded import Model, load
from lode._places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from lode._tensor import LoDTensor, Tensor, create_lod_tensor, from_dlpack

__all__ = [
    "CPUPlace", "CUDAPinnedPlace", "CUDAPlace", "LoDTensor", "Model", "Tensor", "bfloat16", "bool",
    "create_lod_tensor", "finfo", "float16", "float32", "float64", "from_dlpack",
    "get_default_dtype", "iinfo", "int16", "int32", "int64", "int8", "load", "uint16", "uint8",
]  # fmt: skip
