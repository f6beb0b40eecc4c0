import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice, repeat
from numbers import Integral
from typing import Any

from lode import _core
from lode._ops import as_list, program_of
from lode._program import next_seed
from lode._variable import Variable
from lode.io._collate import collate_for, default_collate_fn
from lode.io._pinning import pin_memory as pinned

_END = object()


class Dataset:
    """A base for classes with `__getitem__` and `__len__`. A list serves as well."""


class IterableDataset(Dataset):
    """A base for classes with `__iter__`. Any iterable serves as well."""


def _check_size(batch_size: int) -> None:
    if not isinstance(batch_size, Integral) or batch_size < 1:
        raise ValueError(f"batch_size is {batch_size!r}, but must be a positive integer")


def _batches(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    remaining = iter(items)
    while (batch := list(islice(remaining, size))) and (len(batch) == size or not drop_last):
        yield batch


class BatchSampler:
    """Gives lists of indices. `lode.seed` fixes the shuffling."""

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        _check_size(batch_size)
        self._indices = range(len(dataset)) if sampler is None else sampler
        self._shuffle, self.batch_size, self.drop_last = shuffle, batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        order = list(self._indices)
        if self._shuffle:
            random.Random(next_seed()).shuffle(order)
        return _batches(order, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        whole, rest = divmod(len(self._indices), self.batch_size)
        return whole + (rest > 0 and not self.drop_last)


class DataLoader:
    """Gives batches in order, which background threads read, collate and pin ahead of time.

    With `feed_list`, each field gets its variable's dtype and LoD level, and `return_list=False`
    gives a dict to feed. By default batches are pinned once the process uses a GPU.
    `batch_size=None` takes each item for a batch. A worker's exception is raised where its batch
    would have come.
    """

    def __init__(
        self,
        dataset: Any,
        feed_list: Sequence[Variable] | None = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        *,
        pin_memory: bool | None = None,
    ) -> None:
        self.dataset, self.batch_sampler = dataset, batch_sampler
        size = 1 if batch_size is None else batch_size
        _check_size(size)
        if feed_list is not None:
            feed_list = as_list(feed_list)
            program_of(feed_list)
        indexed = hasattr(dataset, "__getitem__") and not isinstance(dataset, IterableDataset)
        if indexed and batch_sampler is None:
            self.batch_sampler = BatchSampler(dataset, None, shuffle, size, drop_last)
        elif shuffle:
            raise ValueError("shuffle needs a dataset with __getitem__, and no batch_sampler")
        if not return_list and feed_list is None:
            raise ValueError("return_list=False needs feed_list, to name the fields")
        self._names = None if return_list else [variable.name for variable in feed_list or ()]
        self._collate = collate_fn or (
            partial(collate_for, feed_list) if feed_list else default_collate_fn
        )
        self._batch_size, self._drop_last = batch_size, drop_last
        self._workers = max(num_workers, 1) if indexed else 1
        self._depth = max(prefetch_factor * self._workers, 1)
        self._timeout = timeout or None
        self._pin = pin_memory

    def __len__(self) -> int:
        if self.batch_sampler is None:
            raise TypeError("a loader of an iterable dataset has no length")
        return len(self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        pool = ThreadPoolExecutor(self._workers, thread_name_prefix="lode-loader")
        pending: deque[Future[Any]] = deque()
        tasks = self._tasks()
        try:
            pending.extend(pool.submit(task) for task in islice(tasks, self._depth))
            while pending and (batch := pending.popleft().result(self._timeout)) is not _END:
                pending.extend(pool.submit(task) for task in islice(tasks, 1))
                yield batch
        finally:
            pool.shutdown(cancel_futures=True)

    __call__ = __iter__

    def _tasks(self) -> Iterator[Callable[[], Any]]:
        if self.batch_sampler is not None:
            return (partial(self._read, indices) for indices in self.batch_sampler)
        stream = _batches(self.dataset, self._batch_size or 1, self._drop_last)
        return repeat(lambda: self._finish(samples) if (samples := next(stream, None)) else _END)

    def _read(self, indices: Sequence[int]) -> Any:
        return self._finish([self.dataset[index] for index in indices])

    def _finish(self, samples: list[Any]) -> Any:
        batch = samples[0] if self._batch_size is None else self._collate(samples)
        # Pinning starts the driver, which would leave the children of a later fork without a GPU.
        if self._pin or (self._pin is None and _core.gpu_is_in_use()):
            batch = pinned(batch)
        if self._names is None or isinstance(batch, dict):
            return batch
        return dict(zip(self._names, batch, strict=True))
