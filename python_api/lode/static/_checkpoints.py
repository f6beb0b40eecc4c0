"""Saving training, and resuming it."""

import json
import warnings
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from lode import _core
from lode._arguments import explains_types
from lode._ops import as_list
from lode._program import Program
from lode._tensor import core_tensor
from lode.static._executor import Executor, set_rates
from lode.static._naming import Prefix, Variables, names_in, prefix_path
from lode.static._scope import global_scope

_SCHEDULER = "lr_scheduler"  # The key of a note.


def _kind(scheduler: Any) -> str:
    return "a constant rate" if scheduler is None else type(scheduler).__name__


@explains_types
def save(program: Program, model_path: Prefix, protocol: int = 4, **configs: Any) -> None:
    """Writes a checkpoint of the program, its variables in the global scope, and its scheduler.

    If that fails or is killed, the last one is still whole. `protocol` has no effect.
    """
    notes = {}
    if (scheduler := program.lr_scheduler) is not None:
        note = {"kind": _kind(scheduler), "state": scheduler.state_dict()}
        notes[_SCHEDULER] = json.dumps(note, default=_plain)
    set_rates(program, global_scope())
    _core.save_checkpoint(prefix_path(model_path), program._builder, global_scope()._native, notes)


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a scheduler's state must be what JSON holds, but it has {value!r:.80}")
    return value.tolist()


@explains_types
def load(
    program: Program,
    model_path: Prefix,
    executor: Executor | None = None,
    var_list: Variables = None,
    *,
    weights_only: bool = False,
) -> list[str]:
    """Sets the program's variables in the global scope, and its scheduler. Fails without a change.

    With `var_list` it sets only those, and with `weights_only` only parameters. Gives the names of
    what the checkpoint holds but was not loaded.
    """
    path, scheduler = prefix_path(model_path), program.lr_scheduler
    names = None if var_list is None else names_in(var_list, program)
    note = _core.checkpoint_note(path, _SCHEDULER)
    saved = json.loads(note) if note else {"kind": _kind(None)}
    resumes = bool(program._rates) and names is None and not weights_only
    if resumes and saved["kind"] != _kind(scheduler):
        raise ValueError(
            f"{path} was saved with {saved['kind']}, but the program has {_kind(scheduler)}; "
            "load it with weights_only=True"
        )
    restores = resumes and scheduler is not None
    before = scheduler.state_dict() if restores else None
    try:
        if restores:
            scheduler.set_state_dict(saved["state"])
        scope = global_scope()._native
        skipped = _core.load_checkpoint(path, program._builder, scope, weights_only, names)
    except BaseException:
        if restores:
            scheduler.set_state_dict(before)
        raise
    return [*skipped, _SCHEDULER] if note and not restores else skipped


@explains_types
def load_program_state(model_path: Prefix, var_list: Variables = None) -> dict[str, NDArray[Any]]:
    """The values in a checkpoint, by name."""
    names = None
    if var_list is not None:
        names = [item if isinstance(item, str) else item.name for item in as_list(var_list)]
    tensors = _core.checkpoint_tensors(prefix_path(model_path), names)
    return {name: tensor.take_numpy() for name, tensor in tensors.items()}


@explains_types
def set_program_state(program: Program, state_dict: Mapping[str, Any]) -> None:
    """Sets those of the program's variables that are named. Warns of the names that it lacks."""
    declared = {var.name for var in program.list_vars() if var.persistable}
    values = {}
    for name in declared & state_dict.keys():
        values[name] = core_tensor(state_dict[name])
        _core.check_weight(program._builder.describe(name), values[name])
    if unused := sorted(state_dict.keys() - declared):
        warnings.warn(f"the program lacks {unused}, so they are not set", stacklevel=3)
    for name, value in values.items():
        global_scope()._native.set(name, value)
