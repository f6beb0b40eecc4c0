"""Dense layers and convolutions."""

from collections.abc import Sequence
from math import prod
from typing import Any

from lode._ops import Name, as_list
from lode._parameters import AttrLike
from lode._variable import Variable
from lode.nn import functional as F
from lode.nn._layer import Layer
from lode.nn.functional._vision import Padding, Pair, per_group
from lode.nn.initializer import Constant, KaimingNormal

__all__ = [
    "Bilinear", "Conv1D", "Conv1DTranspose", "Conv2D", "Conv2DTranspose", "Conv3D",
    "Conv3DTranspose", "Embedding", "HSigmoidLoss", "Linear", "PReLU",
]  # fmt: skip


_LAYOUTS = {1: "NCL", 2: "NCHW", 3: "NCDHW"}


class Linear(Layer):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Variable) -> Variable:
        return F.linear(input, self.weight, self.bias)


class Embedding(Layer):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        sparse: bool = False,
        weight_attr: AttrLike = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        self._padding_idx, self._sparse = padding_idx, sparse
        self._num_embeddings, self._embedding_dim = num_embeddings, embedding_dim
        self.weight = self.create_parameter([num_embeddings, embedding_dim], weight_attr)

    def forward(self, x: Variable) -> Variable:
        return F.embedding(x, self.weight, self._padding_idx, self._sparse)


class PReLU(Layer):
    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: Name = None,
    ) -> None:
        super().__init__()
        self._data_format = data_format
        self._weight = self.create_parameter(
            [num_parameters], weight_attr, default_initializer=Constant(init)
        )

    def forward(self, x: Variable) -> Variable:
        return F.prelu(x, self._weight, self._data_format)


class _Conv(Layer):
    _axes: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Padding = 0,
        dilation: Pair = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__()
        self._layout = data_format or _LAYOUTS[self._axes]
        self._padding_mode = padding_mode
        self._border: Sequence[int] = ()
        if padding_mode != "zeros":
            if not isinstance(padding, int):
                raise TypeError(f"padding_mode '{padding_mode}' needs one integer as the padding")
            self._border, padding = [padding] * (2 * self._axes), 0
        self._settings = stride, padding, dilation, groups, self._layout
        window = as_list(kernel_size, self._axes)
        self.weight = self.create_parameter(
            [out_channels, per_group(in_channels, groups), *window],
            weight_attr,
            default_initializer=KaimingNormal(in_channels * prod(window)),
        )
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Variable) -> Variable:
        if self._border:
            x = F.pad(x, self._border, self._padding_mode, data_format=self._layout)
        convolve = (F.conv1d, F.conv2d, F.conv3d)[self._axes - 1]
        return convolve(x, self.weight, self.bias, *self._settings)


class Conv1D(_Conv):
    _axes = 1


class Conv2D(_Conv):
    _axes = 2


class Conv3D(_Conv):
    _axes = 3


class _TransposedConv(Layer):
    _axes: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Padding = 0,
        output_padding: Pair = 0,
        dilation: Pair = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__()
        self._settings: dict[str, Any] = {"stride": stride, "padding": padding, "groups": groups}
        self._settings |= {"dilation": dilation, "data_format": data_format or _LAYOUTS[self._axes]}
        self._output_padding = output_padding
        shape = [in_channels, per_group(out_channels, groups), *as_list(kernel_size, self._axes)]
        self.weight = self.create_parameter(shape, weight_attr)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Variable, output_size: Pair | None = None) -> Variable:
        extra = self._output_padding if output_size is None else 0
        settings = self._settings | {"output_padding": extra, "output_size": output_size}
        convolve = (F.conv1d_transpose, F.conv2d_transpose, F.conv3d_transpose)[self._axes - 1]
        return convolve(x, self.weight, self.bias, **settings)


class Conv1DTranspose(_TransposedConv):
    """As in Paddle, `groups` comes before `dilation` here."""

    _axes = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Padding = 0,
        output_padding: Pair = 0,
        groups: int = 1,
        dilation: Pair = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        geometry = kernel_size, stride, padding, output_padding, dilation, groups
        super().__init__(in_channels, out_channels, *geometry, weight_attr, bias_attr, data_format)


class Conv2DTranspose(_TransposedConv):
    _axes = 2


class Conv3DTranspose(_TransposedConv):
    _axes = 3


class Bilinear(Layer):
    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Variable, x2: Variable) -> Variable:
        return F.bilinear(x1, x2, self.weight, self.bias)


class HSigmoidLoss(Layer):
    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: Name = None,
    ) -> None:
        super().__init__()
        self._num_classes, nodes = num_classes, num_classes if is_custom else num_classes - 1
        self.weight = self.create_parameter([nodes, feature_size], weight_attr)
        self.bias = self.create_parameter([nodes, 1], bias_attr, is_bias=True)

    def forward(
        self,
        input: Variable,
        label: Variable,
        path_table: Variable | None = None,
        path_code: Variable | None = None,
    ) -> Variable:
        tree = self._num_classes, self.weight, self.bias, path_table, path_code
        return F.hsigmoid_loss(input, label, *tree)
