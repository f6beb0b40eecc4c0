"""What clients import for their training code, even when they only run an exported model.

Each name can be imported, made a base class or applied as a decorator. Any other use raises.
"""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

from lode._refusals import refuse, refusing_class, refusing_function

_EAGER = "it has no eager execution; export the model with Paddle, and run that"
_IMAGES = "prepare images with NumPy, OpenCV or Pillow"
_RESNETS = (
    "ResNet resnet18 resnet34 resnet50 resnet101 resnet152 wide_resnet50_2 wide_resnet101_2 "
    "resnext50_32x4d resnext50_64x4d resnext101_32x4d resnext101_64x4d resnext152_32x4d "
    "resnext152_64x4d"
)
_TRANSFORMS = (
    "BaseTransform BrightnessTransform CenterCrop ColorJitter Compose ContrastTransform Grayscale "
    "HueTransform Normalize Pad RandomAffine RandomCrop RandomErasing RandomHorizontalFlip "
    "RandomPerspective RandomResizedCrop RandomRotation RandomVerticalFlip Resize "
    "SaturationTransform ToTensor Transpose"
)
_IMAGE_FUNCTIONS = (
    "adjust_brightness adjust_contrast adjust_hue affine center_crop crop erase hflip normalize "
    "pad perspective resize rotate to_grayscale to_tensor vflip"
)

# Each module's reason for refusing, and its names. Those with a capital are classes.
MODULES = {
    "amp": (_EAGER, "GradScaler auto_cast decorate"),
    "autograd": (_EAGER, "PyLayerContext backward"),
    "jit": (_EAGER, "TranslatedLayer load save"),
    "profiler": ("use `lode bench --profile`", "Profiler ProfilerTarget RecordEvent"),
    "tensorrt": ("", ""),
    "tensorrt.export": ("it needs no TensorRT; turn that off", "Input TensorRTConfig convert"),
    "vision": ("", ""),
    "vision.models": (_EAGER, _RESNETS),
    "vision.models.resnet": (_EAGER, f"BasicBlock BottleneckBlock {_RESNETS}"),
    "vision.transforms": (_IMAGES, f"{_TRANSFORMS} {_IMAGE_FUNCTIONS}"),
    "vision.transforms.functional": (_IMAGES, _IMAGE_FUNCTIONS),
    "vision.transforms.transforms": (_IMAGES, _TRANSFORMS),
}


class _Decorator:
    """Makes the function that it decorates refuse. As a context it refuses at once."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(
        self, function: Callable[..., Any] | None = None, *args: Any, **kwargs: Any
    ) -> Any:
        if function is None:
            return self
        return wraps(function, updated=())(refusing_function(self._name, _EAGER))

    def __enter__(self) -> NoReturn:
        refuse(self._name, _EAGER)

    def __exit__(self, *error: object) -> None:
        pass


class PyLayer:
    apply = staticmethod(refusing_function("paddle.autograd.PyLayer", _EAGER))


def _not_to_static(func: Callable[..., Any] | None = None) -> Callable[..., Any]:
    return func or _not_to_static


def _unsupported(device: Any = None) -> bool:
    return False


no_grad = _Decorator("paddle.no_grad")
grad = refusing_function("paddle.grad", "it has no eager execution; use static.gradients")

_SPECIAL: dict[str, dict[str, Any]] = {
    "amp": {"is_bfloat16_supported": _unsupported, "is_float16_supported": _unsupported},
    "autograd": {"PyLayer": PyLayer, "no_grad": no_grad},
    "jit": {"to_static": _Decorator("paddle.jit.to_static"), "not_to_static": _not_to_static},
}


def fill(module: ModuleType) -> None:
    key = module.__name__.removeprefix("paddle.")
    reason, names = MODULES[key]
    for name in names.split():
        make = refusing_class if name[0].isupper() else refusing_function
        setattr(module, name, make(f"{module.__name__}.{name}", reason))
    vars(module).update(_SPECIAL.get(key, {}))
    for other in [*MODULES, "vision.ops"]:
        if other.rpartition(".")[0] == key:
            import_module(f"paddle.{other}")
