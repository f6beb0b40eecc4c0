"""Batching data, and pinning it for a GPU."""

from lode.io._collate import default_collate_fn
from lode.io._files import FileDataset, hash_ids
from lode.io._loader import BatchSampler, DataLoader, Dataset, IterableDataset
from lode.io._pinning import pin_memory
from lode.io._samplers import DistributedBatchSampler, Sampler, get_worker_info

__all__ = [
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "DistributedBatchSampler",
    "FileDataset",
    "IterableDataset",
    "Sampler",
    "default_collate_fn",
    "get_worker_info",
    "hash_ids",
    "pin_memory",
]
