"""Saving training, and resuming it."""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lode import _core
from lode._arguments import explains_types
from lode._ops import as_list
from lode._program import Program
from lode._scope import global_scope
from lode._tensor import core_tensor
from lode.static._executor import Executor, set_rates
from lode.static._naming import Prefix, Variables, names_in, prefix_path
from lode.static._schedule_ops import append_schedule, counter_of, python_only_class
from lode.tables import SavedTable

# The key of the note that has each scheduler's class and state, by its rate's variable.
_SCHEDULERS = "lr_schedulers"


def _kind(scheduler: Any) -> str:
    return "a constant rate" if scheduler is None else type(scheduler).__name__


def _schedulers_of(program: Program) -> dict[str, Any]:
    """One that the user made the program's `lr_scheduler` has no variable, and so no name."""
    own = program.lr_scheduler
    if own is None or any(own is each for each in program._schedulers.values()):
        return program._schedulers
    return {**program._schedulers, "": own}


@explains_types
def save(program: Program, model_path: Prefix, protocol: int = 4, **configs: Any) -> None:
    """Writes a checkpoint of the program, its variables in the global scope, and its schedulers.

    If that fails or is killed, the last one is still whole. `protocol` has no effect.
    """
    path, scope, schedulers = prefix_path(model_path), global_scope(), _schedulers_of(program)
    set_rates(program, scope)
    if not schedulers:
        _core.save_checkpoint(path, program._builder, 0, scope._native, {}, {})
        return
    states = {rate: {"kind": _kind(s), "state": s.state_dict()} for rate, s in schedulers.items()}
    notes = {_SCHEDULERS: json.dumps(states, default=_plain)}
    # The ops go into a copy, since the script steps its own schedulers.
    saved, counters, python_only = program.clone(), {}, []
    for rate, scheduler in schedulers.items():
        if obstacle := python_only_class(scheduler) if rate else _kind(scheduler):
            python_only.append(obstacle)
        else:
            append_schedule(saved, rate, scheduler)
            counters[counter_of(rate)] = core_tensor(np.array([scheduler.last_epoch], np.int64))
    if python_only:
        notes[_core.PYTHON_ONLY_NOTE] = " and ".join(python_only)
    added = len(saved._builder.ops(0, False)) - len(program._builder.ops(0, False))
    _core.save_checkpoint(path, saved._builder, added, scope._native, counters, notes)


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a scheduler's state must be what JSON holds, but it has {value!r:.80}")
    return value.tolist()


def _saved_schedulers(notes: Mapping[str, str], schedulers: Mapping[str, Any]) -> dict[str, Any]:
    if _core.LONE_SCHEDULER_NOTE not in notes:
        return dict(json.loads(notes.get(_SCHEDULERS, "{}")))
    # Release 0.1 saved only the last scheduler, so the others stay as they are.
    *others, last = schedulers or [""]
    if others:
        warnings.warn(f"the checkpoint lacks the schedulers of {others}", stacklevel=4)
    kept = {r: {"kind": _kind(schedulers[r]), "state": schedulers[r].state_dict()} for r in others}
    return kept | {last: json.loads(notes[_core.LONE_SCHEDULER_NOTE])}


def _restore(scheduler: Any, rate: str, state: Mapping[str, Any], path: Path) -> None:
    scheduler.set_state_dict(state)
    if rate and not python_only_class(scheduler):
        # Steps that were taken outside Python have advanced only the counter.
        counter = _core.checkpoint_counter(path, counter_of(rate))
        if counter is not None and counter != scheduler.last_epoch:
            scheduler.step(counter)


@explains_types
def load(
    program: Program,
    model_path: Prefix,
    executor: Executor | None = None,
    var_list: Variables = None,
    *,
    weights_only: bool = False,
) -> list[str]:
    """Sets the program's variables in the global scope, and its schedulers, or changes nothing.

    With `var_list` it sets only those, and with `weights_only` only parameters. Gives the names of
    what the checkpoint holds but was not loaded.
    """
    path, schedulers = prefix_path(model_path), _schedulers_of(program)
    names = None if var_list is None else names_in(var_list, program)
    notes = _core.checkpoint_notes(path)
    resumes = bool(program._rates) and names is None and not weights_only
    saved = _saved_schedulers(notes, schedulers) if resumes else {}
    restored = schedulers if resumes else {}
    # A scheduler whose optimizer the program lacks is skipped, as that optimizer's state is.
    for rate in sorted(restored.keys() | saved.keys() & {*program._rates, ""}):
        kind = saved[rate]["kind"] if rate in saved else _kind(None)
        if kind != _kind(schedulers.get(rate)):
            raise ValueError(
                f"{path} was saved with {kind}, but the program has "
                f"{_kind(schedulers.get(rate))}; load it with weights_only=True"
            )
    before = [(scheduler, scheduler.state_dict()) for scheduler in restored.values()]
    try:
        for rate, scheduler in restored.items():
            _restore(scheduler, rate, saved[rate]["state"], path)
        scope = global_scope()._native
        skipped = _core.load_checkpoint(path, program._builder, scope, weights_only, names)
    except BaseException:
        for scheduler, state in before:
            scheduler.set_state_dict(state)
        raise
    skipped = [name for name in skipped if not _is_counter(name)]
    has_schedulers = _SCHEDULERS in notes or _core.LONE_SCHEDULER_NOTE in notes
    all_restored = saved.keys() <= restored.keys() if resumes else not has_schedulers
    return skipped if all_restored else [*skipped, "lr_scheduler"]


def _is_counter(name: str) -> bool:
    """Such a variable is part of a scheduler's state, and of no program that Python built."""
    return name.endswith(_core.SCHEDULER_STEPS_SUFFIX)


@explains_types
def load_program_state(model_path: Prefix, var_list: Variables = None) -> dict[str, Any]:
    """The values in a checkpoint, by name: arrays, and a SavedTable for each keyed table."""
    names = None
    if var_list is not None:
        names = [item if isinstance(item, str) else item.name for item in as_list(var_list)]
    tensors = _core.checkpoint_tensors(prefix_path(model_path), names)
    return {
        n: SavedTable(value) if _core.is_keyed_table(value) else value.take_numpy()
        for n, value in tensors.items()
        if names or not _is_counter(n)
    }


@explains_types
def set_program_state(program: Program, state_dict: Mapping[str, Any]) -> None:
    """Sets those of the program's variables that are named. Warns of the names that it lacks."""
    declared = {var.name for var in program.list_vars() if var.persistable}
    values = {}
    for name in declared & state_dict.keys():
        given = state_dict[name]
        values[name] = given._table if isinstance(given, SavedTable) else core_tensor(given)
        _core.check_weight(program._builder.describe(name), values[name])
    if unused := sorted(state_dict.keys() - declared):
        warnings.warn(f"the program lacks {unused}, so they are not set", stacklevel=3)
    for name, value in values.items():
        global_scope()._native.set(name, value)
