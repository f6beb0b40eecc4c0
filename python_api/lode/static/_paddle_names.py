"""What scripts written for Paddle call by habit, and Lode has little or no need of."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from lode import device, tensor
from lode._places import CPUPlace, CUDAPlace
from lode._program import Program
from lode._variable import Variable


class BuildStrategy:
    """Takes any setting, to no effect."""


@dataclass
class InputSpec:
    """Describes an input for Paddle's `jit`. Nothing in Lode takes one."""

    shape: Sequence[int | None]
    dtype: Any = "float32"
    name: str | None = None
    stop_gradient: bool = False


def CompiledProgram(program_or_graph: Program, build_strategy: Any = None) -> Program:
    """The program itself: an executor compiles every program."""
    return program_or_graph


@contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """No effect. In Paddle too it changes no variable's name."""
    yield


def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    return [CPUPlace()] * (1 if device_count is None else device_count)


def cuda_places(device_ids: Iterable[int] | None = None) -> list[CUDAPlace]:
    return [CUDAPlace(i) for i in (range(device.gpu_count()) if device_ids is None else device_ids)]


def setitem(x: Variable, indices: Any, values: Any) -> Variable:
    """A copy of `x` after `x[indices] = values`."""
    copy = tensor.clone(x)
    copy[indices] = values
    return copy
