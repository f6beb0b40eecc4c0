"""Programs, and the defaults and guards of each thread."""

import inspect
import random
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from lode import _core
from lode._variable import Training, Variable

T = TypeVar("T")


class Operator:
    """A read-only description of an op."""

    def __init__(self, desc: _core.OpDesc) -> None:
        self.type = desc.type
        self._inputs, self._outputs, self._attrs = desc.inputs, desc.outputs, desc.attrs
        self._attrs.setdefault("op_device", "")
        self.input_names, self.output_names = list(self._inputs), list(self._outputs)
        self.input_arg_names = [name for names in self._inputs.values() for name in names]
        self.output_arg_names = [name for names in self._outputs.values() for name in names]
        self.attr_names = list(self._attrs)

    def input(self, name: str) -> list[str]:
        return list(self._inputs.get(name, []))

    def output(self, name: str) -> list[str]:
        return list(self._outputs.get(name, []))

    def has_attr(self, name: str) -> bool:
        return name in self._attrs

    def attr(self, name: str) -> Any:
        if name not in self._attrs:
            raise ValueError(f"{self.type} has no attribute '{name}'; it has {self.attr_names}")
        return self._attrs[name]

    def all_attrs(self) -> dict[str, Any]:
        return dict(self._attrs)

    def __repr__(self) -> str:
        guard = f" on {self._attrs['op_device']}" if self._attrs["op_device"] else ""
        results, arguments = ", ".join(self.output_arg_names), ", ".join(self.input_arg_names)
        return f"{results} = {self.type}({arguments}){guard}"


class Block:
    def __init__(self, program: "Program", idx: int) -> None:
        self.program, self.idx = program, idx

    @property
    def ops(self) -> list[Operator]:
        filled = self.program._initialises if self.idx == 0 else {}
        descs = [desc for main in filled for desc in main.ops(0, True)]
        return [Operator(desc) for desc in descs + self.program._builder.ops(self.idx, False)]

    @property
    def vars(self) -> dict[str, Variable]:
        names = self.program._builder.var_names(self.idx)
        return {name: Variable(self.program, name) for name in names}

    def has_var(self, name: str) -> bool:
        return isinstance(name, str) and self.program._builder.has_var(self.idx, name)

    def var(self, name: str) -> Variable:
        self.program._builder.describe(name)
        return Variable(self.program, name)

    def all_parameters(self) -> list[Variable]:
        """In the order of their making, or for a loaded program by name."""
        made = {name: index for index, name in enumerate(self.program._training)}
        parameters = [var for var in self.vars.values() if var.is_parameter]
        return sorted(parameters, key=lambda var: made.get(var.name, -1))


