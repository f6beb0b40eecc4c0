"""Attention, with the keys and values that a decoder keeps between its steps."""

from typing import Any, NamedTuple

from lode import tensor
from lode._dtypes import is_floating
from lode._parameters import AttrLike
from lode._variable import Variable
from lode.nn import functional as F
from lode.nn._layer import Layer
from lode.nn._weighted import Linear
from lode.tensor._manipulation import size_along

__all__ = ["MultiHeadAttention"]


class MultiHeadAttention(Layer):
    class Cache(NamedTuple):
        """The keys and values of the steps so far, as [batch, heads, steps, width]."""

        k: Variable
        v: Variable

    class StaticCache(NamedTuple):
        """Keys and values that serve every step, such as an encoder's."""

        k: Variable
        v: Variable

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
        cache: Cache | StaticCache | None = None,
    ) -> Any:
        """A mask of floats is added to the scores. Any other hides the places where it is 0.

        Ragged inputs of shape [rows, width] attend within each sequence, and take no mask.
        Given a cache, it also returns the one for the next step.
        """
        key, value = query if key is None else key, query if value is None else value
        if query.lod_level > 0 and len(query.shape) == 2:
            return self._within_sequences(query, key, value, attn_mask, cache)
        queries = self._heads(self.q_proj(query)) * self.head_dim**-0.5
        keys, values = cache if isinstance(cache, self.StaticCache) else self.compute_kv(key, value)
        if isinstance(cache, self.Cache):
            keys, values = tensor.concat([cache.k, keys], 2), tensor.concat([cache.v, values], 2)
            cache = self.Cache(keys, values)
        scores = tensor.matmul(queries, keys, transpose_y=True)
        if attn_mask is not None:
            mask = tensor.cast(attn_mask, scores.dtype)
            scores += mask if is_floating(attn_mask.dtype) else (mask - 1) * 1e9
        weights = F.softmax(scores)
        if self.dropout:
            weights = F.dropout(weights, self.dropout, training=self.training)
        mixed = tensor.transpose(tensor.matmul(weights, values), [0, 2, 1, 3])
        out = self.out_proj(tensor.reshape(mixed, [0, 0, self.embed_dim]))
        more = [weights] * self.need_weights + [cache] * (cache is not None)
        return (out, *more) if more else out

    def compute_kv(self, key: Variable, value: Variable) -> tuple[Variable, Variable]:
        return self._heads(self.k_proj(key)), self._heads(self.v_proj(value))

    def gen_cache(self, key: Variable, value: Variable | None = None, type: Any = Cache) -> Any:
        """A StaticCache projects the two. A Cache holds them, or with no value starts empty."""
        if type is self.StaticCache:
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is not None:
            return self.Cache(key, value)
        shape = [size_along(key, 0), self.num_heads, 0, self.head_dim]
        return self.Cache(tensor.zeros(shape, key.dtype), tensor.zeros(shape, key.dtype))

    def _within_sequences(
        self, query: Variable, key: Variable, value: Variable, mask: Variable | None, cache: Any
    ) -> Any:
        if mask is not None or cache is not None or self.need_weights:
            raise ValueError(
                "ragged inputs take no attn_mask or cache, and give no weights; "
                "leave those out, or pad the inputs with static.nn.sequence_pad"
            )
        projected = self.q_proj(query), self.k_proj(key), self.v_proj(value)
        rate = self.dropout if self.training else 0.0
        return self.out_proj(F.sequence_attention(*projected, self.num_heads, dropout_prob=rate))

    def _heads(self, x: Variable) -> Variable:
        split = tensor.reshape(x, [0, 0, self.num_heads, self.head_dim])
        return tensor.transpose(split, [0, 2, 1, 3])
