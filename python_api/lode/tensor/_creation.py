"""Functions that make or overwrite variables."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from lode import _core
from lode._arguments import explains_types
from lode._dtypes import check_range, converted, dtype_name, plain_number
from lode._operands import cast
from lode._ops import Sizes, fill_attrs, filled, op, program_of, sized
from lode._places import PlaceLike, spelling_of
from lode._program import in_dynamic_mode
from lode._schema_tensor import add
from lode._tensor import Tensor, core_tensor
from lode._variable import Variable

__all__ = [
    "arange", "assign", "bernoulli", "clone", "empty", "empty_like", "eye", "fill_constant", "full",
    "full_like", "increment", "linspace", "logspace", "normal", "ones", "ones_like", "rand",
    "randint", "randint_like", "randn", "randperm", "standard_normal", "to_tensor", "tril_indices",
    "triu_indices", "uniform", "zeros", "zeros_like",
]  # fmt: skip


def _shaped(
    op_type: str, shape: Sizes, dtype: Any, source: Variable | None = None, **attrs: Any
) -> Variable:
    inputs, sizes = sized(shape, "shape", "ShapeTensor", "ShapeTensorList")
    return op(op_type, {**inputs, "ValueTensor": source}, dtype=dtype_name(dtype), **sizes, **attrs)


def full(shape: Sizes, fill_value: Any, dtype: Any = None, name: str | None = None) -> Variable:
    if isinstance(fill_value, Variable):
        return _shaped("fill_constant", shape, dtype, cast(fill_value, dtype))
    return _shaped("fill_constant", shape, dtype, **fill_attrs(fill_value, dtype_name(dtype)))


def fill_constant(
    shape: Sizes,
    dtype: Any,
    value: Any,
    force_cpu: bool = False,
    out: Variable | None = None,
    name: str | None = None,
) -> Variable:
    made = full(shape, value, dtype)
    return made if out is None else assign(made, out)


def zeros(shape: Sizes, dtype: Any = None, name: str | None = None) -> Variable:
    return full(shape, 0, dtype)


def ones(shape: Sizes, dtype: Any = None, name: str | None = None) -> Variable:
    return full(shape, 1, dtype)


def full_like(
    x: Variable, fill_value: float, dtype: Any = None, name: str | None = None
) -> Variable:
    program_of([x])
    kind = dtype_name(dtype, x.dtype)
    if not _fits_attribute(fill_value, kind):
        return add(zeros_like(x, kind), filled(fill_value, [], kind, program_of([x])))
    value = fill_attrs(fill_value, kind)["value"]
    return op("fill_any_like", {"X": x}, value=value, dtype=dtype and kind)


def _fits_attribute(value: Any, dtype: str) -> bool:
    """Whether a float32 attribute holds all the digits of the number that `dtype` would."""
    number = plain_number(value)
    with np.errstate(over="ignore"):
        return dtype not in ("int32", "int64", "float64") or float(np.float32(number)) == number


def zeros_like(x: Variable, dtype: Any = None, name: str | None = None) -> Variable:
    return full_like(x, 0, dtype)


def ones_like(x: Variable, dtype: Any = None, name: str | None = None) -> Variable:
    return full_like(x, 1, dtype)


@explains_types
def empty(
    shape: Sequence[int],
    dtype: Any = None,
    name: str | None = None,
    *,
    device: PlaceLike = None,
    pin_memory: bool = False,
) -> Any:
    """A Tensor, or after `enable_static` a Variable, whose place the executor decides.

    `pin_memory` gives pinned host memory whichever device is named or, where there is none to be
    had, ordinary memory and one warning.
    """
    if not in_dynamic_mode():
        return zeros(shape, dtype)
    return Tensor._of(_core.Tensor.empty(shape, dtype_name(dtype), spelling_of(device), pin_memory))


def _array(data: Any, dtype: Any = None) -> Any:
    """As in Paddle, Python's floats are float32."""
    array = np.asarray(data, dtype)
    plain = dtype is None and not hasattr(data, "dtype") and array.dtype == np.float64
    return array.astype(np.float32) if plain else array


def to_tensor(
    data: Any, dtype: Any = None, place: PlaceLike = None, stop_gradient: bool = True
) -> Any:
    """A Tensor, or after `enable_static` a Variable."""
    if not isinstance(data, Variable):
        if in_dynamic_mode():
            return Tensor._of(core_tensor(_array(data, dtype)).to(spelling_of(place)))
        made = assign(_array(data, dtype))
    else:
        made = assign(data) if dtype is None else cast(data, dtype)
    made.stop_gradient = stop_gradient
    return made


def variable_of(value: Any, dtype: str) -> Variable:
    """A variable, an array or numbers as `dtype`, without passing through a narrower one."""
    if isinstance(value, Variable):
        return cast(value, dtype)
    if np.isscalar(value):
        return filled(value, [], dtype)
    check_range(value, dtype)
    return (
        cast(assign(np.asarray(value)), dtype)
        if dtype == "bfloat16"
        else assign(_array(value, dtype))
    )