class Program:
    """One thread at a time may add to a program. Any number may run it."""

    def __init__(self) -> None:
        self._builder = _core.Builder()
        self._family = object()  # Shared with clones, which have the same variables.
        # The builders whose parameters this one fills in. Their Programs would keep plans alive.
        self._initialises: dict[_core.Builder, None] = {}
        self._plans: dict[tuple[Any, ...], Any] = {}
        self._training: dict[str, Training] = defaultdict(Training)  # Shared with clones.
        # What each run writes to a variable of the scope first, unless that is None.
        self._rates: dict[str, Callable[[], float | None]] = {}
        self._schedulers: dict[str, Any] = {}  # By the variable of the rate that each sets.
        self.lr_scheduler: Any = None
        self.random_seed = 0

    def clone(self, for_test: bool = False) -> "Program":
        twin = Program()
        twin._builder = self._builder.clone(for_test)
        twin._family, twin._initialises = self._family, dict(self._initialises)
        twin._training, twin.random_seed = self._training, self.random_seed
        if not for_test:
            twin._rates, twin.lr_scheduler = dict(self._rates), self.lr_scheduler
            twin._schedulers = dict(self._schedulers)
        return twin

    @property
    def num_blocks(self) -> int:
        return self._builder.block_count

    @property
    def blocks(self) -> list[Block]:
        return [Block(self, index) for index in range(self.num_blocks)]

    def block(self, index: int) -> Block:
        return self.blocks[index]

    def global_block(self) -> Block:
        return Block(self, 0)

    def list_vars(self) -> list[Variable]:
        return [var for block in self.blocks for var in block.vars.values()]

    def all_parameters(self) -> list[Variable]:
        return self.global_block().all_parameters()

    def __str__(self) -> str:
        return "\n".join(
            f"block {block.idx}:" + "".join(f"\n  {op}" for op in block.ops)
            for block in self.blocks
        )

    def _build(self, action: Callable[[_core.Builder], T]) -> T:
        """Runs `action` under this thread's guard. If it fails, the program stays as it was."""
        results: list[T] = []
        self._plans.clear()
        self._builder.attempt(
            _thread.device, lambda: results.append(action(self._builder)), _users_line
        )
        return results[0]

    def _build_with_parameters(self, action: Callable[[_core.Builder], T]) -> T:
        startup = _thread.startup
        if self._builder not in startup._initialises:
            startup._initialises[self._builder] = None
            when_dropped = weakref.finalize(self, _keep_only_startup, self._builder)
            when_dropped.atexit = False  # type: ignore[misc]  # An exit handler may still save it.
        while _thread.declared:
            self._training.setdefault(*_thread.declared.pop(0))
        fixed = startup.random_seed or self.random_seed
        count = self._builder.var_count() if fixed else 0
        self._builder.reseed(fixed % 2**30 + count if fixed else next_seed())
        return self._build(action)


def _keep_only_startup(builder: _core.Builder) -> None:
    """For a dropped program. In a job, its ops still say which tables to fill only a share of."""
    if _core.job_rank() is None:
        builder.keep_only_startup()


def _users_line() -> str:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("lode", "contextlib"):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "lode"


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.main, self.startup = Program(), Program()
        self.device = ""
        self.guarded = False  # Inside a program_guard.
        self.declared: list[tuple[str, Training]] = []  # For the layer that is about to be built.


_thread = _ThreadState()
_static_mode = threading.Event()
_seeds = random.Random()


def enable_static() -> None:
    """Makes the functions that take no variable, such as `empty` and `ones`, add to a program."""
    _static_mode.set()


def disable_static() -> None:
    """Makes `empty` and `to_tensor` give real tensors again. There is still no eager execution."""
    _static_mode.clear()


def in_dynamic_mode() -> bool:
    return not _static_mode.is_set() and not _thread.guarded


def seed_programs(seed: int) -> None:
    _seeds.seed(seed)


def next_seed() -> int:
    return _seeds.randrange(1, 2**30)


def declare_training(parameter: str, training: Training) -> None:
    _thread.declared.append((parameter, training))


def default_main_program() -> Program:
    return _thread.main


def default_startup_program() -> Program:
    return _thread.startup


@contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    for program in (main_program, startup_program or main_program):
        if not isinstance(program, Program):
            raise TypeError(f"program_guard takes Programs, but got {type(program).__name__}")
    outer = _thread.main, _thread.startup, _thread.guarded
    _thread.main, _thread.startup, _thread.guarded = main_program, startup_program or outer[1], True
    try:
        yield
    finally:
        _thread.main, _thread.startup, _thread.guarded = outer


@contextmanager
def device_guard(device: str | None = None) -> Iterator[None]:
    """Ops built inside ask for `cpu`, `gpu` or `gpu:N`. None turns an outer guard off."""
    if not isinstance(device, str | None):
        raise ValueError(f"a device is 'cpu', 'gpu', 'gpu:N' or None, but got {device!r}")
    _core.check_guard(device or "")
    outer, _thread.device = _thread.device, device or ""
    try:
        yield
    finally:
        _thread.device = outer
