"""Functions on variables. `lode` offers them too. Their `name` arguments have no effect."""

from lode.tensor import _along_axis, _arrays, _creation, _manipulation, _math, _reduction
from lode.tensor._along_axis import *  # noqa: F403
from lode.tensor._arrays import *  # noqa: F403
from lode.tensor._creation import *  # noqa: F403
from lode.tensor._indexing import _get_item, _set_item  # noqa: F401
from lode.tensor._manipulation import *  # noqa: F403
from lode.tensor._math import *  # noqa: F403
from lode.tensor._math import _power, _true_divide  # noqa: F401
from lode.tensor._reduction import *  # noqa: F403

__all__: list[str] = []
__all__ += _along_axis.__all__
__all__ += _arrays.__all__
__all__ += _creation.__all__
__all__ += _manipulation.__all__
__all__ += _math.__all__
__all__ += _reduction.__all__

# Those that are also methods of a Variable.
_METHODS = {*_manipulation.__all__, *_math.__all__, *_reduction.__all__, "clone", "increment"}
_METHODS |= {*_along_axis.__all__}