def assign(x: Any, output: Variable | None = None) -> Variable:
    """A copy of a variable or an array. With `output`, that variable gets the value."""
    if not isinstance(x, Variable):
        program = program_of([] if output is None else [output])
        if output is not None and not hasattr(x, "dtype"):
            x = converted(x, output.dtype)
        values = core_tensor(_array(x))
        x = Variable(program, program._build(lambda builder: _core.constant(builder, values)))
    elif output is None:
        x = op("assign", {"X": x})
    if output is None:
        return x  # type: ignore[no-any-return]
    program_of([x, output])._build(lambda builder: builder.overwrite(output.name, x.name))
    return output


def clone(x: Variable, name: str | None = None) -> Variable:
    return assign(x)


def increment(x: Variable, value: float = 1.0, name: str | None = None) -> Variable:
    """In place."""
    program = program_of([x])
    if not _fits_attribute(value, x.dtype):
        return assign(add(x, filled(value, [], x.dtype, program)), x)
    check_range(value, x.dtype)
    return assign(op("increment", {"X": x}, step=value), x)


def _numbers(values: Sequence[Any], dtype: str) -> list[Variable]:
    program = program_of(value for value in values if isinstance(value, Variable))
    return [
        cast(v, dtype) if isinstance(v, Variable) else filled(v, [1], dtype, program)
        for v in values
    ]


def arange(
    start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None, name: str | None = None
) -> Variable:
    bounds = (0, start, step) if end is None else (start, end, step)
    whole = all(isinstance(b, Integral) or "int" in str(getattr(b, "dtype", "")) for b in bounds)
    numbers = _numbers(bounds, dtype_name(dtype, "int64" if whole else "float32"))
    return op("range", dict(zip(("Start", "End", "Step"), numbers, strict=True)))


def linspace(
    start: Any, stop: Any, num: Any, dtype: Any = None, name: str | None = None
) -> Variable:
    first, last = _numbers([start, stop], dtype_name(dtype))
    inputs = {"Start": first, "Stop": last, "Num": _numbers([num], "int32")}
    return op("linspace", inputs, dtype=dtype_name(dtype))


def logspace(
    start: Any, stop: Any, num: Any, base: Any = 10.0, dtype: Any = None, name: str | None = None
) -> Variable:
    first, last, power_of = _numbers([start, stop, base], dtype_name(dtype))
    inputs = {"Start": first, "Stop": last, "Num": _numbers([num], "int32"), "Base": power_of}
    return op("logspace", inputs, dtype=dtype_name(dtype))


def tril_indices(row: int, col: int | None, offset: int = 0, dtype: Any = "int64") -> Variable:
    columns = row if col is None else col
    return op("tril_indices", {}, rows=row, cols=columns, offset=offset, dtype=dtype_name(dtype))


def triu_indices(
    row: int, col: int | None = None, offset: int = 0, dtype: Any = "int64"
) -> Variable:
    columns = row if col is None else col
    return op("triu_indices", {}, row=row, col=columns, offset=offset, dtype=dtype_name(dtype))


def eye(
    num_rows: int, num_columns: int | None = None, dtype: Any = None, name: str | None = None
) -> Variable:
    return op("eye", {}, num_rows=num_rows, num_columns=num_columns, dtype=dtype_name(dtype))


def uniform(
    shape: Sizes,
    dtype: Any = None,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    name: str | None = None,
) -> Variable:
    return _shaped("uniform_random", shape, dtype, min=min, max=max, seed=seed)


def rand(shape: Sizes, dtype: Any = None, name: str | None = None) -> Variable:
    return uniform(shape, dtype, min=0)


def normal(
    mean: float = 0.0, std: float = 1.0, shape: Sizes = (), name: str | None = None
) -> Variable:
    return _shaped("gaussian_random", shape, None, mean=mean, std=std)


def randn(shape: Sizes, dtype: Any = None, name: str | None = None) -> Variable:
    return _shaped("gaussian_random", shape, dtype)


standard_normal = randn


def randint(
    low: int = 0,
    high: int | None = None,
    shape: Sizes = (1,),
    dtype: Any = None,
    name: str | None = None,
) -> Variable:
    low, high = (0, low) if high is None else (low, high)
    if low >= high:
        raise ValueError(f"randint's low is {low}, but must be less than its high, {high}")
    kind = dtype_name(dtype, "int64")
    check_range([low, high - 1], kind)
    # The op's own bounds are float32, which would round a wide range.
    steps = cast(rand(shape, "float64") * (int(high) - int(low)), "int64")
    return cast(add(steps, low), kind)


def randperm(n: int, dtype: Any = "int64", name: str | None = None) -> Variable:
    return op("randperm", {}, n=n, dtype=dtype_name(dtype))


def bernoulli(x: Variable, name: str | None = None) -> Variable:
    return cast(rand(op("shape", {"Input": x}), x.dtype) < x, x.dtype)


def empty_like(x: Variable, dtype: Any = None, name: str | None = None) -> Variable:
    return zeros_like(x, dtype)


def randint_like(
    x: Variable, low: int = 0, high: int | None = None, dtype: Any = None, name: str | None = None
) -> Variable:
    return cast(randint(low, high, op("shape", {"Input": x})), dtype or x.dtype)
