"""Lists of tensors that a loop can fill."""

from collections.abc import Callable, Sequence
from typing import Any

from lode import _core
from lode._ops import program_of
from lode._variable import Variable

__all__ = ["array_length", "array_read", "array_write", "create_array"]


class Array:
    """`concat` and `stack` take one in place of a list."""

    def __init__(self, like: Sequence[Variable] = ()) -> None:
        self._program = program_of(like)
        self._native = self._program._build(_core.Array)

    def _result(self, make: Callable[[_core.Builder], str]) -> Variable:
        return Variable(self._program, self._program._build(make))

    def _join(self, axis: int, stack: bool) -> Variable:
        return self._result(lambda _: self._native.join(axis, stack))


def create_array(dtype: Any, initialized_list: Sequence[Variable] | None = None) -> Array:
    """The first element that is written decides the dtype."""
    array = Array(initialized_list or ())
    for element in initialized_list or ():
        array_write(element, array_length(array), array)
    return array


def array_write(x: Variable, i: Variable, array: Array | None = None) -> Array:
    target = array or Array([x])
    _check_together(target, x, i)
    target._program._build(lambda builder: target._native.write(builder, i.name, x.name))
    return target


def array_read(array: Array, i: Variable) -> Variable:
    _check_together(array, i)
    return array._result(lambda builder: array._native.read(builder, i.name))


def array_length(array: Array) -> Variable:
    return array._result(lambda _: array._native.length())


def _check_together(array: Array, *variables: Variable) -> None:
    if program_of(variables) is not array._program:
        raise ValueError(f"'{variables[0].name}' belongs to another Program than the array")
