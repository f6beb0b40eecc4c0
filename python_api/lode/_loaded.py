"""The short way to run a saved model."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from lode import _core
from lode._arguments import explains_types
from lode._arrow import columns_of, is_table
from lode._feeds import feed_tensor
from lode._places import PlaceLike, spelling_of
from lode._tensor import Tensor


class Model:
    """Any number of threads may call one at once. Nothing is read from disk after loading."""

    def __init__(
        self,
        plan: _core.Plan,
        scope: _core.Scope,
        inputs: Sequence[str],
        outputs: Sequence[str],
        left_on_gpu: Sequence[str] = (),
        variables: Sequence[_core.VarDesc] = (),
        updatable: bool = False,
    ) -> None:
        self._updatable = updatable
        self._variables = {var.name: var for var in variables}  # As the program declares them.
        self._left = [name in left_on_gpu for name in outputs]
        self._plan, self._scope = plan, scope
        self._feeds = {var.name: var for var in plan.feeds}
        # The outputs may not need them all, as with a checkpoint's labels.
        self._declared, self._unused = list(inputs), set(inputs) - self._feeds.keys()
        self.input_names, self.output_names = list(self._feeds), list(outputs)

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Takes arrays, Tensors or nested lists: in order, by name, or in one dict or Arrow table.

        Gives an array, or a tuple of them if there are several outputs. An output that has a LoD
        comes as a Tensor, which `numpy.asarray` takes, and so does one in `leave_on_gpu`.
        """
        if len(inputs) == 1 and is_table(inputs[0]):
            inputs = (columns_of(inputs[0], self._feeds),)
        if len(inputs) == 1 and isinstance(inputs[0], Mapping):
            named = {**inputs[0], **named}
            inputs = ()
        if self._unused:
            if len(inputs) == len(self._declared) and not named:
                named, inputs = dict(zip(self._declared, inputs, strict=True)), ()
            named = {name: data for name, data in named.items() if name not in self._unused}
        if len(inputs) > len(self._feeds) or named.keys() - self.input_names[len(inputs) :]:
            raise ValueError(
                f"the model takes {self.input_names}, "
                f"but got {len(inputs)} inputs in order and {list(named)} by name"
            )
        given = dict(zip(self.input_names, inputs, strict=False)) | named
        feeds = {name: feed_tensor(data, self._feeds[name]) for name, data in given.items()}
        results = tuple(
            Tensor._of(result.take()) if left or result.lod else result.take_numpy()
            for result, left in zip(self._plan.run(self._scope, feeds), self._left, strict=True)
        )
        return results[0] if len(results) == 1 else results

    def apply_delta(self, path: str | os.PathLike[str]) -> None:
        """Other threads may be calling the model: each call sees all of the delta or none.

        Raises RuntimeError, and changes nothing, if the delta was made for another base.
        """
        if not self._updatable:
            raise RuntimeError("the model has packed its weights; load it with updatable=True")
        _core.apply_delta(Path(path), self._scope)

    def plan(self) -> str:
        """What `lode plan` prints."""
        return str(self._plan)

    def trim(self) -> None:
        """Frees the working memory that is kept between calls."""
        self._plan.trim()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Model cannot be copied; share it, or call lode.load in each process")


Source = str | os.PathLike[str] | bytes


def _read(
    path: Source,
    weights: Source | None,
    fetch: Sequence[str],
    limits: tuple[int | None, int | None],
    map_tables: bool,
) -> tuple[_core.Builder, _core.Scope]:
    scope = _core.Scope()
    if isinstance(path, bytes) and isinstance(weights, bytes | None):
        builder, file = _core.load_bytes(path, weights or b"", scope, *limits), None
    elif isinstance(path, bytes) or isinstance(weights, bytes):
        raise ValueError("give the program and its weights both as bytes, or both as paths")
    else:
        file = Path(path)
        builder = _core.load(
            file, None if weights is None else Path(weights), scope, *limits, map_tables
        )
    if _core.is_for_training(builder, file or ""):
        return _core.for_serving(builder, scope, fetch)
    return builder, scope


@explains_types
def load(
    path: Source,
    *,
    weights: Source | None = None,
    fetch: Sequence[str] = (),
    place: PlaceLike = None,
    guards: Mapping[str, str] | None = None,
    strict: bool = False,
    threads: int = 0,
    optimize: bool = True,
    precision: str = "fp32",
    keep_fp32: Sequence[str] = (),
    skip_passes: Sequence[str] = (),
    gpu_memory: int | None = None,
    leave_on_gpu: Sequence[str] | bool = False,
    max_memory: int | None = None,
    max_trips: int | None = None,
    timeout: float | None = None,
    max_program_size: int | None = None,
    max_weights_size: int | None = None,
    map_tables: bool = False,
    updatable: bool = False,
) -> Model:
    """`path` is a folder, a program file or a prefix, and the rest are `lode run`'s flags.

    A model in memory is given as the bytes of its program, with those of its weights in `weights`.
    Otherwise that names a weights file that is not beside the program. `guards` maps patterns to
    devices, as in {"lookup_table*": "cpu"}. A call raises MemoryError past `max_memory` bytes,
    RuntimeError past `max_trips` iterations of its loops, and TimeoutError after `timeout` seconds.
    Loading raises MemoryError for files past `max_program_size` or `max_weights_size` bytes.

    `leave_on_gpu` names the outputs that stay on the GPU that computes them, or is True for all.
    A checkpoint gives its forward pass in test mode, and by default its loss.

    `map_tables` serves tables from disk. `updatable` keeps the weights as they came, so that the
    model can take a delta; one that has a keyed table always can.
    """
    builder, scope = _read(path, weights, fetch, (max_program_size, max_weights_size), map_tables)
    updatable = updatable or _core.has_keyed_tables(builder)
    rules = list((guards or {}).items())
    limits = (max_memory, max_trips, timeout)
    outputs = fetch or builder.fetches
    left = outputs if leave_on_gpu is True else leave_on_gpu or ()
    plan = _core.Plan.compile(
        builder,
        False,
        fetch,
        spelling_of(place),
        threads,
        optimize,
        rules,
        strict,
        limits,
        precision,
        gpu_memory,
        frozen=None if updatable else scope,
        skip_passes=skip_passes,
        leave_on_gpu=left,
        keep_fp32=keep_fp32,
    )
    variables = [builder.describe(name) for name in (*builder.feeds, *outputs)]
    return Model(plan, scope, builder.feeds, outputs, left, variables, updatable)
