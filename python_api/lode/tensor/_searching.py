"""Functions that find extreme, frequent or distinct values, and say where they are."""

from typing import Any

from lode._dtypes import dtype_name
from lode._ops import Name, as_list, outputs
from lode._variable import Variable
from lode.tensor._manipulation import reshape

__all__ = ["cummax", "cummin", "kthvalue", "mode", "unique", "unique_consecutive"]

Found = tuple[Variable, Variable]


def _running(op_type: str, x: Variable, axis: int | None, dtype: Any) -> Found:
    inputs = {"x": reshape(x, [-1]) if axis is None else x}
    (values,), (indices,) = outputs(op_type, inputs, axis=axis, dtype=dtype_name(dtype))
    return values, indices


def cummax(x: Variable, axis: int | None = None, dtype: Any = "int64", name: Name = None) -> Found:
    return _running("cummax", x, axis, dtype)


def cummin(x: Variable, axis: int | None = None, dtype: Any = "int64", name: Name = None) -> Found:
    return _running("cummin", x, axis, dtype)


def kthvalue(
    x: Variable, k: int, axis: int | None = None, keepdim: bool = False, name: Name = None
) -> Found:
    (values,), (indices,) = outputs("kthvalue", {"X": x}, k=k, axis=axis, keepdim=keepdim)
    return values, indices


def mode(x: Variable, axis: int = -1, keepdim: bool = False, name: Name = None) -> Found:
    (values,), (indices,) = outputs("mode", {"X": x}, axis=axis, keepdim=keepdim)
    return values, indices


def _distinct(op_type: str, x: Variable, wanted: dict[str, bool], **attrs: Any) -> Any:
    """`wanted` has an entry for each output after the first."""
    (values,), *others = outputs(op_type, {"X": x}, 1, None, **wanted, **attrs)
    chosen = [other for (other,), asked in zip(others, wanted.values(), strict=True) if asked]
    return (values, *chosen) if chosen else values


def unique(
    x: Variable,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: Any = "int64",
    name: Name = None,
) -> Any:
    """The sorted values alone, or a tuple of them and what else is asked for."""
    wanted = {
        "return_index": return_index,
        "return_inverse": return_inverse,
        "return_counts": return_counts,
    }
    return _distinct(
        "unique", x, wanted, axis=as_list(axis), dtype=dtype_name(dtype), is_sorted=True
    )


def unique_consecutive(
    x: Variable,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: Any = "int64",
    name: Name = None,
) -> Any:
    wanted = {"return_inverse": return_inverse, "return_counts": return_counts}
    return _distinct("unique_consecutive", x, wanted, axis=as_list(axis), dtype=dtype_name(dtype))
