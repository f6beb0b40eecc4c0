"""Paddle Inference's way to run a saved model."""

import lode
from lode._paddle_version import PADDLE_VERSION
from lode._refusals import refusing_class, refusing_function
from lode.inference._config import ONLY_CPU_AND_GPU, Config, InternalUtils, PassBuilder
from lode.inference._enums import DataType, PlaceType, PrecisionType, get_num_bytes_of_data_type
from lode.inference._predictor import Predictor, PredictorPool, Tensor, create_predictor

__all__ = [
    "Config", "DataType", "InternalUtils", "PassBuilder", "PlaceType", "PrecisionType", "Predictor",
    "PredictorPool", "Tensor", "XpuConfig", "convert_to_mixed_precision", "create_predictor",
    "get_num_bytes_of_data_type", "get_trt_compile_version", "get_trt_runtime_version",
    "get_version",
]  # fmt: skip

XpuConfig = refusing_class("XpuConfig", ONLY_CPU_AND_GPU)
convert_to_mixed_precision = refusing_function(
    "convert_to_mixed_precision", "keep the float32 model, and call Config.enable_mkldnn_bfloat16"
)
_get_phi_kernel_name = refusing_function("_get_phi_kernel_name", "its kernels are its own")


def get_version() -> str:
    """In Paddle's layout, which clients parse."""
    return f"version: {PADDLE_VERSION}\ncommit: lode-{lode.__version__}\nbranch: lode\n"


def get_trt_compile_version() -> tuple[int, int, int]:
    """Zeros, as in a Paddle without TensorRT."""
    return (0, 0, 0)


get_trt_runtime_version = get_trt_compile_version
