"""Measures of a model's quality that are computed inside its program."""

from lode import tensor
from lode._ops import Size, outputs
from lode._variable import Variable

__all__ = ["accuracy"]


def accuracy(
    input: Variable,
    label: Variable,
    k: Size = 1,
    correct: Variable | None = None,
    total: Variable | None = None,
    name: str | None = None,
) -> Variable:
    """The share of rows whose label is among their `k` best scores.

    `correct` and `total`, if given, are int32 variables that receive the two counts.
    """
    scores, indices = tensor.topk(input, k)
    (share,), *counts = outputs("accuracy", {"Out": scores, "Indices": indices, "Label": label})
    for (count,), variable in zip(counts, (correct, total), strict=True):
        if variable is not None:
            tensor.assign(tensor.reshape(count, variable.shape), variable)
    return share
