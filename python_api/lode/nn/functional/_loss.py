from lode import tensor
from lode._ops import Name, op, outputs
from lode._variable import Variable

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "ctc_loss",
    "hsigmoid_loss", "l1_loss", "label_smooth", "log_loss", "margin_ranking_loss", "mse_loss",
    "nll_loss", "smooth_l1_loss", "softmax_with_cross_entropy", "square_error_cost",
]  # fmt: skip


def reduced(losses: Variable, reduction: str, weight: Variable | None = None) -> Variable:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction is '{reduction}', but must be 'mean', 'sum' or 'none'")
    losses = losses if weight is None else losses * weight
    if reduction == "none":
        return losses
    return tensor.mean(losses) if reduction == "mean" else tensor.sum(losses)


def _weighted_mean(losses: Variable, shares: Variable) -> Variable:
    """Of losses that have been multiplied by their shares. With no shares at all it is 0."""
    total = tensor.sum(shares)
    return tensor.divide(tensor.sum(losses), total + tensor.cast(total == 0, total.dtype))


def _classes(label: Variable, ignore_index: int) -> Variable:
    """The labels, with class 0 in place of those that are ignored."""
    return tensor.multiply(label, tensor.cast(label != ignore_index, label.dtype))


def _shares(label: Variable, weight: Variable | None, ignore_index: int, dtype: str) -> Variable:
    """What each label counts for."""
    counted = tensor.cast(label != ignore_index, dtype)
    return counted if weight is None else counted * weight[_classes(label, ignore_index)]


def square_error_cost(input: Variable, label: Variable) -> Variable:
    return tensor.square(tensor.subtract(input, label))


def mse_loss(
    input: Variable, label: Variable, reduction: str = "mean", name: Name = None
) -> Variable:
    return reduced(square_error_cost(input, label), reduction)


def l1_loss(
    input: Variable, label: Variable, reduction: str = "mean", name: Name = None
) -> Variable:
    return reduced(tensor.abs(tensor.subtract(input, label)), reduction)


def smooth_l1_loss(
    input: Variable, label: Variable, reduction: str = "mean", delta: float = 1.0, name: Name = None
) -> Variable:
    """Huber's loss: half the squared error up to `delta`, and a straight line from there."""
    error = tensor.abs(tensor.subtract(input, label))
    near = tensor.minimum(error, delta)
    return reduced(near * (error - near * 0.5), reduction)


