"""Orders in which to read a dataset."""

from collections.abc import Iterator, Sized

import numpy as np

from lode import _core
from lode.io._loader import BatchSampler


class Sampler:
    """A base for classes whose `__iter__` gives indices, or lists of them."""

    def __init__(self, data_source: Sized | None = None) -> None:
        self.data_source = data_source


class DistributedBatchSampler(BatchSampler):
    """Gives one rank its share of each batch of the job, in Paddle's order.

    The first examples are repeated at the end, as far as it takes to give every rank as many.
    With `shuffle`, all ranks draw the same order from the number of the epoch.
    """

    def __init__(
        self,
        dataset: Sized,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        super().__init__(dataset, None, shuffle, batch_size, drop_last)
        own_rank, ranks = _core.job_rank() or (0, 1)
        self.nranks = ranks if num_replicas is None else num_replicas
        self.local_rank = own_rank if rank is None else rank
        if not 0 <= self.local_rank < self.nranks:
            raise ValueError(f"rank is {self.local_rank}, but there are {self.nranks} replicas")
        self.dataset, self.epoch = dataset, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def _share(self) -> int:
        return -(-len(self.dataset) // self.nranks)

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self._share() * self.nranks)
        if self._shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        step = self.batch_size * self.nranks
        return (
            order[start : start + step].reshape(self.nranks, -1)[self.local_rank].tolist()
            for start in range(0, len(self) * step, step)
        )

    def __len__(self) -> int:
        whole, rest = divmod(self._share(), self.batch_size)
        return whole + (rest > 0 and not self.drop_last)


def get_worker_info() -> None:
    """None, as in Paddle's main process: one thread reads the whole of an iterable dataset."""
