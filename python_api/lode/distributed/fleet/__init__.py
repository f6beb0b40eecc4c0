"""Paddle's names for a collective job, and for the scripts that print slot lines."""

from collections.abc import Sequence
from typing import Any, NoReturn, TypeVar

from lode.distributed._job import get_rank as worker_index
from lode.distributed._job import get_world_size as worker_num
from lode.distributed._job import init_parallel_env
from lode.distributed.fleet import base
from lode.distributed.fleet._generators import MultiSlotDataGenerator, MultiSlotStringDataGenerator
from lode.distributed.fleet.base.role_maker import PaddleCloudRoleMaker

__all__ = [
    "DistributedStrategy", "MultiSlotDataGenerator", "MultiSlotStringDataGenerator",
    "PaddleCloudRoleMaker", "base", "distributed_optimizer", "init", "is_first_worker", "util",
    "worker_index", "worker_num",
]  # fmt: skip

_Optimizer = TypeVar("_Optimizer")


class DistributedStrategy:
    """There is one strategy, whose steps equal those of one process, so nothing can be set."""

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise NotImplementedError(f"Lode's ranks always step together; do not set '{name}'")


def init(
    role_maker: PaddleCloudRoleMaker | None = None,
    is_collective: bool = False,
    strategy: DistributedStrategy | None = None,
) -> None:
    """Joins the job, as distributed.init_parallel_env does."""
    if role_maker is None:
        PaddleCloudRoleMaker(is_collective)  # Refuses parameter servers.
    init_parallel_env()


def distributed_optimizer(
    optimizer: _Optimizer, strategy: DistributedStrategy | None = None
) -> _Optimizer:
    """The same optimizer, since the Executor distributes whatever program it runs in a job."""
    return optimizer


def is_first_worker() -> bool:
    return worker_index() == 0


class _Utilities:
    def get_file_shard(self, files: Sequence[str]) -> list[str]:
        """This rank's run of the files. The first ranks get any that are left over."""
        each, spare = divmod(len(files), worker_num())
        begin, end = (
            rank * each + min(rank, spare) for rank in (worker_index(), worker_index() + 1)
        )
        return list(files[begin:end])


util = _Utilities()
