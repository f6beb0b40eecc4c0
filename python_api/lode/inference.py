"""Paddle Inference's way to run a saved model."""

import os
from collections.abc import Sequence
from enum import Enum
from typing import Any

from numpy import ndarray
from numpy.typing import NDArray

from lode import _core
from lode._arguments import explains_types
from lode._loaded import Model, load
from lode._tensor import Levels, core_lod, core_tensor
from lode._tensor import Tensor as ValueTensor

__all__ = ["Config", "PrecisionType", "Predictor", "Tensor", "create_predictor"]

Path = str | os.PathLike[str]
_from_array, _from_offsets = _core.Tensor.from_array, _core.LoD.from_offsets


class PrecisionType(Enum):
    """On a GPU, Lode computes in the model's own dtypes, whichever is asked for."""

    Float32, Int8, Half, Bfloat16 = range(4)


class Config:
    """Takes a folder or a prefix, or a program file and a weights file."""

    Precision = PrecisionType

    def __init__(self, prog_file: Path | None = None, params_file: Path | None = None) -> None:
        self.set_model(prog_file, params_file)
        self._gpu: int | None = None
        self._threads = 0
        self._optimize = True
        self._bf16 = False

    def set_model(self, prog_file: Path | None, params_file: Path | None = None) -> None:
        self._path, self._weights = prog_file, params_file or None

    def set_prog_file(self, prog_file: Path) -> None:
        self._path = prog_file

    def set_params_file(self, params_file: Path) -> None:
        self._weights = params_file

    def prog_file(self) -> str:
        return os.fspath(self._path or "")

    model_dir = prog_file

    def params_file(self) -> str:
        return os.fspath(self._weights or "")

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int = 0,
        device_id: int = 0,
        precision_mode: PrecisionType = PrecisionType.Float32,
    ) -> None:
        self._gpu = device_id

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

    def switch_ir_optim(self, x: bool = True) -> None:
        """Off, the model runs op by op on the plain kernels, which is many times slower."""
        self._optimize = x

    def ir_optim(self) -> bool:
        return self._optimize

    def enable_mkldnn_bfloat16(self) -> None:
        """As `lode.load` with `precision="bf16"`."""
        self._bf16 = True

    def mkldnn_bfloat16_enabled(self) -> bool:
        return self._bf16

    def _accept(self, *args: Any, **kwargs: Any) -> None:
        """Has no effect: it tunes something that Lode lacks, or always does."""

    delete_pass = disable_glog_info = enable_memory_optim = enable_profile = _accept
    enable_mkldnn = disable_mkldnn = enable_onednn = disable_onednn = _accept
    set_mkldnn_cache_capacity = set_mkldnn_op = _accept
    enable_new_ir = enable_new_executor = set_optimization_level = set_optim_cache_dir = _accept
    switch_ir_debug = switch_specify_input_names = switch_use_feed_fetch_ops = _accept
    enable_cudnn = enable_tensorrt_engine = set_trt_dynamic_shape_info = _accept


class Tensor:
    """A predictor's input or output. Values and LoD may be set in either order, and last."""

    __slots__ = ("_declared", "_lod", "_name", "_value")

    def __init__(self, name: str, declared: Sequence[int] = ()) -> None:
        self._name, self._declared = name, list(declared)
        self._value: _core.Tensor | None = None
        self._lod: _core.LoD | None = None

    def name(self) -> str:
        return self._name

    def reshape(self, shape: Sequence[int]) -> None:
        """The array that is copied in decides the shape."""
        self._declared = list(shape)

    def shape(self) -> list[int]:
        return self._declared if self._value is None else self._value.shape

    def type(self) -> str:
        return self._filled().dtype

    def copy_from_cpu(self, data: Any) -> None:
        self._value = None  # So that the copy can have the memory of the last.
        # Models have hundreds of inputs, so the usual case goes straight to the core.
        if type(data) is ndarray:
            try:
                self._value = _from_array(data)
                return
            except TypeError:
                pass
        self._value = core_tensor(data)

    share_external_data = copy_from_cpu

    def copy_to_cpu(self) -> NDArray[Any]:
        return self._filled().numpy()

    def set_lod(self, x: Levels) -> None:
        try:
            self._lod = _from_offsets(x) if len(x) else None
        except TypeError:
            self._lod = core_lod(x)  # Says what is wrong.

    def lod(self) -> list[list[int]]:
        return (self._lod or (self._value or _core.Tensor()).lod).offsets

    def _filled(self) -> _core.Tensor:
        if self._value is None:
            raise RuntimeError(
                f"'{self._name}' has no value yet; call copy_from_cpu, or for an output run"
            )
        return self._value


class Predictor:
    """For one thread at a time. Clones share the plan and the weights."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._inputs = {name: Tensor(name, var.shape) for name, var in model._feeds.items()}
        self._outputs = {name: Tensor(name) for name in model.output_names}

    def get_input_names(self) -> list[str]:
        return list(self._model.input_names)

    def get_output_names(self) -> list[str]:
        return list(self._model.output_names)

    def get_input_handle(self, name: str) -> Tensor:
        return self._handle(self._inputs, name)

    def get_output_handle(self, name: str) -> Tensor:
        return self._handle(self._outputs, name)

    def run(self, inputs: Sequence[Any] | None = None) -> Any:
        """Runs on the handles' values. Given the inputs in order, it returns the outputs."""
        if inputs is not None:
            if len(inputs) != len(self._inputs):
                raise ValueError(
                    f"the model takes {list(self._inputs)}, but got {len(inputs)} inputs"
                )
            for handle, data in zip(self._inputs.values(), inputs, strict=True):
                handle._value, handle._lod = core_tensor(data), None
        feeds = [(name, h._value or h._filled(), h._lod) for name, h in self._inputs.items()]
        for handle in self._outputs.values():
            handle._value = None  # So that the new results can have the memory of the last.
        results = self._model._plan.run_handles(self._model._scope, feeds)
        for name, result in zip(self._model.output_names, results, strict=True):
            self._outputs[name]._value = result
        return True if inputs is None else [ValueTensor._of(result.copy()) for result in results]

    def clone(self) -> "Predictor":
        return Predictor(self._model)

    def try_shrink_memory(self) -> None:
        self._model.trim()

    def clear_intermediate_tensor(self) -> None:
        """Has no effect: a call keeps no intermediate values."""

    @staticmethod
    def _handle(handles: dict[str, Tensor], name: str) -> Tensor:
        if name not in handles:
            raise ValueError(f"there is no '{name}'; choose from {list(handles)}")
        return handles[name]


@explains_types
def create_predictor(config: Config) -> Predictor:
    if not config._path:
        raise ValueError("the Config names no model; give it a path, or call set_model")
    place = "cpu" if config._gpu is None else f"gpu:{config._gpu}"
    return Predictor(
        load(
            config._path,
            weights=config._weights,
            place=place,
            threads=config._threads,
            optimize=config._optimize,
            precision="bf16" if config._bf16 else "fp32",
        )
    )
