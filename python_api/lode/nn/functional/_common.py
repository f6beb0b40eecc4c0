import math
from collections.abc import Sequence
from typing import Any

from lode import tensor
from lode._dtypes import dtype_name
from lode._ops import Name, Size, as_list, op, tensor_or_number
from lode._variable import Variable

__all__ = [
    "alpha_dropout", "cosine_similarity", "dropout", "dropout2d", "dropout3d", "embedding",
    "layer_norm", "linear", "normalize", "one_hot", "pad", "pairwise_distance",
    "scaled_dot_product_attention", "sequence_mask", "zeropad2d",
]  # fmt: skip


def linear(
    x: Variable, weight: Variable, bias: Variable | None = None, name: Name = None
) -> Variable:
    product = tensor.matmul(x, weight)
    return product if bias is None else tensor.add(product, bias)


def embedding(
    x: Variable,
    weight: Variable,
    padding_idx: int | None = None,
    sparse: bool = False,
    name: Name = None,
) -> Variable:
    if padding_idx is not None and (rows := weight.shape[0]) >= 0:
        if not -rows <= padding_idx < rows:
            raise ValueError(f"padding_idx is {padding_idx}, but the table has {rows} rows")
        padding_idx %= rows
    elif padding_idx is not None and padding_idx < 0:
        raise ValueError("padding_idx counts from the end of a table whose size is not known yet")
    return op("lookup_table_v2", {"W": weight, "Ids": x}, padding_idx=padding_idx, is_sparse=sparse)


def one_hot(x: Variable, num_classes: int, name: Name = None) -> Variable:
    return op("one_hot_v2", {"X": x}, depth=num_classes)


def dropout(
    x: Variable,
    p: float = 0.5,
    axis: int | Sequence[int] | None = None,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: Name = None,
) -> Variable:
    """With `axis`, it draws along those axes only, and drops whole slices."""
    if p == 0:
        return x
    if axis is not None and training:
        rank, axes = len(x.shape), as_list(axis)
        if not all(0 <= each < rank for each in axes):
            raise ValueError(f"axis is {axis}, but each must be from 0 to {rank - 1}")
        sizes: list[Size] = [1] * rank
        for each in axes:
            sizes[each] = x.shape[each] if x.shape[each] >= 0 else tensor.shape(x)[each]
        mask = dropout(tensor.ones(sizes, x.dtype), p, mode=mode)
        return op("elementwise_mul", {"X": x, "Y": mask})
    kind = "downgrade_in_infer" if mode == "downscale_in_infer" else mode
    return op(
        "dropout", {"X": x}, dropout_prob=p, is_test=not training, dropout_implementation=kind
    )


def dropout2d(
    x: Variable, p: float = 0.5, training: bool = True, data_format: str = "NCHW", name: Name = None
) -> Variable:
    return dropout(x, p, [0, data_format.index("C")], training)


def layer_norm(
    x: Variable,
    normalized_shape: int | Sequence[int],
    weight: Variable | None = None,
    bias: Variable | None = None,
    epsilon: float = 1e-05,
    name: Name = None,
) -> Variable:
    sizes = as_list(normalized_shape)
    first = x.ndim - len(sizes)
    if first < 0 or any(
        min(a, b) >= 0 and a != b for a, b in zip(x.shape[first:], sizes, strict=True)
    ):
        raise ValueError(f"normalized_shape is {sizes}, but must be the last sizes of {x.shape}")
    return op(
        "layer_norm",
        {"X": x, "Scale": weight, "Bias": bias},
        begin_norm_axis=first,
        epsilon=epsilon,
    )


def normalize(
    x: Variable, p: float = 2, axis: int = 1, epsilon: float = 1e-12, name: Name = None
) -> Variable:
    return tensor.divide(x, tensor.maximum(tensor.norm(x, p, axis, keepdim=True), epsilon))


