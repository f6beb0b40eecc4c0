"""Second names that Paddle has for some of `lode`'s."""

from lode._parameters import ParamAttr
from lode._places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from lode._program import in_dynamic_mode

__all__ = ["CPUPlace", "CUDAPinnedPlace", "CUDAPlace", "ParamAttr", "in_dynamic_mode"]
