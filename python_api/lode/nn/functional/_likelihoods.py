"""Losses for counts, for real numbers with a variance, and for rare classes."""

import math

from lode import tensor
from lode._ops import Name, op
from lode._schema_functional import sigmoid
from lode._variable import Variable
from lode.nn.functional._loss import reduced

__all__ = ["dice_loss", "gaussian_nll_loss", "poisson_nll_loss", "sigmoid_focal_loss"]


def poisson_nll_loss(
    input: Variable,
    label: Variable,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-08,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    """`full` adds Stirling's approximation of log(label!)."""
    if log_input:
        losses = tensor.exp(input) - label * input
    else:
        losses = input - label * tensor.log(input + epsilon)
    if full:
        count = tensor.maximum(label, 1)
        stirling = count * tensor.log(count) - count + tensor.log(count * math.tau) / 2
        losses += tensor.where(label > 1, stirling, 0)
    return reduced(losses, reduction)


def gaussian_nll_loss(
    input: Variable,
    label: Variable,
    variance: Variable,
    full: bool = False,
    epsilon: float = 1e-06,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    """`variance` may lack the last axis. It is raised to `epsilon`, which its gradient ignores."""
    variance = tensor.unsqueeze(variance, -1) if variance.ndim < input.ndim else variance
    raised = tensor.maximum(variance, epsilon).detach() + (variance - variance.detach())
    losses = (tensor.log(raised) + tensor.square(input - label) / raised) / 2
    return reduced(losses + math.log(math.tau) / 2 if full else losses, reduction)


def sigmoid_focal_loss(
    logit: Variable,
    label: Variable,
    normalizer: Variable | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: Name = None,
) -> Variable:
    losses = op("sigmoid_cross_entropy_with_logits", {"X": logit, "Label": label})
    wrong = sigmoid(-logit) * label + sigmoid(logit) * (1 - label)
    losses *= (alpha * label + (1 - alpha) * (1 - label)) * wrong**gamma
    return reduced(losses if normalizer is None else losses / normalizer, reduction)


def dice_loss(
    input: Variable, label: Variable, epsilon: float = 1e-05, name: Name = None
) -> Variable:
    """`input` has the classes' probabilities along its last axis, where `label` has one class."""
    hits = tensor.take_along_axis(input, label, -1, broadcast=False)
    axes = list(range(1, input.ndim))
    total = tensor.sum(input, axes) + tensor.sum(tensor.ones_like(hits), axes)
    return tensor.mean(1 - 2 * tensor.sum(hits, axes) / (total + epsilon))
