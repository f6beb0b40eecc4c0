"""Paddle's settings. Each is obeyed, refused, or accepted because it cannot change a result."""

import copy
import os
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

from lode._loaded import Model, load
from lode._refusals import refuse, refusing_function
from lode.inference._enums import PrecisionType

Path = str | os.PathLike[str]
ONLY_CPU_AND_GPU = "it runs on CPUs and NVIDIA GPUs; call disable_gpu or enable_use_gpu"
_NO_CALIBRATION = "quantise the model with PaddleSlim, or give lode.load precision='int8'"
_LOWERS_PRECISION = re.compile("quant|bfloat16|bf16|mixed_precision|int8|fp16")


def _accept(*args: Any, **kwargs: Any) -> None:
    """Has no effect: it tunes something that Lode lacks, or always does."""


def _check_float32(setting: str, precision: PrecisionType) -> None:
    if precision != PrecisionType.Float32:
        refuse(
            f"{setting} in {PrecisionType(precision).name}",
            "it computes in the model's own dtypes there; ask for PrecisionType.Float32",
        )


def _check_pass(name: str) -> None:
    if _LOWERS_PRECISION.search(name):
        refuse(f"Paddle's pass '{name}'", "that would change the results; leave it out")


def _sets(name: str) -> Callable[..., None]:
    """A switch that only its getter observes."""

    def setter(self: "Config", x: Any = True) -> None:
        self._noted[name] = bool(x)

    return setter


def _gets(name: str, default: Any = False) -> Callable[["Config"], Any]:
    return lambda self: self._noted.get(name, default)


def _always(value: Any) -> Callable[["Config"], Any]:
    return lambda self: value


def _refuses(name: str, reason: str = ONLY_CPU_AND_GPU) -> Callable[..., NoReturn]:
    return refusing_function(f"Config.{name}", reason)


class PassBuilder:
    """Lists the passes of Paddle's that a client names. Lode runs its own, whatever is listed."""

    def __init__(self) -> None:
        self._passes: list[str] = []

    def all_passes(self) -> list[str]:
        return list(self._passes)

    def insert_pass(self, index: int, name: str) -> None:
        _check_pass(name)
        self._passes.insert(index, name)

    def append_pass(self, name: str) -> None:
        self.insert_pass(len(self._passes), name)

    def delete_pass(self, name: str) -> None:
        self._passes = [each for each in self._passes if each != name]

    def set_passes(self, names: Sequence[str]) -> None:
        for name in names:
            _check_pass(name)
        self._passes = list(names)

    def analysis_passes(self) -> list[str]:
        return []

    def debug_string(self) -> str:
        return "".join(f"{name}\n" for name in self._passes)

    append_analysis_pass = turn_on_debug = enable_cudnn = enable_mkldnn = enable_onednn = _accept
    enable_mkldnn_bfloat16 = enable_onednn_bfloat16 = enable_mkldnn_quantizer = use_gpu = (
        refusing_function("this method of a pass builder", "call that of the Config")
    )


class InternalUtils:
    disable_tensorrt_half_ops = staticmethod(_accept)
    set_transformer_maskid = set_transformer_posid = staticmethod(_accept)


