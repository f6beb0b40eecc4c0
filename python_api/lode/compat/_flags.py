"""Paddle's global flags."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from lode._refusals import refuse

# These choose Paddle's allocators, libraries and executors, which cannot change a result.
_TUNING = re.compile(
    r"FLAGS_(allocator_strategy|call_stack_level|conv_workspace_size_limit|eager_delete_\w+"
    r"|cudnn_(batchnorm_spatial_persistent|exhaustive_search\w*)|enable_pir_\w+"
    r"|fraction_of_\w+_memory_to_use|(initial|reallocate)_\w+_memory_in_mb|max_inplace_grad_add"
    r"|memory_fraction_of_eager_deletion|new_executor_\w+|paddle_num_threads"
    r"|use_(cinn|mkldnn|onednn|pinned_memory|stride_kernel|system_allocator))"
)
_values: dict[str, Any] = {}


def set_flags(flags: Mapping[str, Any]) -> None:
    """Accepts a flag that only tunes Paddle, and any flag that is being turned off."""
    for name, value in flags.items():
        if value and not _TUNING.fullmatch(name):
            refuse(f"{name}={value!r}", "Paddle's flags have no effect on it; leave this one out")
    _values.update(flags)


def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """A flag that was never set is off."""
    return {
        name: _values.get(name, False) for name in ([flags] if isinstance(flags, str) else flags)
    }
