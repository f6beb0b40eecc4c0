"""Running, saving and loading programs."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from lode import _core
from lode._arguments import explains_types
from lode._feeds import feed_tensor
from lode._places import PlaceLike, place_named, spelling_of
from lode._program import Program, default_main_program
from lode._tensor import Tensor
from lode.device import get_device
from lode.distributed import get_world_size
from lode.static._naming import Variables, names_in
from lode.static._scope import Scope, global_scope


def set_rates(program: Program, scope: Scope) -> None:
    for name, current in program._rates.items():
        rate, stored = current(), scope.find_var(name)
        if rate is None or stored is None:
            continue
        old = np.array(stored.get_tensor())
        if old != (new := np.full_like(old, rate)):
            stored.get_tensor().set(new)


class Executor:
    """Compiles a program the first time that it runs with some fetches, and keeps the plan.

    `place` is for ops with no guard. `threads` work inside one op: by default as OMP_NUM_THREADS
    says, or else one for each core, up to eight. With `strict`, an unmet guard is an error.
    The limits on each run are as in `lode.load`.
    """

    @explains_types
    def __init__(
        self,
        place: PlaceLike = None,
        *,
        threads: int | None = None,
        optimize: bool = True,
        strict: bool = False,
        max_memory: int | None = None,
        max_trips: int | None = None,
        timeout: float | None = None,
    ) -> None:
        self.place = place = place_named(get_device()) if place is None else place
        _core.check_place(spelling_of(place))
        if threads is None:
            threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
        limits = (max_memory, max_trips, timeout)
        self._settings = (spelling_of(place), threads, optimize, (), strict, limits, "fp32")
        _core.Plan.compile(_core.Builder(), False, [], *self._settings)  # Refuses bad ones now.

    @explains_types
    def run(
        self,
        program: Program | None = None,
        feed: Mapping[str, Any] | None = None,
        fetch_list: Variables = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Only the ops that the fetches or a write to the scope need are run."""
        program, weights = program or default_main_program(), (scope or global_scope())._native
        for main in program._initialises:
            self._compile(main, [], startup=True).run(weights, {})
        fetches = names_in(fetch_list, program)
        plan, needed, known = self._plan(program, fetches)
        feeds = {}
        for name, data in ({} if feed is None else feed).items():
            if name in needed:
                feeds[name] = feed_tensor(data, needed[name])
            elif name not in known:
                warnings.warn(f"the program has no feed '{name}', so it is ignored", stacklevel=3)
        set_rates(program, scope or global_scope())
        results = plan.run(weights, feeds)[: len(fetches)]
        if return_numpy:
            return [result.take_numpy() for result in results]
        return [Tensor._of(result.take()) for result in results]

    @explains_types
    def plan(self, program: Program | None = None, fetch_list: Variables = None) -> str:
        """What `lode plan` prints: each op's place and why, the copies, and the peak bytes."""
        program = program or default_main_program()
        return str(self._plan(program, names_in(fetch_list, program))[0])

    def close(self) -> None:
        """Nothing needs closing: a plan goes when its program does."""

    def _compile(self, program: Program, fetches: list[str], startup: bool) -> _core.Plan:
        builder = program._builder
        if get_world_size() > 1:
            builder, startup = _core.distribute(builder, startup), False
        return _core.Plan.compile(builder, startup, fetches, *self._settings)

    def _plan(
        self, program: Program, fetches: list[str]
    ) -> tuple[_core.Plan, dict[str, _core.VarDesc], set[str]]:
        key = (self._settings, *fetches)
        entry = program._plans.get(key)
        if entry is None:
            plan = self._compile(program, fetches, startup=False)
            entry = plan, {var.name: var for var in plan.feeds}, set(program._builder.feeds)
            program._plans[key] = entry
        return entry
