"""Elementwise functions and products."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from lode._dtypes import check_range, dtype_name, is_floating, range_of
from lode._ops import activated, as_list, filled, op, program_of, tensor_or_number, unary
from lode._variable import Variable
from lode.tensor._manipulation import reshape

__all__ = [
    "abs", "acos", "add", "add_n", "addmm", "asin", "atan", "bitwise_and", "bitwise_not",
    "bitwise_or", "bitwise_xor", "bmm", "cast", "ceil", "clip", "cos", "cosh", "divide", "dot",
    "equal", "erf", "exp", "expm1", "floor", "floor_divide", "floor_mod", "greater_equal",
    "greater_than", "isfinite", "isinf", "isnan", "lerp", "less_equal", "less_than", "log", "log10",
    "log1p", "log2", "logical_and", "logical_not", "logical_or", "logical_xor", "masked_fill",
    "matmul", "maximum", "minimum", "mm", "mod", "multiply", "mv", "neg", "not_equal", "outer",
    "pow", "reciprocal", "remainder", "round", "rsqrt", "scale", "sign", "sin", "sinh", "sqrt",
    "square", "subtract", "tan", "tanh", "trunc", "where",
]  # fmt: skip

Operand = Variable | float

abs, sign, square = unary("abs"), unary("sign"), unary("square")
sqrt, rsqrt, reciprocal = unary("sqrt"), unary("rsqrt"), unary("reciprocal")
exp, expm1, erf = unary("exp"), unary("expm1"), unary("erf")
log, log1p, log2, log10 = unary("log"), unary("log1p"), unary("log2"), unary("log10")
sin, cos, tan = unary("sin"), unary("cos"), unary("tan")
asin, acos, atan = unary("asin"), unary("acos"), unary("atan")
sinh, cosh, tanh = unary("sinh"), unary("cosh"), unary("tanh")
floor, ceil, round, trunc = unary("floor"), unary("ceil"), unary("round"), unary("trunc")
isnan, isinf, isfinite = unary("isnan_v2"), unary("isinf_v2"), unary("isfinite_v2")
logical_not, neg = unary("logical_not"), unary("scale", scale=-1)


def cast(x: Variable, dtype: Any) -> Variable:
    program_of([x])
    return op("cast", {"X": x}, in_dtype=x.dtype, out_dtype=dtype_name(dtype))


def _is_integer(x: Any) -> bool:
    """Whether it is a variable that holds no fractions."""
    return isinstance(x, Variable) and not is_floating(x.dtype)


def _floating(x: Any) -> Any:
    return cast(x, "float32") if _is_integer(x) else x


# Each of these says what becomes of an integer variable and a float that meet.
Meeting = Callable[[Variable, float], tuple[Variable, float]]


def _in_float32(variable: Variable, number: float) -> tuple[Variable, float]:
    """As with Paddle's arithmetic operators."""
    return _floating(variable), number


def _compared(variable: Variable, number: float) -> tuple[Variable, float]:
    least, greatest = range_of(variable.dtype)
    fits = number.is_integer() and least <= number <= greatest
    return (variable, int(number)) if fits else (cast(variable, "float64"), number)


def _kept(variable: Variable, number: float) -> tuple[Variable, float]:
    """For a result that may be the variable's own values, which a float would round."""
    if not number.is_integer():
        raise ValueError(
            f"'{variable.name}' is {variable.dtype}, which cannot hold {number}; cast it first"
        )
    return variable, int(number)


def _variables(x: Any, y: Any, meeting: Meeting) -> tuple[Variable, Variable]:
    """A number takes the other side's dtype."""
    if not isinstance(x, Real) and not isinstance(y, Real):
        return x, y
    number, variable = (x, y) if isinstance(x, Real) else (y, x)
    program = program_of([variable])
    if _is_integer(variable) and not isinstance(number, Integral):
        variable, number = meeting(variable, float(number))
    check_range(number, variable.dtype)
    constant = filled(number, [], variable.dtype, program)
    if not isinstance(x, Real):
        return variable, constant
    if variable.lod_level > 0:  # A result has the LoD of its first input.
        constant = add(op("fill_any_like", {"X": variable}, value=0), constant)
    return constant, variable


def _binary(
    op_type: str, for_truths: str | None = None, meeting: Meeting = _in_float32
) -> Callable[..., Variable]:
    def apply(x: Operand, y: Operand, name: str | None = None) -> Variable:
        x, y = _variables(x, y, meeting)
        if for_truths and getattr(x, "dtype", None) == "bool":
            return op(for_truths, {"X": x, "Y": y})
        return op(op_type, {"X": x, "Y": y}, axis=-1)

    return apply


def _comparison(op_type: str) -> Callable[..., Variable]:
    return _binary(op_type, meeting=_compared)