def margin_ranking_loss(
    input: Variable,
    other: Variable,
    label: Variable,
    margin: float = 0.0,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    return reduced(op("relu", {"X": (other - input) * label + margin}), reduction)


def label_smooth(
    label: Variable, prior_dist: Variable | None = None, epsilon: float = 0.1, name: Name = None
) -> Variable:
    if not 0 <= epsilon <= 1:
        raise ValueError(f"epsilon is {epsilon}, but must be from 0 to 1")
    if prior_dist is not None:
        return tensor.add(label * (1 - epsilon), tensor.flatten(prior_dist) * epsilon)
    return _smoothed(label, epsilon, -1)


def _smoothed(label: Variable, epsilon: float, axis: int) -> Variable:
    classes = label.shape[axis]
    if classes >= 0:
        return tensor.scale(label, 1 - epsilon, epsilon / classes)
    counted = tensor.sum(tensor.ones_like(label), axis, keepdim=True)
    return tensor.add(label * (1 - epsilon), epsilon / counted)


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
    return reduced(op("bce_loss", {"X": input, "Label": label}), reduction, weight)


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
    return reduced(losses, reduction, weight)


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


def _one_hot_along(label: Variable, scores: Variable, axis: int) -> Variable:
    classes = scores.shape[axis]
    depth = None if classes >= 0 else tensor.shape(scores)[axis]
    inputs = {"X": tensor.squeeze(label, axis), "depth_tensor": depth}
    order = list(range(scores.ndim - 1))
    order.insert(axis % scores.ndim, scores.ndim - 1)
    hot = op("one_hot_v2", inputs, depth=classes)
    return hot if order == sorted(order) else tensor.transpose(hot, order)


def cross_entropy(
    input: Variable,
    label: Variable,
    weight: Variable | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: Name = None,
) -> Variable:
    """The mean counts each label as its class's `weight`, and leaves out those that are ignored.

    As in Paddle, it counts ignored labels too if `ignore_index` is negative and there is no weight.
    """
    squeezed = label.ndim < input.ndim
    label = tensor.unsqueeze(label, axis) if squeezed else label
    shares = None
    if label_smoothing > 0:
        if label.shape[axis] == 1 and label.dtype.startswith("int"):
            label = _one_hot_along(label, input, axis)
        label, soft_label = _smoothed(tensor.cast(label, input.dtype), label_smoothing, axis), True
    if soft_label and weight is not None:
        along_axis = [-1 if i == axis % input.ndim else 1 for i in range(input.ndim)]
        shares = tensor.sum(label * tensor.reshape(weight, along_axis), axis, keepdim=True)
    elif not soft_label and (weight is not None or ignore_index >= 0):
        shares = _shares(label, weight, ignore_index, input.dtype)
    settings = {"soft_label": soft_label, "ignore_index": ignore_index, "use_softmax": use_softmax}
    losses = op(
        "softmax_with_cross_entropy", {"Logits": input, "Label": label}, axis=axis, **settings
    )
    if shares is not None:
        losses = losses if weight is None else losses * shares
        if reduction == "mean":
            return _weighted_mean(losses, shares)
    return reduced(tensor.squeeze(losses, axis) if squeezed else losses, reduction)


def nll_loss(
    input: Variable,
    label: Variable,
    weight: Variable | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    """`input` holds logarithms of probabilities, with the classes along axis 1."""
    label = tensor.unsqueeze(label, 1) if label.ndim < input.ndim else label
    picked = op("take_along_axis", {"Input": input, "Index": _classes(label, ignore_index)}, Axis=1)
    shares = _shares(label, weight, ignore_index, input.dtype)
    losses = tensor.where(label != ignore_index, -picked, tensor.zeros_like(picked)) * shares
    if reduction == "mean":
        return _weighted_mean(losses, shares)
    return reduced(tensor.squeeze(losses, 1), reduction)


def ctc_loss(
    log_probs: Variable,
    labels: Variable,
    input_lengths: Variable | None,
    label_lengths: Variable | None,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
) -> Variable:
    """Despite its name, `log_probs` may hold any logits, as [steps, batch, classes].

    With no lengths, it and `labels` are ragged. The mean is of each loss over its label's length.
    """
    lengths = {"LogitsLength": input_lengths, "LabelLength": label_lengths}
    inputs = {"Logits": log_probs, "Label": labels, **lengths}
    losses = tensor.flatten(op("warpctc", inputs, blank=blank, norm_by_times=norm_by_times))
    if reduction == "mean":
        if label_lengths is None:
            ones = tensor.ones_like(labels, losses.dtype)
            label_lengths = op("sequence_pool", {"X": ones}, pooltype="SUM")
        losses = losses / tensor.maximum(
            tensor.cast(tensor.flatten(label_lengths), losses.dtype), 1
        )
    return reduced(losses, reduction)


def hsigmoid_loss(
    input: Variable,
    label: Variable,
    num_classes: int,
    weight: Variable,
    bias: Variable | None = None,
    path_table: Variable | None = None,
    path_code: Variable | None = None,
    is_sparse: bool = False,
    name: Name = None,
) -> Variable:
    """`is_sparse` has no effect."""
    tree = {"PathTable": path_table, "PathCode": path_code}
    inputs = {"X": input, "W": weight, "Label": label, "Bias": bias, **tree}
    return op("hierarchical_sigmoid", inputs, num_classes=num_classes)
