"""`paddle.version`."""

import lode
from lode._paddle_version import PADDLE_VERSION

full_version = PADDLE_VERSION
major, minor, patch = PADDLE_VERSION.split(".")
rc = "0"
commit = f"lode-{lode.__version__}"
istaged = is_tagged = True


def cuda() -> str:
    """Paddle's word for a library that it was not built with. Lode's plug-in brings its own."""
    return "False"


cinn = cudnn = nccl = tensorrt = xpu = cuda


def show() -> None:
    print(f"full_version: {full_version}\ncommit: {commit}")
