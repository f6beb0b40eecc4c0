"""What a binary op makes of a number that stands beside a variable, and of unequal shapes."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

from lode._dtypes import check_range, dtype_name, is_floating, range_of
from lode._ops import filled, op, outputs, program_of
from lode._variable import Variable

Operand = Variable | float


def is_bool(x: Any) -> bool:
    return isinstance(x, Variable) and x.dtype == "bool"


def cast(x: Variable, dtype: Any) -> Variable:
    program_of([x])
    return op("cast", {"X": x}, in_dtype=x.dtype, out_dtype=dtype_name(dtype))


def is_integer(x: Any) -> bool:
    """Whether it is a variable that holds no fractions."""
    return isinstance(x, Variable) and not is_floating(x.dtype)


def floating(x: Any) -> Any:
    return cast(x, "float32") if is_integer(x) else x


# Each of these says what becomes of an integer variable and a float that meet.
Meeting = Callable[[Variable, float], tuple[Variable, float]]


def in_float32(variable: Variable, number: float) -> tuple[Variable, float]:
    """As with Paddle's arithmetic operators."""
    return floating(variable), number


def compared(variable: Variable, number: float) -> tuple[Variable, float]:
    least, greatest = range_of(variable.dtype)
    fits = number.is_integer() and least <= number <= greatest
    return (variable, int(number)) if fits else (cast(variable, "float64"), number)


def kept(variable: Variable, number: float) -> tuple[Variable, float]:
    """For a result that may be the variable's own values, which a float would round."""
    if not number.is_integer():
        raise ValueError(
            f"'{variable.name}' is {variable.dtype}, which cannot hold {number}; cast it first"
        )
    return variable, int(number)


def as_variables(x: Any, y: Any, meeting: Meeting) -> tuple[Variable, Variable]:
    """A number takes the other side's dtype."""
    if not isinstance(x, Real) and not isinstance(y, Real):
        return x, y
    number, variable = (x, y) if isinstance(x, Real) else (y, x)
    program = program_of([variable])
    if is_integer(variable) and not isinstance(number, Integral):
        variable, number = meeting(variable, float(number))
    check_range(number, variable.dtype)
    constant = filled(number, [], variable.dtype, program)
    if not isinstance(x, Real):
        return variable, constant
    if variable.lod_level > 0:  # A result has the LoD of its first input.
        zeros = op("fill_any_like", {"X": variable}, value=0)
        constant = op("elementwise_add", {"X": zeros, "Y": constant}, axis=-1)
    return constant, variable


def broadcast(x: Variable, y: Variable) -> list[Variable]:
    program_of([x, y])
    if x.shape == y.shape and -1 not in x.shape:
        return [x, y]
    return outputs("broadcast_tensors", {"X": [x, y]}, count=2)[0]
