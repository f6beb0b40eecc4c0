"""Layers, sequence ops and control flow."""

from lode.static.nn import (
    _control,
    _decoders,
    _from_classes,
    _keyed,
    _layers,
    _recurrent,
    _sequence,
)
from lode.static.nn._control import *  # noqa: F403
from lode.static.nn._decoders import *  # noqa: F403
from lode.static.nn._from_classes import *  # noqa: F403
from lode.static.nn._keyed import *  # noqa: F403
from lode.static.nn._layers import *  # noqa: F403
from lode.static.nn._recurrent import *  # noqa: F403
from lode.static.nn._sequence import *  # noqa: F403

__all__: list[str] = []
__all__ += _control.__all__
__all__ += _decoders.__all__
__all__ += _from_classes.__all__
__all__ += _keyed.__all__
__all__ += _layers.__all__
__all__ += _recurrent.__all__
__all__ += _sequence.__all__
