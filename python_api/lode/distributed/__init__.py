"""Training one program on the ranks that `mpirun` starts. See docs/distributed.md."""

from lode.distributed import fleet
from lode.distributed._dataset import QueueDataset
from lode.distributed._job import get_rank, get_world_size, init_parallel_env, is_initialized
from lode.distributed.entry_attr import CountFilterEntry, ProbabilityEntry, ShowClickEntry

__all__ = [
    "CountFilterEntry",
    "ProbabilityEntry",
    "QueueDataset",
    "ShowClickEntry",
    "fleet",
    "get_rank",
    "get_world_size",
    "init_parallel_env",
    "is_initialized",
]
