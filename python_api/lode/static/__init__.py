"""Building, running and saving programs."""

from lode import tensor  # noqa: F401 (It gives Variable its methods.)
from lode._parameters import create_global_var, create_parameter
from lode._program import (
    Program,
    default_main_program,
    default_startup_program,
    device_guard,
    program_guard,
)
from lode._scope import Scope, global_scope, scope_guard
from lode._variable import Variable
from lode.metric import accuracy
from lode.static import nn
from lode.static._checkpoints import load, load_program_state, save, set_program_state
from lode.static._executor import Executor
from lode.static._gradients import append_backward, gradients
from lode.static._inputs import data
from lode.static._metrics import auc, ctr_metric_bundle
from lode.static._models import load_inference_model, save_inference_model
from lode.static._paddle_names import (
    BuildStrategy,
    CompiledProgram,
    InputSpec,
    cpu_places,
    cuda_places,
    name_scope,
    setitem,
)

__all__ = [
    "BuildStrategy", "CompiledProgram", "Executor", "Program", "Scope", "Variable", "accuracy",
    "append_backward", "auc", "cpu_places", "create_global_var", "create_parameter",
    "ctr_metric_bundle", "cuda_places", "data",
    "default_main_program", "default_startup_program", "device_guard", "global_scope", "gradients",
    "load", "load_inference_model", "load_program_state", "name_scope", "nn", "program_guard",
    "save", "save_inference_model", "scope_guard", "set_program_state", "setitem",
]  # fmt: skip
__all__ += ["InputSpec"]