class Config:
    """Takes a folder or a prefix; a program file and a weights file; a folder and the prefix of the
    files in it; or a Config to copy."""

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(
        self, prog_file: "Path | Config | None" = None, params_file: Path | None = None
    ) -> None:
        self._gpu: int | None = None
        self._threads = 0
        self._bf16 = False
        self._passes = PassBuilder()
        self._noted: dict[str, Any] = {}
        if isinstance(prog_file, Config):
            vars(self).update(copy.deepcopy(vars(prog_file)))
        else:
            self.set_model(prog_file, params_file)

    def _load(self) -> Model:
        program, weights = self._buffers or (self._path, self._weights)
        if program is None or program == "":
            raise ValueError("the Config names no model; give it a path, or call set_model")
        return load(
            program,
            weights=weights or None,
            place=self._place(),
            threads=self._threads,
            precision="bf16" if self._bf16 else "fp32",
        )

    def _place(self) -> str:
        return "cpu" if self._gpu is None else f"gpu:{self._gpu}"

    def summary(self) -> str:
        rows = {
            "runtime": "Lode",
            "model": "in memory" if self._buffers else self.prog_file(),
            "place": self._place(),
            "threads": self._threads or "one for each core, up to eight",
            "precision": "bf16" if self._bf16 else "fp32",
        }
        return "".join(f"{name}: {value}\n" for name, value in rows.items())

    # The model.

    def set_model(self, prog_file: Path | None, params_file: Path | None = None) -> None:
        if (
            prog_file
            and params_file
            and os.path.isdir(prog_file)
            and not os.path.isfile(params_file)
        ):
            prog_file, params_file = os.path.join(prog_file, params_file), None
        self._path, self._weights = prog_file, params_file
        self._buffers: tuple[bytes, bytes] | None = None

    def set_prog_file(self, prog_file: Path) -> None:
        self._path, self._buffers = prog_file, None

    def set_params_file(self, params_file: Path) -> None:
        self._weights = params_file

    def set_model_buffer(
        self, program: bytes | str, program_size: int, params: bytes | str, params_size: int
    ) -> None:
        """The contents of a program file and of a combined weights file."""

        def head(what: str, buffer: bytes | str, size: int) -> bytes:
            data = buffer.encode() if isinstance(buffer, str) else bytes(buffer)
            if not 0 <= size <= len(data):
                raise ValueError(f"the {what} buffer has {len(data)} bytes, but its size is {size}")
            return data[:size]

        self._buffers = head("program", program, program_size), head("params", params, params_size)

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def prog_file(self) -> str:
        return os.fspath(self._path or "")

    model_dir = prog_file

    def params_file(self) -> str:
        return os.fspath(self._weights or "")

    # Settings that are obeyed.

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int = 0,
        device_id: int = 0,
        precision_mode: PrecisionType = PrecisionType.Float32,
    ) -> None:
        _check_float32("Config.enable_use_gpu", precision_mode)
        self._gpu, self._noted["pool"] = device_id, memory_pool_init_size_mb

    def disable_gpu(self) -> None:
        self._gpu = None

    def use_gpu(self) -> bool:
        return self._gpu is not None

    def gpu_device_id(self) -> int:
        return self._gpu or 0

    def set_cpu_math_library_num_threads(self, cpu_math_library_num_threads: int) -> None:
        """Zero, the default, is one thread for each core, up to eight."""
        self._threads = cpu_math_library_num_threads

    def cpu_math_library_num_threads(self) -> int:
        return self._threads

    def enable_mkldnn_bfloat16(self) -> None:
        """As `lode.load` with `precision="bf16"`."""
        self._bf16 = True

    def mkldnn_bfloat16_enabled(self) -> bool:
        return self._bf16

    def disable_mkldnn(self) -> None:
        """Ends bfloat16 too, which in Paddle is a part of oneDNN."""
        self._bf16 = self._noted["onednn"] = False

    enable_onednn_bfloat16, disable_onednn = enable_mkldnn_bfloat16, disable_mkldnn

    # Settings that are accepted unless they ask for other arithmetic.

    def enable_tensorrt_engine(
        self,
        workspace_size: int = 1 << 30,
        max_batch_size: int = 1,
        min_subgraph_size: int = 3,
        precision_mode: PrecisionType = PrecisionType.Float32,
        use_static: bool = False,
        use_calib_mode: bool = True,
        use_cuda_graph: bool = False,
    ) -> None:
        _check_float32("Config.enable_tensorrt_engine", precision_mode)

    def enable_openvino_engine(
        self, inference_precision: PrecisionType = PrecisionType.Float32
    ) -> None:
        _check_float32("Config.enable_openvino_engine", inference_precision)

    def enable_lite_engine(
        self, precision_mode: PrecisionType = PrecisionType.Float32, *args: Any, **kwargs: Any
    ) -> None:
        _check_float32("Config.enable_lite_engine", precision_mode)

    def set_bfloat16_op(self, op_types: Collection[str]) -> None:
        if op_types:
            refuse("Config.set_bfloat16_op", "name the other ops in lode.load's keep_fp32")

    def enable_custom_passes(
        self, passes: Sequence[str] = (), custom_pass_only: bool = False
    ) -> None:
        for name in passes:
            self._passes.append_pass(name)

    def pass_builder(self) -> PassBuilder:
        return self._passes

    def delete_pass(self, name: str) -> None:
        self._passes.delete_pass(name)

    # Settings that cannot change a result. Clients turn Paddle's passes off to avoid its faults,
    # so Lode's stay on. A quantised model runs in integers without being asked.

    switch_ir_optim, ir_optim = _sets("ir_optim"), _gets("ir_optim", True)
    enable_mkldnn = enable_onednn = _sets("onednn")
    mkldnn_enabled = onednn_enabled = _gets("onednn")
    enable_new_ir, new_ir_enabled = _sets("new_ir"), _gets("new_ir")
    disable_glog_info, glog_info_disabled = _sets("quiet"), _gets("quiet")
    switch_specify_input_names, specify_input_name = _sets("names"), _gets("names")
    switch_use_feed_fetch_ops, use_feed_fetch_ops_enabled = _sets("feed_ops"), _gets("feed_ops")
    memory_pool_init_size_mb = _gets("pool", 100)

    def enable_mkldnn_int8(self, *args: Any, **kwargs: Any) -> None:
        self._noted["int8"] = True

    enable_onednn_int8 = enable_mkldnn_int8
    mkldnn_int8_enabled = onednn_int8_enabled = _gets("int8")

    enable_memory_optim = enable_profile = switch_ir_debug = set_optimization_level = _accept
    enable_new_executor = enable_cinn = enable_cudnn = exp_enable_use_cutlass = _accept
    set_optim_cache_dir = enable_save_optim_model = use_optimized_model = _accept
    set_mkldnn_cache_capacity = set_mkldnn_op = disable_mkldnn_fc_passes = _accept
    set_onednn_cache_capacity = set_onednn_op = disable_onednn_fc_passes = _accept
    enable_onnxruntime = disable_onnxruntime = enable_ort_optimization = _accept
    exp_sparse_conv_using_buffer = _accept
    # These act only under a GPU's mixed precision, which is refused.
    enable_low_precision_io = _accept
    exp_disable_mixed_precision_ops = exp_enable_mixed_precision_ops = _accept
    # These act only on TensorRT's part of a model, which is empty.
    set_trt_dynamic_shape_info = enable_tuned_tensorrt_dynamic_shape = _accept
    collect_shape_range_info = set_tensorrt_optimization_level = mark_trt_engine_outputs = _accept
    enable_tensorrt_dla = enable_tensorrt_explicit_quantization = _accept
    enable_tensorrt_inspector = enable_tensorrt_memory_optim = enable_tensorrt_varseqlen = _accept
    exp_disable_tensorrt_dynamic_shape_ops = exp_disable_tensorrt_ops = _accept
    exp_disable_tensorrt_subgraph = exp_specify_tensorrt_subgraph_precision = _accept

    # What a Paddle that was built without these engines says of them.

    tensorrt_engine_enabled = tensorrt_dla_enabled = tensorrt_inspector_enabled = _always(False)
    tensorrt_dynamic_shape_enabled = tuned_tensorrt_dynamic_shape = _always(False)
    tensorrt_explicit_quantization_enabled = tensorrt_varseqlen_enabled = _always(False)
    trt_allow_build_at_runtime = shape_range_info_collected = _always(False)
    onnxruntime_enabled = openvino_engine_enabled = lite_engine_enabled = _always(False)
    use_xpu = use_opencl = _always(False)
    tensorrt_precision_mode = _always(PrecisionType.Float32)
    tensorrt_optimization_level = xpu_device_id = _always(0)
    fraction_of_gpu_memory_for_pool = _always(0.0)
    shape_range_info_path = _always("")

    # Settings that are refused.

    enable_xpu, xpu_config = _refuses("enable_xpu"), _refuses("xpu_config")
    set_xpu_config, set_xpu_device_id = _refuses("set_xpu_config"), _refuses("set_xpu_device_id")
    enable_ipu, load_ipu_config = _refuses("enable_ipu"), _refuses("load_ipu_config")
    set_ipu_config = _refuses("set_ipu_config")
    set_ipu_custom_info = _refuses("set_ipu_custom_info")
    enable_custom_device, nnadapter = _refuses("enable_custom_device"), _refuses("nnadapter")
    enable_dlnne, enable_opencl = _refuses("enable_dlnne"), _refuses("enable_opencl")
    enable_quantizer = _refuses("enable_quantizer", _NO_CALIBRATION)
    quantizer_config = _refuses("quantizer_config", _NO_CALIBRATION)
    dist_config = _refuses("dist_config", "a predictor runs in one process")
    set_dist_config = _refuses("set_dist_config", "a predictor runs in one process")
    to_native_config = _refuses("to_native_config", "give the Config itself to create_predictor")
