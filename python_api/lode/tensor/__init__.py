"""Functions on variables. `lode` offers them too. Their `name` arguments have no effect."""

from lode import _schema_tensor
from lode._methods import Methods
from lode._schema_tensor import *  # noqa: F403
from lode.tensor import (
    _along_axis,
    _arranging,
    _arrays,
    _by_index,
    _creation,
    _formulas,
    _kinds,
    _manipulation,
    _math,
    _pairs,
    _reduction,
    _searching,
    _statistics,
    _underscored,
)
from lode.tensor._along_axis import *  # noqa: F403
from lode.tensor._arranging import *  # noqa: F403
from lode.tensor._arrays import *  # noqa: F403
from lode.tensor._by_index import *  # noqa: F403
from lode.tensor._creation import *  # noqa: F403
from lode.tensor._formulas import *  # noqa: F403
from lode.tensor._kinds import *  # noqa: F403
from lode.tensor._manipulation import *  # noqa: F403
from lode.tensor._math import *  # noqa: F403
from lode.tensor._operators import OPERATORS
from lode.tensor._pairs import *  # noqa: F403
from lode.tensor._reduction import *  # noqa: F403
from lode.tensor._searching import *  # noqa: F403
from lode.tensor._statistics import *  # noqa: F403
from lode.tensor._underscored import *  # noqa: F403

__all__: list[str] = []
__all__ += _along_axis.__all__
__all__ += _arranging.__all__
__all__ += _arrays.__all__
__all__ += _by_index.__all__
__all__ += _creation.__all__
__all__ += _formulas.__all__
__all__ += _kinds.__all__
__all__ += _manipulation.__all__
__all__ += _math.__all__
__all__ += _pairs.__all__
__all__ += _reduction.__all__
__all__ += _schema_tensor.__all__
__all__ += _searching.__all__
__all__ += _statistics.__all__
__all__ += _underscored.__all__


def _define_methods() -> None:
    """All but the functions that create a variable from nothing or work on arrays.

    `shape` is a property instead.
    """
    others = {*_arrays.__all__, *_creation.__all__, "broadcast_shape", "einsum", "rank", "shape"}
    names = {*__all__} - others | {"clone", "increment"}
    for name, function in ({name: globals()[name] for name in sorted(names)} | OPERATORS).items():
        setattr(Methods, name, function)


_define_methods()
