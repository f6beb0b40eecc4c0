"""The elementwise functions and products that do more than pass their arguments to one op."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from lode._dtypes import check_range, is_floating, range_of
from lode._operands import Operand, as_variables, cast, floating, is_integer, kept
from lode._ops import activated, as_list, filled, op, program_of, tensor_or_number
from lode._schema_tensor import matmul, maximum, minimum
from lode._variable import Variable
from lode.tensor._manipulation import reshape

__all__ = [
    "add_n", "allclose", "cast", "clip", "einsum", "isclose", "lerp", "masked_fill", "outer", "pow",
    "scale", "where",
]  # fmt: skip


def einsum(equation: str, *operands: Variable) -> Variable:
    return op("einsum", {"Operands": operands}, equation=equation)


def pow(x: Operand, y: Operand, name: str | None = None) -> Variable:
    if isinstance(x, Variable) and x.dtype == "float32" and not isinstance(y, Variable):
        return op("pow", {"X": x}, factor=y)
    x, y = as_variables(x, y, kept)
    return op("elementwise_pow", {"X": x, "Y": y}, axis=-1)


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
    x, y = as_variables(x, y, kept)
    program_of([condition, x, y])
    if not condition.shape == x.shape == y.shape:  # The op itself does not broadcast.
        zeros = sum(
            op("fill_any_like", {"X": v}, value=0, dtype=x.dtype) for v in (x, y, condition)
        )
        condition, x, y = cast(zeros + cast(condition, x.dtype), "bool"), zeros + x, zeros + y
    return op("where", {"Condition": condition, "X": x, "Y": y})


def outer(x: Variable, y: Variable, name: str | None = None) -> Variable:
    return matmul(reshape(x, [-1, 1]), reshape(y, [1, -1]))


def lerp(x: Variable, y: Variable, weight: Operand, name: str | None = None) -> Variable:
    if is_integer(x) and isinstance(weight, float):
        x, y = floating(x), floating(y)
    y, weight = as_variables(y, weight, kept)
    return op("lerp", {"X": x, "Y": y, "Weight": weight})


def masked_fill(x: Variable, mask: Variable, value: Operand, name: str | None = None) -> Variable:
    if is_integer(x) and isinstance(value, Real):  # As in Paddle, a fraction is dropped.
        check_range(value, x.dtype)
        value = int(value)
    x, value = as_variables(x, value, kept)
    return op("masked_fill", {"X": x, "Mask": mask, "Value": value})


def _close(op_type: str, x: Variable, y: Variable, rtol: float, atol: float, nan: bool) -> Variable:
    tolerances = {"rtol": repr(float(rtol)), "atol": repr(float(atol))}
    return op(op_type, {"Input": x, "Other": y}, equal_nan=nan, **tolerances)


def isclose(
    x: Variable,
    y: Variable,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Variable:
    return _close("isclose", x, y, rtol, atol, equal_nan)


def allclose(
    x: Variable,
    y: Variable,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Variable:
    return _close("allclose", x, y, rtol, atol, equal_nan)
