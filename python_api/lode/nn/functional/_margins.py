"""Losses that ask for a margin between scores or distances."""

from collections.abc import Callable
from functools import partial

from lode import tensor
from lode._ops import Name, op
from lode._schema_functional import log_sigmoid, relu
from lode._variable import Variable
from lode.nn.functional._common import cosine_similarity, pairwise_distance
from lode.nn.functional._loss import cross_entropy, reduced
from lode.tensor._manipulation import size_along

__all__ = [
    "cosine_embedding_loss", "hinge_embedding_loss", "multi_label_soft_margin_loss",
    "multi_margin_loss", "npair_loss", "soft_margin_loss", "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]  # fmt: skip


def _by_sign(label: Variable, if_positive: Variable, if_negative: Variable) -> Variable:
    """A label that is neither 1 nor -1 costs nothing."""
    losses: Variable = tensor.where(
        label == 1, if_positive, tensor.where(label == -1, if_negative, 0)
    )
    return losses


def soft_margin_loss(
    input: Variable, label: Variable, reduction: str = "mean", name: Name = None
) -> Variable:
    return reduced(-log_sigmoid(input * tensor.cast(label, input.dtype)), reduction)


def multi_label_soft_margin_loss(
    input: Variable,
    label: Variable,
    weight: Variable | None = None,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    losses = op("sigmoid_cross_entropy_with_logits", {"X": input, "Label": label})
    return reduced(tensor.mean(reduced(losses, "none", weight), -1), reduction)


def multi_margin_loss(
    input: Variable,
    label: Variable,
    p: int = 1,
    margin: float = 1.0,
    weight: Variable | None = None,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    column = tensor.reshape(label, [-1, 1])
    shortfalls = relu(margin - tensor.index_sample(input, column) + input) ** p
    others = tensor.arange(size_along(input, 1), dtype=label.dtype) != column
    losses = tensor.mean(tensor.where(others, shortfalls, 0), 1)
    return reduced(losses, reduction, None if weight is None else weight[column[:, 0]])


def hinge_embedding_loss(
    input: Variable,
    label: Variable,
    margin: float = 1.0,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    return reduced(_by_sign(label, input, relu(margin - input)), reduction)


def cosine_embedding_loss(
    input1: Variable,
    input2: Variable,
    label: Variable,
    margin: float = 0,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    cosines = cosine_similarity(input1, input2, -1)
    return reduced(_by_sign(label, 1 - cosines, relu(cosines - margin)), reduction)


def triplet_margin_with_distance_loss(
    input: Variable,
    positive: Variable,
    negative: Variable,
    distance_function: Callable[[Variable, Variable], Variable] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    """With `swap`, the negative is measured from whichever of the other two is nearer."""
    distance = distance_function or pairwise_distance
    far = distance(input, negative)
    far = tensor.minimum(far, distance(positive, negative)) if swap else far
    return reduced(relu(distance(input, positive) - far + margin), reduction)


def triplet_margin_loss(
    input: Variable,
    positive: Variable,
    negative: Variable,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-06,
    swap: bool = False,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    distance = partial(pairwise_distance, p=p, epsilon=epsilon)
    return triplet_margin_with_distance_loss(
        input, positive, negative, distance, margin, swap, reduction
    )


def npair_loss(
    anchor: Variable, positive: Variable, labels: Variable, l2_reg: float = 0.002
) -> Variable:
    column = tensor.reshape(labels, [-1, 1])
    alike = tensor.cast(column == tensor.t(column), anchor.dtype)
    shares = alike / tensor.sum(alike, 1, keepdim=True)
    scores = tensor.matmul(anchor, positive, transpose_y=True)
    squares = tensor.mean(tensor.sum(tensor.square(anchor) + tensor.square(positive), 1))
    return cross_entropy(scores, shares, soft_label=True) + squares * (l2_reg / 4)
