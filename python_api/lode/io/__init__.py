"""Batching data, and pinning it for a GPU."""

from lode.io._collate import default_collate_fn
from lode.io._loader import BatchSampler, DataLoader, Dataset, IterableDataset
from lode.io._pinning import pin_memory

__all__ = [
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "IterableDataset",
    "default_collate_fn",
    "pin_memory",
]
