"""Appending ops. Their shape rules and errors are the C++ builder's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lode import _core
from lode._dtypes import bool_, check_range, plain_number
from lode._program import Program, default_main_program, in_dynamic_mode
from lode._tensor import NO_EAGER, Tensor
from lode._variable import Variable

Name = str | None
Size = int | Variable
Sizes = Sequence[Size] | Variable


def program_of(variables: Iterable[Any]) -> Program:
    """The one that the variables belong to, or its clone if that is being built."""
    owner = None
    for variable in variables:
        if isinstance(variable, Tensor | np.ndarray):
            raise RuntimeError(f"an op was given a {type(variable).__name__}. {NO_EAGER}")
        if not isinstance(variable, Variable):
            raise TypeError(f"expected a Variable, but got {variable!r:.80}")
        owner = owner or variable._program
        if variable._program._family is not owner._family:
            raise ValueError(f"'{variable.name}' belongs to another Program than the other inputs")
    current = default_main_program()
    if owner is None and in_dynamic_mode():
        raise RuntimeError(NO_EAGER)
    return current if owner is None or owner._family is current._family else owner


def outputs(
    op_type: str,
    inputs: Mapping[str, Any],
    count: int = 1,
    program: Program | None = None,
    **attrs: Any,
) -> list[list[Variable]]:
    """By slot. An input is a variable or a list of them; inputs and attributes may be None."""
    slots = {
        slot: list(given) if isinstance(given, list | tuple) else [given]
        for slot, given in inputs.items()
        if given is not None
    }
    owner = program or program_of(variable for given in slots.values() for variable in given)
    names = {slot: [variable.name for variable in given] for slot, given in slots.items()}
    settings = {name: value for name, value in attrs.items() if value is not None}
    # A random op may declare the program's random state, which is filled as a parameter is.
    build = owner._build_with_parameters if _core.is_random(op_type) else owner._build
    made = build(lambda builder: builder.append_op(op_type, names, settings, count))
    return [[Variable(owner, name) for name in slot] for slot in made]


def op(op_type: str, inputs: Mapping[str, Any], **attrs: Any) -> Variable:
    """The first output."""
    return outputs(op_type, inputs, **attrs)[0][0]


def layer(inputs: Sequence[Variable | None], make: Callable[[_core.Builder], str]) -> Variable:
    program = program_of(given for given in inputs if given is not None)
    return Variable(program, program._build_with_parameters(make))


def filled(
    value: Any, shape: Sequence[int], dtype: str, program: Program | None = None
) -> Variable:
    attrs = fill_attrs(value, dtype)
    return op("fill_constant", {}, program=program, shape=shape, dtype=dtype, **attrs)


def fill_attrs(value: Any, dtype: str) -> dict[str, Any]:
    """The text keeps all the digits of an int64 or a float64. Paddle wants a float32 beside it."""
    number = plain_number(value)
    check_range(bool(number) if dtype == bool_ else number, dtype)
    value = float(np.float32(number)) if isinstance(number, int) else number
    return {"value": value, "str_value": repr(number)}


def sized(
    sizes: Sizes, attr: str, tensor_slot: str, list_slot: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The inputs and attributes that say sizes of which any, or all together, may be variables."""
    if isinstance(sizes, Variable):
        return {tensor_slot: sizes}, {attr: []}
    if sizes is None:
        raise TypeError(f"'{attr}' is None, but must be a list of sizes or a Variable")
    sizes = as_list(sizes)
    variables = [size for size in sizes if isinstance(size, Variable)]
    if not variables:
        return {}, {attr: sizes}
    owner, dtype = program_of(variables), variables[0].dtype
    listed = [s if isinstance(s, Variable) else filled(s, [1], dtype, owner) for s in sizes]
    return {list_slot: listed}, {attr: [-1 if isinstance(s, Variable) else s for s in sizes]}


def as_list(value: Any, repeat: int = 1) -> list[Any]:
    """A single value is repeated, and None is no values."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value] * repeat


def activated(x: Variable, activation: str | None) -> Variable:
    return op(activation, {"X": x}) if activation else x


def tensor_or_number(value: Any) -> tuple[Variable | None, Any]:
    """For an op that takes a setting either as an input or as an attribute."""
    return (value, None) if isinstance(value, Variable) else (None, value)


def layout_of(data_format: str) -> str:
    """Ops have these two names for channels first and last, whatever the rank."""
    return "NCHW" if data_format[1] == "C" else "NHWC"
