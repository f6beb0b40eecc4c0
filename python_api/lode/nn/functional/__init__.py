"""Neural-network functions that have no parameters of their own."""

from lode import _schema_functional
from lode._schema_functional import *  # noqa: F403
from lode.nn.functional import (
    _activation,
    _common,
    _likelihoods,
    _loss,
    _margins,
    _resize,
    _signals,
    _vision,
    _volumes,
)
from lode.nn.functional._activation import *  # noqa: F403
from lode.nn.functional._common import *  # noqa: F403
from lode.nn.functional._likelihoods import *  # noqa: F403
from lode.nn.functional._loss import *  # noqa: F403
from lode.nn.functional._margins import *  # noqa: F403
from lode.nn.functional._resize import *  # noqa: F403
from lode.nn.functional._signals import *  # noqa: F403
from lode.nn.functional._vision import *  # noqa: F403
from lode.nn.functional._volumes import *  # noqa: F403

__all__: list[str] = []
__all__ += _activation.__all__
__all__ += _common.__all__
__all__ += _likelihoods.__all__
__all__ += _loss.__all__
__all__ += _margins.__all__
__all__ += _resize.__all__
__all__ += _schema_functional.__all__
__all__ += _signals.__all__
__all__ += _vision.__all__
__all__ += _volumes.__all__
