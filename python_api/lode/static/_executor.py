"""Running, saving and loading programs."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from weakref import WeakSet

import numpy as np

from lode import _core
from lode._arguments import explains_types
from lode._arrow import ArrowTable, columns_of
from lode._feeds import feed_tensor
from lode._places import PlaceLike, place_named, spelling_of
from lode._program import Program, default_main_program
from lode._scope import Scope, global_scope
from lode._tensor import Tensor
from lode.device import get_device
from lode.distributed._job import get_world_size
from lode.static._naming import Variables, names_in


def set_rates(program: Program, scope: Scope) -> None:
    for name, current in program._rates.items():
        rate, stored = current(), scope.find_var(name)
        if rate is None or stored is None:
            continue
        old = np.array(stored.get_tensor())
        if old != (new := np.full_like(old, rate)):
            stored.get_tensor().set(new)


# Each plan has its own packed weights and working memory, so a program keeps only those used last.
_PLANS_KEPT = 8
_clock = count()


@dataclass
class _Compiled:
    plan: _core.Plan
    needed: dict[str, _core.VarDesc]  # The feeds that the plan reads.
    declared: set[str]
    kept: set[str]  # The declared feeds that are persistable.
    last_use: int = 0
    # For feeds that lack their last axes, by their names and ranks.
    lower_ranks: dict[tuple[tuple[str, int], ...], _core.Plan] = field(default_factory=dict)


def _lower_ranks(
    compiled: _Compiled, feeds: dict[str, _core.Tensor]
) -> tuple[tuple[str, int], ...]:
    """Paddle checks only the axes that a feed has, so scripts for it may declare too many."""
    if not hasattr(sys.modules.get("paddle"), "__lode_version__"):
        return ()
    ranks = ((name, len(value.shape)) for name, value in feeds.items())
    return tuple(
        (name, rank) for name, rank in ranks if 0 < rank < len(compiled.needed[name].shape)
    )


def _stored_feed(program: Program, name: str, data: Any) -> _core.Tensor:
    declared = program._builder.describe(name)
    value = feed_tensor(data, declared).copy()
    _core.check_weight(declared, value)
    return value


@contextmanager
def _fed_to(scope: _core.Scope, values: dict[str, _core.Tensor]) -> Iterator[None]:
    """A run that fails changes nothing, so then the old values come back."""
    old = {name: value for name in values if (value := scope.find(name)) is not None}
    scope.set_all(values)
    try:
        yield
    except BaseException:
        scope.set_all(old)
        raise


def _check_nothing_to_prune(program: Program, feed: Mapping[str, Any], fetches: list[str]) -> None:
    """Paddle would leave out the ops that give what is fed, or write what is not fetched."""
    for op in (op for block in program.blocks for op in block.ops if op.type != "next_seed"):
        for name in op.output_arg_names:
            stored = program._builder.describe(name).persistable
            unwanted = stored and name not in fetches and name not in op.input_arg_names
            if unwanted or (name in feed and not stored):
                raise NotImplementedError(
                    f"use_prune would drop the {op.type} that writes '{name}', which Lode does not "
                    "do; build a program without that op, or leave use_prune out"
                )


class Executor:
    """Compiles a program the first time that it runs with some fetches, and keeps the plan.

    `place` is for ops with no guard. `threads` work inside one op: by default as OMP_NUM_THREADS
    says, or else eight, and never more than the cores allowed. With `strict`, an unmet guard is an
    error. The limits on each run are as in `lode.load`.
    """

    @explains_types
    def __init__(
        self,
        place: PlaceLike = None,
        *,
        threads: int | None = None,
        optimize: bool = True,
        strict: bool = False,
        gpu_memory: int | None = None,
        max_memory: int | None = None,
        max_trips: int | None = None,
        timeout: float | None = None,
    ) -> None:
        self.place = place = place_named(get_device()) if place is None else place
        _core.check_place(spelling_of(place))
        if threads is None:
            threads = int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0)
        limits = (max_memory, max_trips, timeout)
        self._settings = (
            spelling_of(place),
            threads,
            optimize,
            (),
            strict,
            limits,
            "fp32",
            gpu_memory,
        )
        self._programs: WeakSet[Program] = WeakSet()  # Those that it has compiled.
        _core.Plan.compile(_core.Builder(), False, [], *self._settings)  # Refuses bad ones now.

    @explains_types
    def run(
        self,
        program: Program | None = None,
        feed: Mapping[str, Any] | ArrowTable | None = None,
        fetch_list: Variables = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
        *,
        leave_on_gpu: Variables = None,
    ) -> list[Any]:
        """Only the ops that the fetches or a write to the scope need are run.

        As in Paddle, feeding a parameter or another persistable variable sets it in the scope.
        The fetches in `leave_on_gpu` come as Tensors, on the GPU that computes them.
        """
        program, scope = program or default_main_program(), scope or global_scope()
        for main in program._initialises:
            self._compile(main, [], startup=True).run(scope._native, {})
        if feed is not None and not isinstance(feed, Mapping):
            feed = columns_of(feed, program._builder.feeds)
        fetches = names_in(fetch_list, program)
        if use_prune:
            _check_nothing_to_prune(program, feed or {}, fetches)
        left = tuple(names_in(leave_on_gpu, program))
        compiled, block = self._plan(program, fetches, left), program.global_block()
        feeds, stored = {}, {}
        for name, data in ({} if feed is None else feed).items():
            if name in compiled.needed:
                feeds[name] = feed_tensor(data, compiled.needed[name])
            if name in compiled.declared and name not in compiled.kept:
                continue
            if block.has_var(name) and block.var(name).persistable:
                stored[name] = _stored_feed(program, name, data)
            elif name not in feeds:
                warnings.warn(f"the program has no feed '{name}', so it is ignored", stacklevel=3)
        plan = compiled.plan
        if ranks := _lower_ranks(compiled, feeds):
            if ranks not in compiled.lower_ranks:
                shapes = {name: compiled.needed[name].shape[:rank] for name, rank in ranks}
                warnings.warn(f"feeds lack declared axes, so they count as {shapes}", stacklevel=3)
                builder = program._builder.with_input_shapes(shapes)
                compiled.lower_ranks[ranks] = self._compile(builder, fetches, False, left)
            plan = compiled.lower_ranks[ranks]
        set_rates(program, scope)
        with _fed_to(scope._native, stored) if stored else nullcontext():
            results = plan.run(scope._native, feeds)[: len(fetches)]
        return [
            result.take_numpy() if return_numpy and name not in left else Tensor._of(result.take())
            for name, result in zip(fetches, results, strict=True)
        ]

    def train_from_dataset(
        self,
        program: Program | None = None,
        dataset: Iterable[Mapping[str, Any]] | None = None,
        scope: Scope | None = None,
        thread: int = 0,
        debug: bool = False,
        fetch_list: Variables = None,
        fetch_info: Sequence[str] | None = None,
        print_period: int = 100,
    ) -> None:
        """Runs the program on each batch in turn, and prints the fetches every `print_period`.

        Steps never race, so `thread` has no effect, and nor has `debug`.
        """
        if dataset is None:
            raise ValueError("there is no dataset; give a QueueDataset or an io.FileDataset")
        program = program or default_main_program()
        fetches = names_in(fetch_list, program)
        labels = fetch_info or fetches
        if len(labels) != len(fetches):
            raise ValueError(f"fetch_info has {len(labels)} labels, for {len(fetches)} fetches")
        for number, feed in enumerate(dataset, 1):
            values = self.run(program, feed, fetches, scope=scope, return_numpy=False)
            if fetches and number % print_period == 0:
                shown = (f"{k}: {v.numpy()}" for k, v in zip(labels, values, strict=True))
                print(f"batch {number}", *shown, sep=", ", flush=True)

    def infer_from_dataset(self, program: Program | None = None, *args: Any, **named: Any) -> None:
        """As train_from_dataset, but without the backward pass and the updates, in test mode."""
        test = (program or default_main_program()).clone(for_test=True)
        self.train_from_dataset(test, *args, **named)

    @explains_types
    def plan(self, program: Program | None = None, fetch_list: Variables = None) -> str:
        """What `lode plan` prints: each op's place and why, the copies, and the peak bytes."""
        program = program or default_main_program()
        return str(self._plan(program, names_in(fetch_list, program)).plan)

    def close(self) -> None:
        """Frees the plans that it has made. It compiles them again if they are needed."""
        for program in list(self._programs):
            for key in list(program._plans):
                if key[0] == self._settings:
                    program._plans.pop(key, None)
        _core.return_freed_memory()

    def _compile(
        self, builder: _core.Builder, fetches: list[str], startup: bool, left: tuple[str, ...] = ()
    ) -> _core.Plan:
        if get_world_size() > 1:
            builder, startup = _core.distribute(builder, startup), False
        return _core.Plan.compile(builder, startup, fetches, *self._settings, leave_on_gpu=left)

    def _plan(self, program: Program, fetches: list[str], left: tuple[str, ...] = ()) -> _Compiled:
        key, plans, builder = (self._settings, left, *fetches), program._plans, program._builder
        compiled: _Compiled | None = plans.get(key)
        if compiled is None:
            plan = self._compile(builder, fetches, startup=False, left=left)
            kept = {name for name in builder.feeds if builder.describe(name).persistable}
            compiled = _Compiled(plan, {v.name: v for v in plan.feeds}, set(builder.feeds), kept)
            # Other threads may be running the program, so this works on a copy.
            by_age = sorted(plans.copy().items(), key=lambda item: item[1].last_use)
            for old, _ in by_age[: 1 - _PLANS_KEPT]:
                plans.pop(old, None)
            plans[key] = compiled
            self._programs.add(program)
        compiled.last_use = next(_clock)
        return compiled
