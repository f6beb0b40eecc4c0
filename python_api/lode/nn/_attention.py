"""Attention, and the Transformer's encoder."""

from collections.abc import Sequence
from typing import Any

from lode import tensor
from lode._dtypes import is_floating
from lode._ops import as_list
from lode._parameters import AttrLike, ParamAttr
from lode._variable import Variable
from lode.nn import functional as F
from lode.nn._layer import Layer, LayerList
from lode.nn._norms import LayerNorm
from lode.nn._stateless import Dropout
from lode.nn._weighted import Linear

__all__ = ["MultiHeadAttention", "TransformerEncoder", "TransformerEncoderLayer"]


class MultiHeadAttention(Layer):
    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
    ) -> None:
        super().__init__()
        if num_heads <= 0 or embed_dim % num_heads:
            raise ValueError(f"num_heads is {num_heads}, but must divide embed_dim, {embed_dim}")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            Linear(width or embed_dim, embed_dim, weight_attr, bias_attr)
            for width in (None, kdim, vdim, None)
        )

    def forward(
        self,
        query: Variable,
        key: Variable | None = None,
        value: Variable | None = None,
        attn_mask: Variable | None = None,
    ) -> Any:
        """A mask of floats is added to the scores. Any other hides the places where it is 0.

        Ragged inputs of shape [rows, width] attend within each sequence, and take no mask.
        """
        key, value = query if key is None else key, query if value is None else value
        if query.lod_level > 0 and len(query.shape) == 2:
            return self._within_sequences(query, key, value, attn_mask)
        queries = self._heads(self.q_proj(query)) * self.head_dim**-0.5
        keys = self._heads(self.k_proj(key))
        values = self._heads(self.v_proj(value))
        scores = tensor.matmul(queries, keys, transpose_y=True)
        if attn_mask is not None:
            mask = tensor.cast(attn_mask, scores.dtype)
            scores += mask if is_floating(attn_mask.dtype) else (mask - 1) * 1e9
        weights = F.softmax(scores)
        if self.dropout:
            weights = F.dropout(weights, self.dropout, training=self.training)
        mixed = tensor.transpose(tensor.matmul(weights, values), [0, 2, 1, 3])
        out = self.out_proj(tensor.reshape(mixed, [0, 0, self.embed_dim]))
        return (out, weights) if self.need_weights else out

    def _within_sequences(
        self, query: Variable, key: Variable, value: Variable, mask: Variable | None
    ) -> Any:
        if mask is not None or self.need_weights:
            raise ValueError(
                "ragged inputs take no attn_mask and give no weights; "
                "leave those out, or pad the inputs with static.nn.sequence_pad"
            )
        projected = self.q_proj(query), self.k_proj(key), self.v_proj(value)
        rate = self.dropout if self.training else 0.0
        return self.out_proj(F.sequence_attention(*projected, self.num_heads, dropout_prob=rate))

    def _heads(self, x: Variable) -> Variable:
        split = tensor.reshape(x, [0, 0, self.num_heads, self.head_dim])
        return tensor.transpose(split, [0, 2, 1, 3])


class TransformerEncoderLayer(Layer):
    """A pair of attrs gives one to the attention and one to the dense layers."""

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: AttrLike | Sequence[AttrLike] = None,
        bias_attr: AttrLike | Sequence[AttrLike] = None,
    ) -> None:
        super().__init__()
        self._arguments = (d_model, nhead, dim_feedforward, dropout, activation, attn_dropout)
        self._more_arguments = (act_dropout, normalize_before, weight_attr, bias_attr)
        weights, biases = (
            as_list(ParamAttr() if attr is None else attr, 2) for attr in (weight_attr, bias_attr)
        )
        self.normalize_before, self.activation = normalize_before, getattr(F, activation)
        attn_dropout = dropout if attn_dropout is None else attn_dropout
        self.self_attn = MultiHeadAttention(
            d_model, nhead, attn_dropout, weight_attr=weights[0], bias_attr=biases[0]
        )
        self.linear1 = Linear(d_model, dim_feedforward, weights[1], biases[1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[1], biases[1])
        self.norm1, self.norm2 = LayerNorm(d_model), LayerNorm(d_model)
        self.dropout1, self.dropout2 = Dropout(dropout), Dropout(dropout)

    def forward(self, src: Variable, src_mask: Variable | None = None) -> Any:
        def attend(x: Variable) -> Any:
            return self.dropout1(self.self_attn(x, attn_mask=src_mask))

        def transform(x: Variable) -> Any:
            return self.dropout2(self.linear2(self.dropout(self.activation(self.linear1(x)))))

        for block, norm in ((attend, self.norm1), (transform, self.norm2)):
            src = src + block(norm(src)) if self.normalize_before else norm(src + block(src))
        return src

    def _another(self) -> "TransformerEncoderLayer":
        return type(self)(*self._arguments, *self._more_arguments)


class TransformerEncoder(Layer):
    """`encoder_layer`, and then others that are made like it."""

    def __init__(
        self, encoder_layer: TransformerEncoderLayer, num_layers: int, norm: Layer | None = None
    ) -> None:
        super().__init__()
        self.layers = LayerList(
            encoder_layer._another() if depth else encoder_layer for depth in range(num_layers)
        )
        self.num_layers, self.norm = num_layers, norm

    def forward(self, src: Variable, src_mask: Variable | None = None) -> Any:
        for layer in self.layers:
            src = layer(src, src_mask)
        return src if self.norm is None else self.norm(src)
