"""The requests to record: read from a file, spelt out in flags, or drawn from a seed."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from tensors import Declared, Refusal, Tensor, from_json

Feeds = dict[str, Tensor]

RANDOM_SPELLING = re.compile(r"([a-z]\w*)\[([-\d, ]*)\](?::([^:]+):([^:]+))?")
# What stands in for the sizes that are left open.
OPEN_BATCH, OPEN_SIZE, LONGEST_SEQUENCE = 3, 32, 6


@dataclass(frozen=True)
class Request:
    name: str
    feeds: Feeds


@contextmanager
def reading(what: str) -> Iterator[None]:
    try:
        yield
    except KeyError as key:
        raise Refusal(f"{what}: it has no {key}") from None
    except (Refusal, AttributeError, OSError, TypeError, ValueError) as error:
        raise Refusal(f"{what}: {error}") from None


def read_requests(path: Path, inputs: Mapping[str, Declared]) -> list[Request]:
    """One on each line. What they expect is ignored."""
    requests = []
    with reading("--input"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    for number, line in enumerate(lines, 1):
        if line.strip():
            with reading(f"{path}, line {number}"):
                given = json.loads(line)
                feeds = {
                    name: from_json(value, path.parent, inputs.get(name))
                    for name, value in given["feeds"].items()
                }
                requests.append(Request(given.get("name", f"line-{number}"), feeds))
    if not requests:
        raise Refusal(f"{path} has no requests")
    return requests


def random_lod(levels: int, seed: int) -> list[list[int]]:
    """One seed gives all the ragged feeds of a request the same offsets, as words and tags need."""
    random, count, lod = RandomState(seed), OPEN_BATCH, []
    for _ in range(levels):
        lod.append([0, *random.randint(1, LONGEST_SEQUENCE + 1, count).cumsum().tolist()])
        count = lod[-1][-1]
    return lod


def random_array(
    random: RandomState, dtype: str, shape: list[int], bounds: tuple[str, str] | None
) -> NDArray[Any]:
    if np.dtype(dtype).kind == "f":
        low, high = map(float, bounds or (-2, 2))
        return np.asarray(random.uniform(low, high, shape), dtype)
    # Nearly every table has the ids 0 and 1.
    first, end = map(int, bounds or (0, 2))
    return np.asarray(random.randint(first, end, shape), dtype)


def make_feed(
    text: str | None,
    offsets: str | None,
    declared: Declared | None,
    random: RandomState,
    lod_seed: int,
) -> Tensor:
    """`text` and `offsets` are the values of --feed and --lod, if there are any."""
    lod: list[list[int]] = []
    if offsets is not None:
        lod = json.loads(offsets if offsets.startswith("[[") else f"[[{offsets.strip('[]')}]]")
    bounds = None
    if text is None:
        if declared is None:
            raise Refusal("it has --lod but no --feed")
    elif match := RANDOM_SPELLING.fullmatch(text):
        sizes = [int(size) for size in match[2].split(",") if size.strip()]
        declared = Declared(match[1], sizes, declared.lod_level if declared else 0)
        bounds = (match[3], match[4]) if match[3] else None
    else:
        try:
            value = {"file": text} if text.endswith(".npy") else json.loads(text)
        except ValueError:
            raise Refusal(f"'{text}' is not DTYPE[SIZES], a .npy file or JSON") from None
        plain_rows = replace(declared, lod_level=0) if declared and lod else declared
        tensor = from_json(value, Path(), plain_rows)
        return Tensor(tensor.array, lod or tensor.lod)

    lod = lod or random_lod(declared.lod_level, lod_seed)
    rows = lod[-1][-1] if lod else OPEN_BATCH
    shape = [s if s >= 0 else OPEN_SIZE if axis else rows for axis, s in enumerate(declared.shape)]
    return Tensor(random_array(random, declared.dtype, shape, bounds), lod)


def draw_request(
    texts: Mapping[str, str], offsets: Mapping[str, str], inputs: Mapping[str, Declared], seed: int
) -> Request:
    """An input that `texts` leaves out is random, with its declared dtype and shape."""
    # Unlike the newer generators, this one gives the same numbers in every version of NumPy.
    random, feeds = RandomState(seed), {}
    for name in {**inputs, **texts, **offsets}:
        with reading(f"feed '{name}'"):
            given = texts.get(name), offsets.get(name), inputs.get(name)
            feeds[name] = make_feed(*given, random, lod_seed=seed)
    return Request(f"seed-{seed}", feeds)


def declare(requests: list[Request]) -> dict[str, Declared]:
    """Inputs that all the requests fit. Sizes that vary, and a ragged feed's rows, stay open."""
    inputs = {}
    for name, first in requests[0].feeds.items():
        all_given = [request.feeds.get(name) for request in requests]
        kinds = {t and (t.array.dtype, t.array.ndim, len(t.lod)) for t in all_given}
        if len(kinds) > 1:
            raise Refusal(f"feed '{name}' must have one dtype, rank and LoD level in all requests")
        by_axis = zip(*(t.array.shape for t in all_given if t), strict=True)
        shape = [sizes[0] if len(set(sizes)) == 1 else -1 for sizes in by_axis]
        if first.lod:
            shape[0] = -1
        inputs[name] = Declared(first.array.dtype.name, shape, len(first.lod))
    return inputs
