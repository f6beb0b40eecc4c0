"""Linear algebra. Matrices are in the last two axes. SVD, QR and eigenvalues are not here."""

from collections.abc import Sequence

from lode import tensor
from lode._ops import Name, op, program_of
from lode._variable import Variable
from lode.tensor import cholesky, matrix_power, norm
from lode.tensor import inverse as inv

__all__ = [
    "cholesky", "corrcoef", "cov", "det", "inv", "matrix_power", "multi_dot", "norm", "slogdet",
    "solve", "triangular_solve",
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


def cov(
    x: Variable,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Variable | None = None,
    aweights: Variable | None = None,
    name: Name = None,
) -> Variable:
    """`fweights` counts each observation, and `aweights` says how much it matters."""
    program_of([x])
    if x.ndim not in (1, 2):
        raise ValueError(f"'{x.name}' has shape {x.shape}, but must be a vector or a matrix")
    rows = tensor.atleast_2d(x if rowvar else tensor.t(x))
    counts, shares = (
        tensor.ones_like(rows[0]) if given is None else tensor.cast(given, x.dtype)
        for given in (fweights, aweights)
    )
    weights = counts * shares
    total = tensor.sum(weights)
    centred = rows - tensor.sum(rows * weights, 1, keepdim=True) / total
    freedom = total - tensor.sum(weights * shares) / total if ddof else total
    products = tensor.matmul(centred * weights, centred, transpose_y=True)
    covariances = products / tensor.maximum(freedom, 0)
    return tensor.reshape(covariances, []) if rows.shape[0] == 1 else covariances


def corrcoef(x: Variable, rowvar: bool = True, name: Name = None) -> Variable:
    covariances = cov(x, rowvar)
    if covariances.ndim == 0:
        return covariances / covariances
    spread = tensor.sqrt(tensor.diagonal(covariances))
    return tensor.clip(covariances / tensor.outer(spread, spread), -1, 1)
