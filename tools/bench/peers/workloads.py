"""A model and the seeded requests that every engine is given. See workloads.toml."""

import itertools
import json
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Value = tuple[NDArray[Any], list[list[int]]]  # An array and its LoD, as offsets.
Request = dict[str, Value]

PROGRAM_PATTERNS = ("__model__", "*.pdmodel", "inference.json")
UNLISTED_REQUESTS = 50
# What stands in for the sizes that a model leaves open.
OPEN_SIZE, OPEN_LENGTHS = 64, (1, 32)


@dataclass(frozen=True)
class Feed:
    shape: Sequence[int | Sequence[int]]
    lengths: Sequence[int] = ()
    dtype: str = "float32"
    below: float = 1
    padded: Sequence[int] = ()

    def values(self, seed: int) -> Iterator[Value]:
        # Unlike the newer generators, this one gives the same numbers in every version of NumPy.
        random = np.random.RandomState(seed)
        choices = [[s] if isinstance(s, int) else range(s[0], s[1] + 1, s[2]) for s in self.shape]
        sizes = [itertools.cycle(random.permutation(list(c)).tolist()) for c in choices]
        # Every padded feed of a request draws the same lengths.
        texts = np.random.RandomState(0)
        while True:
            shape, lod = [next(size) for size in sizes], []
            if self.padded:
                words = texts.randint(self.padded[0], self.padded[1] + 1, (shape[0], 1))
                shape.append(int(words.max()))
            if self.lengths:
                lengths = random.randint(self.lengths[0], self.lengths[1] + 1, shape[0])
                shape[0], lod = int(lengths.sum()), [[0, *lengths.cumsum().tolist()]]
            # A plane at a time, lest the doubles of a whole image count as the engine's memory.
            array = np.empty(shape, self.dtype)
            for plane in np.ndindex(*shape[:-2]):
                array[plane] = random.uniform(0, self.below, shape[-2:])
            if self.padded:
                array[np.arange(shape[1]) >= words] = 0
            yield array, lod


@dataclass(frozen=True)
class Workload:
    name: str
    folder: Path
    count: int = UNLISTED_REQUESTS
    feeds: dict[str, Feed] = field(default_factory=dict)  # If empty, cases.jsonl has the requests.

    def requests(self) -> Iterator[Request]:
        """They never end."""
        if not self.feeds:
            return itertools.cycle(recorded_requests(self.folder))
        streams = [feed.values(seed) for seed, feed in enumerate(self.feeds.values())]
        rounds = zip(*streams, strict=True)
        return (dict(zip(self.feeds, values, strict=True)) for values in rounds)

    def is_ragged(self) -> bool:
        return any(lod for _, lod in next(self.requests()).values())


def program_file(folder: Path) -> Path | None:
    return next((path for pattern in PROGRAM_PATTERNS for path in folder.glob(pattern)), None)


def recorded_requests(folder: Path) -> list[Request]:
    def value(tensor: dict[str, Any]) -> Value:
        if "file" in tensor:
            return np.load(folder / tensor["file"]), tensor.get("lod", [])
        array = np.array(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])
        return array, tensor.get("lod", [])

    path = folder / "cases.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    cases = [json.loads(line) for line in lines if line.strip()]
    answered = [case for case in cases if "expect" in case]
    return [{name: value(tensor) for name, tensor in case["feeds"].items()} for case in answered]


def declared_feeds(folder: Path) -> dict[str, Feed]:
    """A batch of one. Integers are zero, the only id that every table has."""
    import lode  # The peers' interpreters, which have no Lode, import this module too.

    with lode.static.scope_guard(lode.static.Scope()):
        program, names, _ = lode.static.load_inference_model(str(folder), lode.static.Executor())
    feeds = {}
    for name in names:
        variable = program.global_block().var(name)
        shape = [s if s >= 0 else OPEN_SIZE if axis else 1 for axis, s in enumerate(variable.shape)]
        feeds[name] = Feed(shape, OPEN_LENGTHS if variable.lod_level else (), str(variable.dtype))
    return feeds


def with_feeds(workload: Workload) -> Workload:
    if workload.feeds or recorded_requests(workload.folder):
        return workload
    return replace(workload, feeds=declared_feeds(workload.folder))


def find_workloads(table: Path, roots: Sequence[Path]) -> tuple[list[Workload], list[Workload]]:
    """Those of the table whose models are there, and one for each other model folder."""
    folders = {f.name: f.resolve() for r in roots for f in sorted(r.iterdir()) if program_file(f)}
    listed = []
    for name, entry in tomllib.loads(table.read_text()).items():
        feeds: dict[str, Feed] = {}
        for pattern, fields in entry.get("feeds", {}).items():
            copies = fields.pop("copies", 1)
            feeds |= {pattern.replace("{}", str(i)): Feed(**fields) for i in range(copies)}
        if entry["model"] in folders:
            listed.append(Workload(name, folders[entry["model"]], entry["requests"], feeds))
    used = {workload.folder for workload in listed}
    return listed, [Workload(name, f) for name, f in folders.items() if f not in used]