add, subtract = _binary("elementwise_add"), _binary("elementwise_sub")
multiply, divide = _binary("elementwise_mul"), _binary("elementwise_div")
maximum = _binary("elementwise_max", meeting=_kept)
minimum = _binary("elementwise_min", meeting=_kept)
floor_divide = _binary("elementwise_floordiv")
remainder = mod = floor_mod = _binary("elementwise_mod")
equal, not_equal = _comparison("equal"), _comparison("not_equal")
less_than, less_equal = _comparison("less_than"), _comparison("less_equal")
greater_than, greater_equal = _comparison("greater_than"), _comparison("greater_equal")
logical_and, bitwise_and = _binary("logical_and"), _binary("bitwise_and", "logical_and")
logical_or, bitwise_or = _binary("logical_or"), _binary("bitwise_or", "logical_or")
logical_xor, bitwise_xor = _binary("logical_xor"), _binary("bitwise_xor", "logical_xor")


def _true_divide(x: Operand, y: Operand) -> Variable:
    return divide(_floating(x), _floating(y))


def bitwise_not(x: Variable, name: str | None = None) -> Variable:
    return op("logical_not" if x.dtype == "bool" else "bitwise_not", {"X": x})


def pow(x: Operand, y: Operand, name: str | None = None) -> Variable:
    if isinstance(x, Variable) and x.dtype == "float32" and not isinstance(y, Variable):
        return op("pow", {"X": x}, factor=y)
    return _binary("elementwise_pow", meeting=_kept)(x, y)


def _power(x: Operand, y: Operand) -> Variable:
    """Unlike `pow`, the operator gives floats if either side is one."""
    has_float = any(isinstance(side, float | np.floating) for side in (x, y))
    return pow(_floating(x), _floating(y)) if has_float else pow(x, y)


def scale(
    x: Variable,
    scale: Operand = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    tensor, number = tensor_or_number(scale)
    inputs = {"X": x, "ScaleTensor": tensor}
    out = op("scale", inputs, scale=number, bias=bias, bias_after_scale=bias_after_scale)
    return activated(out, act)


def clip(
    x: Variable, min: Operand | None = None, max: Operand | None = None, name: str | None = None
) -> Variable:
    if getattr(x, "dtype", None) == "float32" and isinstance(min, Real) and isinstance(max, Real):
        return op("clip", {"X": x}, min=min, max=max)
    program_of([x])
    x = x if min is None else maximum(x, _bound(min, x.dtype))
    return x if max is None else minimum(x, _bound(max, x.dtype))


def _bound(bound: Operand, dtype: str) -> Any:
    """As in Paddle, it takes the dtype of what it bounds, and gets no gradient."""
    if isinstance(bound, Variable):
        return cast(bound.detach(), dtype)
    if is_floating(dtype):
        return bound
    least, greatest = range_of(dtype)
    return least if bound <= least else greatest if bound >= greatest else int(bound)


def add_n(inputs: Variable | Sequence[Variable], name: str | None = None) -> Variable:
    return op("sum", {"X": as_list(inputs)})


def where(
    condition: Variable, x: Operand | None = None, y: Operand | None = None, name: str | None = None
) -> Any:
    """With no choices, gives the positions of the true elements, one column for each axis."""
    if x is None and y is None:
        positions = op("where_index", {"Condition": condition})
        return tuple(positions[:, axis : axis + 1] for axis in range(condition.ndim))
    if isinstance(x, Real) and isinstance(y, Real):
        whole = isinstance(x, Integral) and isinstance(y, Integral)
        x = filled(x, [], "int64" if whole else "float64", program_of([condition]))
    x, y = _variables(x, y, _kept)
    program_of([condition, x, y])
    if not condition.shape == x.shape == y.shape:  # The op itself does not broadcast.
        zeros = sum(
            op("fill_any_like", {"X": v}, value=0, dtype=x.dtype) for v in (x, y, condition)
        )
        condition, x, y = cast(zeros + cast(condition, x.dtype), "bool"), zeros + x, zeros + y
    return op("where", {"Condition": condition, "X": x, "Y": y})


def matmul(
    x: Variable,
    y: Variable,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Variable:
    return op("matmul_v2", {"X": x, "Y": y}, trans_x=transpose_x, trans_y=transpose_y)


def mm(input: Variable, mat2: Variable, name: str | None = None) -> Variable:
    return matmul(input, mat2)


def bmm(x: Variable, y: Variable, name: str | None = None) -> Variable:
    return matmul(x, y)


def dot(x: Variable, y: Variable, name: str | None = None) -> Variable:
    return op("reduce_sum", {"X": multiply(x, y)}, dim=[-1])


def mv(x: Variable, vec: Variable, name: str | None = None) -> Variable:
    return matmul(x, vec)


def outer(x: Variable, y: Variable, name: str | None = None) -> Variable:
    return matmul(reshape(x, [-1, 1]), reshape(y, [1, -1]))


def addmm(
    input: Variable,
    x: Variable,
    y: Variable,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Variable:
    return add(scale(matmul(x, y), alpha), scale(input, beta))


def lerp(x: Variable, y: Variable, weight: Operand, name: str | None = None) -> Variable:
    return add(x, (y - x) * weight)


def masked_fill(x: Variable, mask: Variable, value: Operand, name: str | None = None) -> Any:
    if _is_integer(x) and isinstance(value, Real):  # As in Paddle, a fraction is dropped.
        check_range(value, x.dtype)
        value = int(value)
    return where(mask, value, x)
