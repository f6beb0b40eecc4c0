"""Linear algebra. Matrices are in the last two axes. SVD, QR and eigenvalues are not here."""

from collections.abc import Sequence

from lode._ops import Name, op
from lode._variable import Variable
from lode.tensor import cholesky, matrix_power, norm
from lode.tensor import inverse as inv

__all__ = [
    "cholesky", "det", "inv", "matrix_power", "multi_dot", "norm", "slogdet", "solve",
    "triangular_solve",
]  # fmt: skip


def det(x: Variable, name: Name = None) -> Variable:
    return op("determinant", {"Input": x})


def slogdet(x: Variable, name: Name = None) -> Variable:
    """The signs, and the logarithms of the magnitudes, stacked along a first axis."""
    return op("slogdeterminant", {"Input": x})


def multi_dot(x: Sequence[Variable], name: Name = None) -> Variable:
    return op("multi_dot", {"X": x})


def solve(x: Variable, y: Variable, name: Name = None) -> Variable:
    return op("solve", {"X": x, "Y": y})


def triangular_solve(
    x: Variable,
    y: Variable,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: Name = None,
) -> Variable:
    settings = {"upper": upper, "transpose": transpose, "unitriangular": unitriangular}
    return op("triangular_solve", {"X": x, "Y": y}, **settings)
