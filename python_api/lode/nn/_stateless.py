"""Layers with no parameters: each keeps the settings of a function of `nn.functional`."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Generic, ParamSpec

from lode import tensor
from lode._ops import Name
from lode._variable import Variable
from lode.nn import functional as F
from lode.nn._layer import Layer

__all__ = [
    "CELU", "ELU", "GELU", "SELU", "AdaptiveAvgPool1D", "AdaptiveAvgPool2D", "AdaptiveMaxPool1D",
    "AdaptiveMaxPool2D", "AvgPool1D", "AvgPool2D", "BCELoss", "BCEWithLogitsLoss",
    "CosineSimilarity", "CrossEntropyLoss", "Dropout", "Dropout2D", "Flatten", "Hardshrink",
    "Hardsigmoid", "Hardswish", "Hardtanh", "Identity", "KLDivLoss", "L1Loss", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "MSELoss", "MarginRankingLoss", "MaxPool1D", "MaxPool2D", "Mish",
    "NLLLoss", "Pad2D", "PixelShuffle", "ReLU", "ReLU6", "Sigmoid", "Silu", "SmoothL1Loss",
    "Softmax", "Softplus", "Softshrink", "Softsign", "Swish", "Tanh", "Tanhshrink",
    "ThresholdedReLU", "Upsample",
]  # fmt: skip

Settings = ParamSpec("Settings")


class _Function(Layer, Generic[Settings]):
    """Takes at its making the arguments of its function that come after the inputs."""

    _function: Callable[..., Variable]
    __signature__: inspect.Signature

    def __init__(self, *args: Settings.args, **kwargs: Settings.kwargs) -> None:
        super().__init__()
        try:
            self._settings = self.__signature__.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}: {error}") from None

    def forward(self, *inputs: Variable, **named: Variable) -> Variable:
        return self._function(*inputs, **named, **self._settings)


def _class_of(name: str, function: Callable[..., Variable], inputs: int) -> Any:
    settings = list(inspect.signature(function).parameters.values())[inputs:]
    members = {"_function": staticmethod(function), "__signature__": inspect.Signature(settings)}
    return type(name, (_Function,), {**members, "__module__": "lode.nn"})


def _unary(
    name: str, function: Callable[Concatenate[Variable, Settings], Variable]
) -> type[_Function[Settings]]:
    made: type[_Function[Settings]] = _class_of(name, function, 1)
    return made


def _binary(
    name: str, function: Callable[Concatenate[Variable, Variable, Settings], Variable]
) -> type[_Function[Settings]]:
    made: type[_Function[Settings]] = _class_of(name, function, 2)
    return made


CELU = _unary("CELU", F.celu)
ELU = _unary("ELU", F.elu)
GELU = _unary("GELU", F.gelu)
Hardshrink = _unary("Hardshrink", F.hardshrink)
Hardsigmoid = _unary("Hardsigmoid", F.hardsigmoid)
Hardswish = _unary("Hardswish", F.hardswish)
Hardtanh = _unary("Hardtanh", F.hardtanh)
LeakyReLU = _unary("LeakyReLU", F.leaky_relu)
LogSigmoid = _unary("LogSigmoid", F.log_sigmoid)
LogSoftmax = _unary("LogSoftmax", F.log_softmax)
Mish = _unary("Mish", F.mish)
ReLU = _unary("ReLU", F.relu)
ReLU6 = _unary("ReLU6", F.relu6)
SELU = _unary("SELU", F.selu)
Sigmoid = _unary("Sigmoid", F.sigmoid)
Silu = _unary("Silu", F.silu)
Softmax = _unary("Softmax", F.softmax)
Softplus = _unary("Softplus", F.softplus)
Softshrink = _unary("Softshrink", F.softshrink)
Softsign = _unary("Softsign", F.softsign)
Swish = _unary("Swish", F.swish)
Tanh = _unary("Tanh", F.tanh)
Tanhshrink = _unary("Tanhshrink", F.tanhshrink)
ThresholdedReLU = _unary("ThresholdedReLU", F.thresholded_relu)

AdaptiveAvgPool1D = _unary("AdaptiveAvgPool1D", F.adaptive_avg_pool1d)
AdaptiveAvgPool2D = _unary("AdaptiveAvgPool2D", F.adaptive_avg_pool2d)
AdaptiveMaxPool1D = _unary("AdaptiveMaxPool1D", F.adaptive_max_pool1d)
AdaptiveMaxPool2D = _unary("AdaptiveMaxPool2D", F.adaptive_max_pool2d)
AvgPool1D = _unary("AvgPool1D", F.avg_pool1d)
AvgPool2D = _unary("AvgPool2D", F.avg_pool2d)
MaxPool1D = _unary("MaxPool1D", F.max_pool1d)
MaxPool2D = _unary("MaxPool2D", F.max_pool2d)
PixelShuffle = _unary("PixelShuffle", F.pixel_shuffle)
Upsample = _unary("Upsample", F.upsample)

BCELoss = _binary("BCELoss", F.binary_cross_entropy)
BCEWithLogitsLoss = _binary("BCEWithLogitsLoss", F.binary_cross_entropy_with_logits)
CosineSimilarity = _binary("CosineSimilarity", F.cosine_similarity)
CrossEntropyLoss = _binary("CrossEntropyLoss", F.cross_entropy)
KLDivLoss = _binary("KLDivLoss", F.kl_div)
L1Loss = _binary("L1Loss", F.l1_loss)
MSELoss = _binary("MSELoss", F.mse_loss)
NLLLoss = _binary("NLLLoss", F.nll_loss)
SmoothL1Loss = _binary("SmoothL1Loss", F.smooth_l1_loss)
MarginRankingLoss = _class_of("MarginRankingLoss", F.margin_ranking_loss, 3)


class Identity(Layer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Variable) -> Variable:
        return input


class Flatten(Layer):
    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Variable) -> Variable:
        return tensor.flatten(input, self.start_axis, self.stop_axis)


class Pad2D(Layer):
    def __init__(
        self,
        padding: int | Sequence[int],
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: Name = None,
    ) -> None:
        super().__init__()
        sizes = [padding] * 4 if isinstance(padding, int) else padding
        self._settings = sizes, mode, value, data_format

    def forward(self, x: Variable) -> Variable:
        return F.pad(x, *self._settings)


class Dropout(Layer):
    def __init__(
        self,
        p: float = 0.5,
        axis: int | Sequence[int] | None = None,
        mode: str = "upscale_in_train",
        name: Name = None,
    ) -> None:
        super().__init__()
        self.p, self.axis, self.mode = p, axis, mode

    def forward(self, input: Variable) -> Variable:
        return F.dropout(input, self.p, self.axis, self.training, self.mode)


class Dropout2D(Layer):
    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: Name = None) -> None:
        super().__init__()
        self.p, self.data_format = p, data_format

    def forward(self, input: Variable) -> Variable:
        return F.dropout2d(input, self.p, self.training, self.data_format)
