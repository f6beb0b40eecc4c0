"""Layers with no parameters: each keeps the settings of a function of `nn.functional`."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Generic, ParamSpec

from lode import tensor
from lode._ops import Name, Sizes, as_list
from lode._variable import Variable
from lode.nn import functional as F
from lode.nn._layer import Layer

__all__ = [
    "CELU", "ELU", "GELU", "GLU", "SELU", "AdaptiveAvgPool1D", "AdaptiveAvgPool2D",
    "AdaptiveAvgPool3D", "AdaptiveMaxPool1D", "AdaptiveMaxPool2D", "AdaptiveMaxPool3D", "AvgPool1D",
    "AvgPool2D", "AvgPool3D", "BCELoss", "BCEWithLogitsLoss", "CTCLoss", "ChannelShuffle",
    "CosineEmbeddingLoss", "CosineSimilarity", "CrossEntropyLoss", "Flatten", "Fold",
    "GaussianNLLLoss", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "HingeEmbeddingLoss",
    "Identity", "KLDivLoss", "L1Loss", "LeakyReLU", "LocalResponseNorm", "LogSigmoid", "LogSoftmax",
    "MSELoss", "MarginRankingLoss", "MaxPool1D", "MaxPool2D", "MaxPool3D", "MaxUnPool1D",
    "MaxUnPool2D", "MaxUnPool3D", "Maxout", "Mish", "MultiLabelSoftMarginLoss", "MultiMarginLoss",
    "NLLLoss", "Pad1D", "Pad2D", "Pad3D", "PairwiseDistance", "PixelShuffle", "PixelUnshuffle",
    "PoissonNLLLoss", "ReLU", "ReLU6", "Sigmoid", "Silu", "SmoothL1Loss", "SoftMarginLoss",
    "Softmax", "Softmax2D", "Softplus", "Softshrink", "Softsign", "Swish", "Tanh", "Tanhshrink",
    "ThresholdedReLU", "TripletMarginLoss", "TripletMarginWithDistanceLoss", "Unflatten", "Unfold",
    "Upsample", "UpsamplingBilinear2D", "UpsamplingNearest2D", "ZeroPad2D",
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

    def forward(self, *inputs: Variable, **named: Any) -> Variable:
        return self._function(*inputs, **named, **self._settings)


def _class_of(name: str, function: Callable[..., Variable], inputs: int, order: str = "") -> Any:
    """`order` lists the settings, where Paddle's class has others than its function."""
    parameters = inspect.signature(function).parameters
    settings = [parameters[each] for each in order.split() or list(parameters)[inputs:]]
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
GLU = _unary("GLU", F.glu)
Maxout = _unary("Maxout", F.maxout)
AdaptiveAvgPool3D = _unary("AdaptiveAvgPool3D", F.adaptive_avg_pool3d)
AdaptiveMaxPool3D = _unary("AdaptiveMaxPool3D", F.adaptive_max_pool3d)
AvgPool3D = _unary("AvgPool3D", F.avg_pool3d)
MaxPool3D = _unary("MaxPool3D", F.max_pool3d)
ChannelShuffle = _unary("ChannelShuffle", F.channel_shuffle)
PixelUnshuffle = _unary("PixelUnshuffle", F.pixel_unshuffle)
LocalResponseNorm = _unary("LocalResponseNorm", F.local_response_norm)
MaxUnPool1D = _binary("MaxUnPool1D", F.max_unpool1d)
MaxUnPool2D = _binary("MaxUnPool2D", F.max_unpool2d)
MaxUnPool3D = _binary("MaxUnPool3D", F.max_unpool3d)
PairwiseDistance = _binary("PairwiseDistance", F.pairwise_distance)
Fold = _class_of("Fold", F.fold, 1, "output_sizes kernel_sizes dilations paddings strides name")
Unfold = _class_of("Unfold", F.unfold, 1, "kernel_sizes dilations paddings strides name")
Unflatten = _unary("Unflatten", tensor.unflatten)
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
HingeEmbeddingLoss = _binary("HingeEmbeddingLoss", F.hinge_embedding_loss)
MultiLabelSoftMarginLoss = _binary("MultiLabelSoftMarginLoss", F.multi_label_soft_margin_loss)
MultiMarginLoss = _binary("MultiMarginLoss", F.multi_margin_loss)
PoissonNLLLoss = _binary("PoissonNLLLoss", F.poisson_nll_loss)
SoftMarginLoss = _binary("SoftMarginLoss", F.soft_margin_loss)
CosineEmbeddingLoss = _class_of("CosineEmbeddingLoss", F.cosine_embedding_loss, 3)
GaussianNLLLoss = _class_of("GaussianNLLLoss", F.gaussian_nll_loss, 3)
TripletMarginLoss = _class_of("TripletMarginLoss", F.triplet_margin_loss, 3)
TripletMarginWithDistanceLoss = _class_of(
    "TripletMarginWithDistanceLoss", F.triplet_margin_with_distance_loss, 3
)
CTCLoss = _class_of("CTCLoss", F.ctc_loss, 4, "blank reduction")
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


class Softmax2D(Layer):
    """Over the channels of one image, or of a batch."""

    def __init__(self, name: Name = None) -> None:
        super().__init__()

    def forward(self, x: Variable) -> Variable:
        return F.softmax(x, -3)


class UpsamplingNearest2D(Layer):
    _mode = "nearest"

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: float | Sequence[float] | None = None,
        data_format: str = "NCHW",
        name: Name = None,
    ) -> None:
        super().__init__()
        sizes = [size, size] if isinstance(size, int) else size
        self._settings = sizes, scale_factor, self._mode, self._mode == "bilinear", 0, data_format

    def forward(self, x: Variable) -> Variable:
        return F.interpolate(x, *self._settings)


class UpsamplingBilinear2D(UpsamplingNearest2D):
    """It aligns the corners."""

    _mode = "bilinear"


class _Pad(Layer):
    _layout: str

    def __init__(
        self,
        padding: int | Sequence[int],
        mode: str = "constant",
        value: float = 0.0,
        data_format: str | None = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        sizes = as_list(padding, 2 * (len(self._layout) - 2))
        self._settings = sizes, mode, value, data_format or self._layout

    def forward(self, x: Variable) -> Variable:
        return F.pad(x, *self._settings)


class Pad1D(_Pad):
    _layout = "NCL"


class Pad2D(_Pad):
    _layout = "NCHW"


class Pad3D(_Pad):
    _layout = "NCDHW"


class ZeroPad2D(Pad2D):
    def __init__(
        self, padding: int | Sequence[int], data_format: str = "NCHW", name: Name = None
    ) -> None:
        super().__init__(padding, data_format=data_format)
