"""Layers that normalise, and then scale and shift."""

from collections.abc import Sequence
from math import prod
from typing import Any

from lode._ops import Name, activated, as_list, op
from lode._parameters import AttrLike, ParamAttr
from lode._variable import Variable
from lode.nn import functional as F
from lode.nn._layer import Layer
from lode.nn.initializer import Constant, Normal

__all__ = [
    "BatchNorm", "BatchNorm1D", "BatchNorm2D", "BatchNorm3D", "GroupNorm", "InstanceNorm1D",
    "InstanceNorm2D", "InstanceNorm3D", "LayerNorm", "SpectralNorm", "SyncBatchNorm",
]  # fmt: skip


class _Norm(Layer):
    def __init__(
        self,
        size: int,
        epsilon: float,
        weight_attr: AttrLike,
        bias_attr: AttrLike,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._epsilon = epsilon
        self.weight = self.create_parameter([size], weight_attr, default_initializer=Constant(1))
        self.bias = self.create_parameter([size], bias_attr, is_bias=True)


class _BatchNorm(_Norm):
    _use_global_stats: bool | None

    def _keep_statistics(
        self, size: int, momentum: float, layout: str, mean_name: Name, variance_name: Name
    ) -> None:
        self._momentum, self._layout = momentum, layout
        self._mean, self._variance = (
            self.create_parameter([size], ParamAttr(name, Constant(start), trainable=False))
            for name, start in ((mean_name, 0), (variance_name, 1))
        )

    def forward(self, input: Variable) -> Variable:
        parameters = self._mean, self._variance, self.weight, self.bias
        settings = self._momentum, self._epsilon, self._layout, self._use_global_stats
        return F.batch_norm(input, *parameters, self.training, *settings)


class BatchNorm2D(_BatchNorm):
    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: Name = None,
    ) -> None:
        super().__init__(num_features, epsilon, weight_attr, bias_attr)
        self._use_global_stats = use_global_stats
        names = name and f"{name}_mean", name and f"{name}_variance"
        self._keep_statistics(num_features, momentum, data_format, *names)


class BatchNorm1D(BatchNorm2D):
    """`data_format` is "NC", "NCL" or "NLC"."""


class BatchNorm3D(BatchNorm2D):
    """`data_format` is "NCDHW" or "NDHWC"."""


class SyncBatchNorm(BatchNorm2D):
    """In a distributed job, every batch norm already takes its statistics from all the ranks."""

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        return layer


class BatchNorm(_BatchNorm):
    def __init__(
        self,
        num_channels: int,
        act: Name = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        dtype: Any = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: Name = None,
        moving_variance_name: Name = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        super().__init__(num_channels, epsilon, param_attr, bias_attr, dtype)
        self._act, self.training = act, not is_test
        self._use_global_stats = use_global_stats or (False if trainable_statistics else None)
        names = moving_mean_name, moving_variance_name
        self._keep_statistics(num_channels, momentum, data_layout, *names)

    def forward(self, input: Variable) -> Variable:
        return activated(super().forward(input), self._act)


class LayerNorm(_Norm):
    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: Name = None,
    ) -> None:
        self._shape = as_list(normalized_shape)
        super().__init__(prod(self._shape), epsilon, weight_attr, bias_attr)

    def forward(self, input: Variable) -> Variable:
        return F.layer_norm(input, self._shape, self.weight, self.bias, self._epsilon)


class GroupNorm(_Norm):
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: Name = None,
    ) -> None:
        super().__init__(num_channels, epsilon, weight_attr, bias_attr)
        self._settings = {"groups": num_groups, "epsilon": epsilon, "data_layout": data_format}

    def forward(self, input: Variable) -> Variable:
        inputs = {"X": input, "Scale": self.weight, "Bias": self.bias}
        return op("group_norm", inputs, **self._settings)


class InstanceNorm2D(Layer):
    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: Name = None,
    ) -> None:
        super().__init__()
        self._settings: dict[str, Any] = {"eps": epsilon, "data_format": data_format}
        size = [num_features]
        self.scale = self.create_parameter(size, weight_attr, default_initializer=Constant(1))
        self.bias = self.create_parameter(size, bias_attr, is_bias=True)

    def forward(self, input: Variable) -> Variable:
        return F.instance_norm(input, weight=self.scale, bias=self.bias, **self._settings)


class InstanceNorm1D(InstanceNorm2D):
    """`data_format` is "NCL"."""


class InstanceNorm3D(InstanceNorm2D):
    """`data_format` is "NCDHW"."""


class SpectralNorm(Layer):
    """Divides a weight by its largest singular value, as a matrix whose rows are along `dim`."""

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._settings = {"dim": dim, "power_iters": power_iters, "eps": eps}
        self.weight_u, self.weight_v = (
            self.create_parameter([size], ParamAttr(initializer=Normal(), trainable=False))
            for size in (weight_shape[dim], prod(weight_shape) // weight_shape[dim])
        )

    def forward(self, x: Variable) -> Variable:
        inputs = {"Weight": x, "U": self.weight_u, "V": self.weight_v}
        return op("spectral_norm", inputs, **self._settings)
