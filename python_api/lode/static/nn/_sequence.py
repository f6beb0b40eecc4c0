"""Ops on LoD tensors."""

from collections.abc import Sequence

from lode import _core
from lode._arguments import explains_types
from lode._ops import Name, activated, layer, op, outputs
from lode._parameters import AttrLike, Namer
from lode._variable import Variable
from lode.nn.functional import sequence_mask

__all__ = [
    "lod_reset", "row_conv", "sequence_concat", "sequence_conv", "sequence_enumerate",
    "sequence_erase", "sequence_expand", "sequence_expand_as", "sequence_first_step",
    "sequence_last_step", "sequence_mask", "sequence_pad", "sequence_pool", "sequence_reshape",
    "sequence_reverse", "sequence_scatter", "sequence_slice", "sequence_softmax", "sequence_unpad",
]  # fmt: skip


@explains_types
def sequence_pool(
    input: Variable, pool_type: str, is_test: bool = False, pad_value: float = 0.0
) -> Variable:
    return op("sequence_pool", {"X": input}, pooltype=pool_type.upper(), pad_value=pad_value)


def sequence_first_step(input: Variable) -> Variable:
    return sequence_pool(input, "first")


def sequence_last_step(input: Variable) -> Variable:
    return sequence_pool(input, "last")


@explains_types
def sequence_conv(
    input: Variable,
    num_filters: int,
    filter_size: int = 3,
    filter_stride: int = 1,
    padding: bool = True,
    padding_start: int | None = None,
    bias_attr: AttrLike = None,
    param_attr: AttrLike = None,
    act: Name = None,
    name: Name = None,
) -> Variable:
    if filter_stride != 1:
        raise NotImplementedError(
            f"filter_stride is {filter_stride}, but as in Paddle it must be 1"
        )
    namer = Namer("sequence_conv", name)
    params = namer.weight(param_attr), namer.optional_bias(bias_attr)
    out = layer(
        [input],
        lambda b: _core.sequence_conv(
            b, input.name, num_filters, filter_size, padding_start, *params
        ),
    )
    return activated(out, act)


def sequence_softmax(input: Variable, use_cudnn: bool = False, name: Name = None) -> Variable:
    return op("sequence_softmax", {"X": input})


def sequence_concat(input: Sequence[Variable], name: Name = None) -> Variable:
    return op("sequence_concat", {"X": input})


def sequence_slice(
    input: Variable, offset: Variable, length: Variable, name: Name = None
) -> Variable:
    return op("sequence_slice", {"X": input, "Offset": offset, "Length": length})


def sequence_expand(x: Variable, y: Variable, ref_level: int = -1, name: Name = None) -> Variable:
    return op("sequence_expand", {"X": x, "Y": y}, ref_level=ref_level)


def sequence_expand_as(x: Variable, y: Variable, name: Name = None) -> Variable:
    return op("sequence_expand_as", {"X": x, "Y": y})


def sequence_pad(
    x: Variable, pad_value: Variable, maxlen: int | None = None, name: Name = None
) -> tuple[Variable, Variable]:
    """The padded batch, and each sequence's length."""
    (padded,), (lengths,) = outputs(
        "sequence_pad", {"X": x, "PadValue": pad_value}, padded_length=maxlen
    )
    return padded, lengths


def sequence_unpad(x: Variable, length: Variable, name: Name = None) -> Variable:
    return op("sequence_unpad", {"X": x, "Length": length})


def sequence_reshape(input: Variable, new_dim: int) -> Variable:
    return op("sequence_reshape", {"X": input}, new_dim=new_dim)


def sequence_scatter(
    input: Variable, index: Variable, updates: Variable, name: Name = None
) -> Variable:
    return op("sequence_scatter", {"X": input, "Ids": index, "Updates": updates})


def sequence_enumerate(
    input: Variable, win_size: int, pad_value: int = 0, name: Name = None
) -> Variable:
    return op("sequence_enumerate", {"X": input}, win_size=win_size, pad_value=pad_value)


def sequence_erase(input: Variable, tokens: Sequence[int], name: Name = None) -> Variable:
    return op("sequence_erase", {"X": input}, tokens=tokens)


def sequence_reverse(x: Variable, name: Name = None) -> Variable:
    return op("sequence_reverse", {"X": x})


def lod_reset(
    x: Variable, y: Variable | None = None, target_lod: Sequence[int] | None = None
) -> Variable:
    return op("lod_reset", {"X": x, "Y": y}, target_lod=target_lod)


@explains_types
def row_conv(
    input: Variable, future_context_size: int, param_attr: AttrLike = None, act: Name = None
) -> Variable:
    shape = [future_context_size + 1, input.shape[-1]]
    weight = Namer("row_conv").create(shape, input.dtype, param_attr)
    return activated(op("row_conv", {"X": input, "Filter": weight}), act)
