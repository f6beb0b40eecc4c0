from lode import tensor
from lode._ops import op, outputs
from lode._variable import Variable

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "l1_loss",
    "log_loss", "mse_loss", "softmax_with_cross_entropy", "square_error_cost",
]  # fmt: skip

Name = str | None


def _reduced(losses: Variable, reduction: str, weight: Variable | None = None) -> Variable:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction is '{reduction}', but must be 'mean', 'sum' or 'none'")
    losses = losses if weight is None else losses * weight
    if reduction == "none":
        return losses
    return tensor.mean(losses) if reduction == "mean" else tensor.sum(losses)


def square_error_cost(input: Variable, label: Variable) -> Variable:
    return tensor.square(tensor.subtract(input, label))


def mse_loss(
    input: Variable, label: Variable, reduction: str = "mean", name: Name = None
) -> Variable:
    return _reduced(square_error_cost(input, label), reduction)


def l1_loss(
    input: Variable, label: Variable, reduction: str = "mean", name: Name = None
) -> Variable:
    return _reduced(tensor.abs(tensor.subtract(input, label)), reduction)


def log_loss(
    input: Variable, label: Variable, epsilon: float = 0.0001, name: Name = None
) -> Variable:
    return op("log_loss", {"Predicted": input, "Labels": label}, epsilon=epsilon)


def binary_cross_entropy(
    input: Variable,
    label: Variable,
    weight: Variable | None = None,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    # As in Paddle, a logarithm stops at -100, so that a certain mistake costs a finite amount.
    yes, no = (tensor.maximum(tensor.log(p), -100) for p in (input, 1 - input))
    return _reduced((label - 1) * no - label * yes, reduction, weight)


def binary_cross_entropy_with_logits(
    logit: Variable,
    label: Variable,
    weight: Variable | None = None,
    reduction: str = "mean",
    pos_weight: Variable | None = None,
    name: Name = None,
) -> Variable:
    losses = op("sigmoid_cross_entropy_with_logits", {"X": logit, "Label": label})
    if pos_weight is not None:
        losses = losses + label * (pos_weight - 1) * op("softplus", {"X": -logit})
    return _reduced(losses, reduction, weight)


def softmax_with_cross_entropy(
    logits: Variable,
    label: Variable,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Variable | tuple[Variable, Variable]:
    settings = {"soft_label": soft_label, "ignore_index": ignore_index, "axis": axis}
    inputs = {"Logits": logits, "Label": label}
    (loss,), (softmax,) = outputs("softmax_with_cross_entropy", inputs, 1, None, **settings)
    return (loss, softmax) if return_softmax else loss


def cross_entropy(
    input: Variable,
    label: Variable,
    weight: Variable | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    name: Name = None,
) -> Variable:
    """The mean is over the labels that are not ignored, each counting as its class's `weight`."""
    squeezed = label.ndim < input.ndim
    label = tensor.unsqueeze(label, axis) if squeezed else label
    settings = {"soft_label": soft_label, "ignore_index": ignore_index, "use_softmax": use_softmax}
    losses = op(
        "softmax_with_cross_entropy", {"Logits": input, "Label": label}, axis=axis, **settings
    )
    if soft_label:
        shares = None if weight is None else tensor.sum(label * weight, axis, keepdim=True)
    else:
        counted = label != ignore_index
        shares = tensor.cast(counted, input.dtype)
        if weight is not None:
            shares = shares * weight[label * tensor.cast(counted, label.dtype)]
    if shares is not None:
        losses = losses * shares
        if reduction == "mean":
            total = tensor.sum(shares)
            return tensor.divide(tensor.sum(losses), total + tensor.cast(total == 0, total.dtype))
    return _reduced(tensor.squeeze(losses, axis) if squeezed else losses, reduction)
