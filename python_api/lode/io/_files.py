"""Data files as batches of feeds. docs/data.md describes the formats."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lode import _core
from lode._ids import hashed
from lode._loaded import Model
from lode._ops import as_list, program_of
from lode._program import Program, next_seed
from lode._tensor import Tensor, core_tensor
from lode._variable import Variable
from lode.io._loader import IterableDataset, _check_size

Path = str | os.PathLike[str]


def hash_ids(ids: Any) -> Tensor:
    """The keys that a hashed input makes of these text ids, in an array or nested lists."""
    return Tensor._of(core_tensor(hashed(ids)))


def _inputs_of(
    feeds: Sequence[Variable] | Program | Model,
) -> tuple[list[_core.VarDesc], list[str]]:
    """The inputs to read, and the names of the slots of a slot line."""
    if isinstance(feeds, Model):
        return list(feeds._feeds.values()), feeds._declared
    if isinstance(feeds, Program):
        program, names = feeds, feeds._builder.feeds
    else:
        program, names = program_of(as_list(feeds)), [each.name for each in as_list(feeds)]
    return [program._builder.describe(name) for name in names], names


class FileDataset(IterableDataset):
    """The rows of CSV, TSV or slot files, plain or gzipped, in batches that are dicts to feed.

    `files` are paths, folders or patterns. `feed_list` names the inputs to read: it is variables,
    a Program or a loaded Model. The other arguments are the flags of `lode train`, and each pass
    has the order of that command's next epoch. A thread in C++ reads ahead, and pins the batches
    if the process uses a GPU. In a job of several ranks, each gets its share of every batch;
    turn `split_batches` off if each has files of its own.
    """

    def __init__(
        self,
        files: Path | Sequence[Path],
        feed_list: Sequence[Variable] | Program | Model,
        batch_size: int = 32,
        *,
        shuffle: bool = False,
        seed: int | None = None,
        shuffle_buffer: int | None = None,
        format: str | None = None,
        columns: str | Sequence[str] = (),
        separator: str | None = None,
        skip_lines: int = 0,
        quoting: str | None = None,
        missing: float | str | Mapping[str, float] | None = None,
        decimal_comma: bool = False,
        pipe_command: str | None = None,
        pin_memory: bool | None = None,
        split_batches: bool = True,
    ) -> None:
        _check_size(batch_size)
        self._paths = [os.fspath(path) for path in as_list(files)]
        self._inputs = _inputs_of(feed_list)
        self._options = options = _core.ReadOptions()
        options.format = "csv" if format == "tsv" else format or ""
        options.separator = separator or ("tab" if format == "tsv" else "")
        options.columns = columns if isinstance(columns, str) else ",".join(columns)
        options.skip_lines, options.quoting = skip_lines, quoting or ""
        if isinstance(missing, Mapping):
            options.missing = ",".join(f"{name}={float(each)}" for name, each in missing.items())
        elif missing is not None:
            options.missing = missing if isinstance(missing, str) else str(float(missing))
        options.decimal_comma, options.filter = decimal_comma, pipe_command or ""
        self._batching = batching = _core.Batching()
        batching.size, batching.shuffle = batch_size, shuffle or shuffle_buffer is not None
        batching.shuffle_buffer = shuffle_buffer
        self._seed, self._pin, self._split = seed, pin_memory, split_batches
        self._dataset: _core.Dataset | None = None
        self.epoch = 0  # Of the next pass.

    def _open(self) -> _core.Dataset:
        """Not before the first pass, by when the process has joined its job and used its GPU."""
        batching = self._batching
        batching.pin_memory = _core.gpu_is_in_use() if self._pin is None else self._pin
        if self._split:
            batching.share, batching.shares = _core.job_rank() or (0, 1)
        if self._seed is not None:
            batching.seed = self._seed
        elif batching.shuffle and batching.shares == 1:  # Ranks must agree on theirs.
            batching.seed = self._seed = next_seed()
        return _core.Dataset.open(self._paths, *self._inputs, self._options, batching)

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        if self._dataset is None or self._dataset.is_stale():
            self._dataset = self._open()
        batches = self._dataset.read(self.epoch)
        self.epoch += 1
        while (feeds := batches.next()) is not None:
            yield {name: Tensor._of(value) for name, value in feeds.items()}
