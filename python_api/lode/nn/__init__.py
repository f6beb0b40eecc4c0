"""Layers as classes, which add ops to the current program when they are called."""

from lode.nn import (
    _attention,
    _beam_search,
    _cells,
    _dropouts,
    _layer,
    _norms,
    _recurrent,
    _stateless,
    _transformer,
    _weighted,
    clip,
    functional,
    initializer,
)
from lode.nn._attention import *  # noqa: F403
from lode.nn._beam_search import *  # noqa: F403
from lode.nn._cells import *  # noqa: F403
from lode.nn._dropouts import *  # noqa: F403
from lode.nn._layer import *  # noqa: F403
from lode.nn._norms import *  # noqa: F403
from lode.nn._recurrent import *  # noqa: F403
from lode.nn._stateless import *  # noqa: F403
from lode.nn._transformer import *  # noqa: F403
from lode.nn._weighted import *  # noqa: F403
from lode.nn.clip import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue

__all__ = [
    "ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue", "clip", "functional",
    "initializer",
]  # fmt: skip
__all__ += _attention.__all__
__all__ += _beam_search.__all__
__all__ += _cells.__all__
__all__ += _dropouts.__all__
__all__ += _layer.__all__
__all__ += _norms.__all__
__all__ += _recurrent.__all__
__all__ += _stateless.__all__
__all__ += _transformer.__all__
__all__ += _weighted.__all__
