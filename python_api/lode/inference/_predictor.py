"""Predictors, and the handles of their inputs and outputs."""

from collections.abc import Sequence
from typing import Any

from numpy import ndarray
from numpy.typing import NDArray

from lode import _core
from lode._arguments import explains_types
from lode._loaded import Model
from lode._refusals import refusing_function
from lode._tensor import Levels, core_lod, core_tensor
from lode._tensor import Tensor as ValueTensor
from lode.inference._config import Config
from lode.inference._enums import DataType, data_type_of

_from_array, _from_offsets = _core.Tensor.from_array, _core.LoD.from_offsets
_NO_HOOKS = "its ops are fused; name the values to see in lode.load's fetch"


class Tensor:
    """A predictor's input or output. Values and LoD may be set in either order, and last."""

    __slots__ = ("_declared", "_dtype", "_lod", "_name", "_value")

    def __init__(self, variable: _core.VarDesc) -> None:
        self._name, self._declared, self._dtype = variable.name, variable.shape, variable.dtype
        self._value: _core.Tensor | None = None
        self._lod: _core.LoD | None = None

    def name(self) -> str:
        return self._name

    def reshape(self, shape: Sequence[int]) -> None:
        """The array that is copied in decides the shape."""
        self._declared = list(shape)

    def shape(self) -> list[int]:
        return self._declared if self._value is None else self._value.shape

    def type(self) -> DataType:
        """Until there is a value, that which the program declares."""
        return data_type_of(self._dtype if self._value is None else self._value.dtype)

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
    share_external_data_by_ptr_name = refusing_function(
        "Tensor.share_external_data_by_ptr_name", "pass the array to share_external_data"
    )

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
        # As in Paddle, the inputs include any that no output needs.
        self._inputs = {name: Tensor(model._variables[name]) for name in model._declared}
        self._needed = {name: self._inputs[name] for name in model.input_names}
        self._outputs = {name: Tensor(model._variables[name]) for name in model.output_names}

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return list(self._model.output_names)

    def get_input_handle(self, name: str) -> Tensor:
        return self._handle(self._inputs, name)

    def get_output_handle(self, name: str) -> Tensor:
        return self._handle(self._outputs, name)

    def run(self, inputs: Sequence[Any] | None = None) -> Any:
        """Runs on the handles' values. Given the inputs in order, it returns the outputs."""
        if inputs is not None:
            handles = self._needed if len(inputs) == len(self._needed) else self._inputs
            if len(inputs) != len(handles):
                raise ValueError(
                    f"the model takes {list(self._inputs)}, but got {len(inputs)} inputs"
                )
            for handle, data in zip(handles.values(), inputs, strict=True):
                handle._value, handle._lod = core_tensor(data), None
        feeds = [(name, h._value or h._filled(), h._lod) for name, h in self._needed.items()]
        for handle in self._outputs.values():
            handle._value = None  # So that the new results can have the memory of the last.
        results = self._model._plan.run_handles(self._model._scope, feeds)
        for name, result in zip(self._model.output_names, results, strict=True):
            self._outputs[name]._value = result
        return True if inputs is None else [ValueTensor._of(result.copy()) for result in results]

    def clone(self) -> "Predictor":
        return Predictor(self._model)

    def try_shrink_memory(self) -> int:
        """Frees the working memory that is kept between calls, and returns how many bytes."""
        before = _core.host_bytes() + _core.gpu_bytes()
        self._model.trim()
        return max(before - _core.host_bytes() - _core.gpu_bytes(), 0)

    register_input_hook = refusing_function("Predictor.register_input_hook", _NO_HOOKS)
    register_output_hook = refusing_function("Predictor.register_output_hook", _NO_HOOKS)

    def clear_intermediate_tensor(self) -> None:
        """Has no effect: a call keeps no intermediate values."""

    @staticmethod
    def _handle(handles: dict[str, Tensor], name: str) -> Tensor:
        if name not in handles:
            raise ValueError(f"there is no '{name}'; choose from {list(handles)}")
        return handles[name]


@explains_types
def create_predictor(config: Config) -> Predictor:
    return Predictor(config._load())


class PredictorPool:
    """`size` predictors that share one plan and its weights."""

    def __init__(self, config: Config, size: int = 1) -> None:
        if size < 1:
            raise ValueError(f"the pool's size is {size}, but must be at least 1")
        first = create_predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        if not 0 <= index < len(self._predictors):
            raise IndexError(f"there is no predictor {index} in a pool of {len(self._predictors)}")
        return self._predictors[index]

    retrive = retrieve  # As Paddle 2 spells it.
