"""The Transformer's encoder and decoder."""

from collections.abc import Sequence
from typing import Any

from lode import tensor
from lode._ops import Size, as_list
from lode._parameters import AttrLike, ParamAttr
from lode._variable import Variable
from lode.nn import functional as F
from lode.nn._attention import MultiHeadAttention
from lode.nn._dropouts import Dropout
from lode.nn._layer import Layer, LayerList
from lode.nn._norms import LayerNorm
from lode.nn._weighted import Linear

__all__ = [
    "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder",
    "TransformerEncoderLayer",
]  # fmt: skip

_Attrs = AttrLike | Sequence[AttrLike]


class _Block(Layer):
    """Attentions, and then two dense layers."""

    _attentions: tuple[str, ...]
    self_attn: MultiHeadAttention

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
        weight_attr: _Attrs = None,
        bias_attr: _Attrs = None,
    ) -> None:
        super().__init__()
        self._arguments = (d_model, nhead, dim_feedforward, dropout, activation, attn_dropout)
        self._more_arguments = (act_dropout, normalize_before, weight_attr, bias_attr)
        parts = len(self._attentions) + 1
        weights, biases = (
            as_list(ParamAttr() if attr is None else attr, parts)
            for attr in (weight_attr, bias_attr)
        )
        if not len(weights) == len(biases) == parts:
            raise ValueError(f"weight_attr and bias_attr must each be one attr or {parts}")
        self.normalize_before, self.activation = normalize_before, getattr(F, activation)
        rate = dropout if attn_dropout is None else attn_dropout
        for name, weight, bias in zip(self._attentions, weights, biases, strict=False):
            attention = MultiHeadAttention(d_model, nhead, rate, weight_attr=weight, bias_attr=bias)
            self.add_sublayer(name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, weights[-1], biases[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[-1], biases[-1])
        for part in range(1, parts + 1):
            self.add_sublayer(f"norm{part}", LayerNorm(d_model))
        for part in range(1, parts + 1):
            self.add_sublayer(f"dropout{part}", Dropout(dropout))

    def _run(self, x: Variable, sources: Sequence[Any], masks: Sequence[Any], caches: Any) -> Any:
        """Each attention has a source, or None for its own input. Also gives the new caches."""
        kept = []
        for part, name in enumerate([*self._attentions, None]):
            norm, dropout = (getattr(self, f"{kind}{part + 1}") for kind in ("norm", "dropout"))
            given = norm(x) if self.normalize_before else x
            if name is None:
                out = self.linear2(self.dropout(self.activation(self.linear1(given))))
            else:
                source, cache = sources[part], caches and caches[part]
                out = getattr(self, name)(given, source, source, masks[part], cache)
                if cache:
                    out, cache = out
                    kept.append(cache)
            x = x + dropout(out) if self.normalize_before else norm(x + dropout(out))
        return x, tuple(kept)

    def _and_others(self, count: int) -> LayerList:
        """This layer, and then others that are made like it."""
        arguments = (*self._arguments, *self._more_arguments)
        return LayerList(type(self)(*arguments) if depth else self for depth in range(count))


class TransformerEncoderLayer(_Block):
    """A pair of attrs gives one to the attention and one to the dense layers."""

    _attentions = ("self_attn",)

    def forward(self, src: Variable, src_mask: Variable | None = None, cache: Any = None) -> Any:
        out, kept = self._run(src, [None], [src_mask], cache and [cache])
        return (out, *kept) if kept else out

    def gen_cache(self, src: Variable) -> Any:
        return self.self_attn.gen_cache(src)


class TransformerDecoderLayer(_Block):
    """Three attrs go to its own attention, to that over the memory, and to the dense layers."""

    _attentions = ("self_attn", "cross_attn")
    cross_attn: MultiHeadAttention

    def forward(
        self,
        tgt: Variable,
        memory: Variable | None,
        tgt_mask: Variable | None = None,
        memory_mask: Variable | None = None,
        cache: Any = None,
    ) -> Any:
        out, kept = self._run(tgt, [None, memory], [tgt_mask, memory_mask], cache)
        return (out, kept) if kept else out

    def gen_cache(self, memory: Variable) -> Any:
        static = MultiHeadAttention.StaticCache
        return self.self_attn.gen_cache(memory), self.cross_attn.gen_cache(memory, memory, static)


class _Stack(Layer):
    def __init__(self, first: _Block, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        self.layers, self.num_layers, self.norm = first._and_others(num_layers), num_layers, norm

    def _run(self, x: Variable, others: Sequence[Any], cache: Sequence[Any] | None) -> Any:
        kept = []
        for depth, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *others)
            else:
                x, own = layer(x, *others, cache[depth])
                kept.append(own)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, kept)


class TransformerEncoder(_Stack):
    """`encoder_layer`, and then others that are made like it."""

    def __init__(
        self, encoder_layer: TransformerEncoderLayer, num_layers: int, norm: Layer | None = None
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Variable, src_mask: Variable | None = None, cache: Any = None) -> Any:
        return self._run(src, [src_mask], cache)

    def gen_cache(self, src: Variable) -> list[Any]:
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    """`decoder_layer`, and then others that are made like it."""

    def __init__(
        self, decoder_layer: TransformerDecoderLayer, num_layers: int, norm: Layer | None = None
    ) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Variable,
        memory: Variable | None,
        tgt_mask: Variable | None = None,
        memory_mask: Variable | None = None,
        cache: Any = None,
    ) -> Any:
        return self._run(tgt, [memory, tgt_mask, memory_mask], cache)

    def gen_cache(self, memory: Variable, do_zip: bool = False) -> list[Any]:
        """A pair for each layer or, with `do_zip`, the first of every pair and then the second."""
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches, strict=True)) if do_zip else caches


def _for_both(attrs: _Attrs) -> tuple[_Attrs, _Attrs]:
    """The encoder's and the decoder's, from one attr, two, or three with that over the memory."""
    if not isinstance(attrs, list | tuple):
        return attrs, attrs
    return [attrs[0], attrs[-1]], [attrs[0], attrs[1 if len(attrs) == 3 else 0], attrs[-1]]


class Transformer(Layer):
    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: _Attrs = None,
        bias_attr: _Attrs = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead = d_model, nhead
        dropouts = attn_dropout, act_dropout
        settings = d_model, nhead, dim_feedforward, dropout, activation, *dropouts, normalize_before
        weights, biases = _for_both(weight_attr), _for_both(bias_attr)
        if custom_encoder is None:
            encoding = TransformerEncoderLayer(*settings, weights[0], biases[0])
            custom_encoder = TransformerEncoder(encoding, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            decoding = TransformerDecoderLayer(*settings, weights[1], biases[1])
            custom_decoder = TransformerDecoder(decoding, num_decoder_layers, LayerNorm(d_model))
        self.encoder, self.decoder = custom_encoder, custom_decoder

    def forward(
        self,
        src: Variable,
        tgt: Variable,
        src_mask: Variable | None = None,
        tgt_mask: Variable | None = None,
        memory_mask: Variable | None = None,
    ) -> Any:
        memory = self.encoder(src, src_mask=src_mask)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: Size) -> Variable:
        """Added to the scores, it hides each position from those before it."""
        return tensor.triu(tensor.full([length, length], float("-inf")), 1)
