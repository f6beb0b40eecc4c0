"""What old inference code uses of `paddle.fluid` and `paddle.fluid.core`. This module is both."""

import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lode import inference
from lode._places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from lode._tensor import LoDTensor, Tensor, create_lod_tensor
from lode.device import is_compiled_with_cuda
from lode.static import (
    Executor,
    Program,
    Scope,
    default_main_program,
    default_startup_program,
    device_guard,
    global_scope,
    load_inference_model,
    program_guard,
    scope_guard,
)

__all__ = [
    "AnalysisConfig", "CPUPlace", "CUDAPinnedPlace", "CUDAPlace", "Executor", "LoDTensor",
    "PaddleTensor", "Program", "Scope", "Tensor", "core", "create_lod_tensor",
    "create_paddle_predictor", "default_main_program", "default_startup_program", "device_guard",
    "global_scope", "io", "is_compiled_with_cuda", "program_guard", "scope_guard",
]  # fmt: skip

core = sys.modules[__name__]
__path__: list[str] = []  # Only a package can have the submodule `core`.
AnalysisConfig = inference.Config


def _load_folder(
    dirname: str,
    executor: Executor,
    model_filename: str | None = None,
    params_filename: str | None = None,
) -> list[Any]:
    return load_inference_model(dirname, executor, model_filename, params_filename)


io = SimpleNamespace(load_inference_model=_load_folder)


class PaddleBuf:
    def __init__(self, values: NDArray[Any]) -> None:
        self._values = values

    def tolist(self, dtype: str | None = None) -> Any:
        return self._values.ravel().tolist()

    float_data = int32_data = int64_data = tolist


class PaddleTensor:
    """Its `shape` and `lod` may be assigned."""

    def __init__(
        self, data: Any = (), name: str = "", lod: Sequence[Sequence[int]] = (), copy: bool = True
    ) -> None:
        values = np.array(data)
        self.data, self.name = PaddleBuf(values), name
        self.shape, self.lod = list(values.shape), [list(level) for level in lod]

    def as_ndarray(self) -> NDArray[Any]:
        return self.data._values.reshape(self.shape)


class PaddlePredictor(inference.Predictor):
    get_input_tensor = inference.Predictor.get_input_handle
    get_output_tensor = inference.Predictor.get_output_handle

    def zero_copy_run(self) -> Any:
        return super().run()

    def run(self, inputs: Sequence[PaddleTensor] | None = None) -> Any:
        if inputs is None:
            return super().run()
        if {given.name for given in inputs} == set(self._inputs):
            inputs = sorted(inputs, key=lambda given: self.get_input_names().index(given.name))
        feeds = [Tensor() for _ in inputs]
        for feed, given in zip(feeds, inputs, strict=True):
            feed.set(given.as_ndarray())
            feed.set_lod(given.lod)
        outputs = zip(self.get_output_names(), super().run(feeds), strict=True)
        return [PaddleTensor(output, name, output.lod()) for name, output in outputs]

    def clone(self) -> "PaddlePredictor":
        return PaddlePredictor(self._model)


def create_paddle_predictor(config: inference.Config) -> PaddlePredictor:
    return PaddlePredictor(inference.create_predictor(config)._model)
