"""The functions behind a Variable's operators, by the names of their methods."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lode import _schema_tensor as ops
from lode._operands import Operand, cast, floating
from lode._variable import Variable
from lode.tensor._indexing import _get_item, _set_item
from lode.tensor._math import pow


def true_divide(x: Operand, y: Operand) -> Variable:
    return ops.divide(floating(x), floating(y))


def power(x: Operand, y: Operand) -> Variable:
    """Unlike `pow`, the operator gives floats if either side is one."""
    has_float = any(isinstance(side, float | np.floating) for side in (x, y))
    return pow(floating(x), floating(y)) if has_float else pow(x, y)


def _swapped(function: Callable[..., Variable]) -> Callable[[Variable, Operand], Variable]:
    def apply(y: Variable, x: Operand) -> Variable:
        return function(x, y)

    return apply


_ARITHMETIC: dict[str, Callable[..., Variable]] = {
    "add": ops.add, "sub": ops.subtract, "mul": ops.multiply, "truediv": true_divide,
    "floordiv": ops.floor_divide, "mod": ops.remainder, "pow": power,
}  # fmt: skip

OPERATORS: dict[str, Callable[..., Any]] = {
    **{f"__{name}__": function for name, function in _ARITHMETIC.items()},
    **{f"__r{name}__": _swapped(function) for name, function in _ARITHMETIC.items()},
    "__matmul__": ops.matmul, "__neg__": ops.neg, "__abs__": ops.abs,
    "__eq__": ops.equal, "__ne__": ops.not_equal, "__lt__": ops.less_than, "__le__": ops.less_equal,
    "__gt__": ops.greater_than, "__ge__": ops.greater_equal,
    "__and__": ops.bitwise_and, "__or__": ops.bitwise_or, "__xor__": ops.bitwise_xor,
    "__invert__": ops.bitwise_not, "__getitem__": _get_item, "__setitem__": _set_item,
    "astype": cast,
}  # fmt: skip