def cosine_similarity(x1: Variable, x2: Variable, axis: int = 1, eps: float = 1e-8) -> Variable:
    lengths = tensor.norm(x1, 2, axis) * tensor.norm(x2, 2, axis)
    return tensor.divide(tensor.sum(x1 * x2, axis), tensor.maximum(lengths, eps))


def pad(
    x: Variable,
    pad: Sequence[int],
    mode: str = "constant",
    value: float = 0.0,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    """`pad` covers every axis from the first, or the spatial axes from the last."""
    if mode == "constant" and len(pad) == 2 * x.ndim:
        return op("pad", {"X": x}, paddings=pad, pad_value=value)
    channels_first = data_format[1] == "C"
    spare = [(2 if channels_first else 1) + i for i in range(5 - x.ndim)]
    padded = op(
        "pad3d",
        {"X": tensor.unsqueeze(x, spare) if spare else x},
        paddings=[*pad, *[0] * (2 * len(spare))],
        mode=mode,
        value=value,
        data_format="NCDHW" if channels_first else "NDHWC",
    )
    return tensor.squeeze(padded, spare) if spare else padded


def sequence_mask(
    x: Variable, maxlen: Size | None = None, dtype: Any = "int64", name: Name = None
) -> Variable:
    given, number = tensor_or_number(maxlen)
    return op(
        "sequence_mask", {"X": x, "MaxLenTensor": given}, maxlen=number, out_dtype=dtype_name(dtype)
    )


def zeropad2d(
    x: Variable, padding: Sequence[int], data_format: str = "NCHW", name: Name = None
) -> Variable:
    return pad(x, padding, data_format=data_format)


def dropout3d(
    x: Variable,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCDHW",
    name: Name = None,
) -> Variable:
    return dropout2d(x, p, training, data_format)


def alpha_dropout(
    x: Variable, p: float = 0.5, training: bool = True, name: Name = None
) -> Variable:
    """Sets elements to SELU's least value, and keeps the mean and the variance of its outputs."""
    if not training or p in (0, 1):
        return dropout(x, p, training=training)
    least, ones = -1.7580993408473766, tensor.ones_like(x)
    kept = tensor.cast(dropout(ones, p) != 0, x.dtype)
    dropped = (x * kept + least * (1 - kept - p)) * ((1 - p) * (1 + p * least**2)) ** -0.5
    # A test clone or an export turns off only dropout ops, so one of those says which this is.
    result: Variable = tensor.where(dropout(ones, 1.0) == 0, dropped, x)
    return result


def pairwise_distance(
    x: Variable,
    y: Variable,
    p: float = 2.0,
    epsilon: float = 1e-06,
    keepdim: bool = False,
    name: Name = None,
) -> Variable:
    return tensor.norm(tensor.subtract(x, y) + epsilon, p, -1, keepdim)


def scaled_dot_product_attention(
    query: Variable,
    key: Variable,
    value: Variable,
    attn_mask: Variable | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    name: Name = None,
) -> Variable:
    """Of [batch, steps, heads, width] inputs. A mask of floats is added to the scores.

    With `is_causal`, the last query sees all the keys, and each one before it a key fewer.
    """
    queries, keys, values = (tensor.transpose(each, [0, 2, 1, 3]) for each in (query, key, value))
    width = tensor.cast(tensor.shape(query)[3], query.dtype)
    scores = tensor.matmul(queries / tensor.sqrt(width), keys, transpose_y=True)
    if attn_mask is not None and attn_mask.dtype == "bool":
        scores = tensor.where(attn_mask, scores, -math.inf)
    elif attn_mask is not None:
        scores += attn_mask
    if is_causal:
        rows, columns = (tensor.arange(-tensor.shape(each)[1], 0) for each in (query, key))
        scores = tensor.where(tensor.unsqueeze(rows, 1) >= columns, scores, -math.inf)
    weights = dropout(op("softmax", {"X": scores}, axis=-1), dropout_p, training=training)
    return tensor.transpose(tensor.matmul(weights, values), [0, 2, 1, 3])
