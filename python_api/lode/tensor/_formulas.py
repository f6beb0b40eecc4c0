"""Elementwise functions that are formulas over a few ops."""

import math
from collections.abc import Sequence

import numpy as np

from lode import _core
from lode import _schema_tensor as ops
from lode._operands import broadcast, cast, floating, is_integer
from lode._ops import Name, op, program_of
from lode._variable import Variable
from lode.tensor import _reduction
from lode.tensor._creation import zeros_like
from lode.tensor._manipulation import stack
from lode.tensor._math import add_n, clip, pow, where

__all__ = [
    "deg2rad", "frac", "frexp", "gcd", "hypot", "lcm", "ldexp", "logaddexp", "logit",
    "multigammaln", "nan_to_num", "rad2deg", "sgn",
]  # fmt: skip


def logit(x: Variable, eps: float | None = None, name: Name = None) -> Variable:
    return op("logit", {"X": x}, eps=eps or 0.0)


def sgn(x: Variable, name: Name = None) -> Variable:
    return ops.sign(x)


def frac(x: Variable, name: Name = None) -> Variable:
    return zeros_like(x) if is_integer(x) else x - ops.trunc(x)


def deg2rad(x: Variable, name: Name = None) -> Variable:
    return ops.multiply(floating(x), math.pi / 180)


def rad2deg(x: Variable, name: Name = None) -> Variable:
    return ops.multiply(floating(x), 180 / math.pi)


def logaddexp(x: Variable, y: Variable, name: Name = None) -> Variable:
    return _reduction.logsumexp(stack(broadcast(x, y), -1), -1)


def hypot(x: Variable, y: Variable, name: Name = None) -> Variable:
    return _reduction.norm(stack(broadcast(floating(x), floating(y)), -1), 2, -1)


def nan_to_num(
    x: Variable,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    name: Name = None,
) -> Variable:
    missing, most = ops.isnan(x), float(np.finfo(x.dtype).max)
    clean = where(x == math.inf, most if posinf is None else posinf, x)
    clean = where(x == -math.inf, -most if neginf is None else neginf, clean)
    result: Variable = where(missing, nan, clean)
    return result


def ldexp(x: Variable, y: Variable, name: Name = None) -> Variable:
    program_of([x, y])
    dtype = "float64" if "float64" in (x.dtype, y.dtype) else "float32"
    return cast(x, dtype) * pow(2.0, cast(y, dtype))


def frexp(x: Variable, name: Name = None) -> tuple[Variable, Variable]:
    """Mantissas whose magnitudes are from 0.5 up to 1, and the exponents of 2, both as floats."""
    ordinary = ops.isfinite(x) & (ops.abs(x) > 0)  # `!=` takes a tiny number for zero.
    size = where(ordinary, ops.abs(x), 1).detach()
    guess = clip(ops.floor(ops.log2(size)), max=np.finfo(x.dtype).maxexp - 1)
    # The logarithm of a number near a power of 2 may round to its other side.
    scaled = size / pow(2.0, guess)
    below = guess + cast(scaled >= 2, x.dtype) - cast(scaled < 1, x.dtype)
    return x / pow(2.0, below) / 2, where(ordinary, below + 1, 0)


def multigammaln(x: Variable, p: int, name: Name = None) -> Variable:
    if p < 1:
        raise ValueError(f"p is {p}, but must be at least 1")
    return add_n([ops.lgamma(x - j / 2) for j in range(p)]) + p * (p - 1) / 4 * math.log(math.pi)


def gcd(x: Variable, y: Variable, name: Name = None) -> Variable:
    program, pair = program_of([x, y]), broadcast(ops.abs(x), ops.abs(y))
    if not is_integer(x):
        raise TypeError(f"'{x.name}' is {x.dtype}, but gcd and lcm take integers")

    def unfinished(names: Sequence[str]) -> str:
        return _reduction.any(Variable(program, names[1]) != 0).name

    def euclid(names: Sequence[str]) -> list[str]:
        a, b = (Variable(program, each) for each in names)
        return [where(b == 0, a, b).name, (a % ops.maximum(b, 1)).name]

    start = [each.name for each in pair]
    last = program._build(lambda builder: _core.while_loop(builder, unfinished, euclid, start))
    return Variable(program, last[0])


def lcm(x: Variable, y: Variable, name: Name = None) -> Variable:
    return ops.abs(x) // ops.maximum(gcd(x, y), 1) * ops.abs(y)
