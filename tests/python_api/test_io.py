import dataclasses
import threading
from collections import OrderedDict, defaultdict, deque, namedtuple
from types import MappingProxyType

import numpy as np
import pytest

import lode
from lode.io import DataLoader, IterableDataset, pin_memory

Pair = namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Frozen:
    values: object
    label: str


class Tagged(dict):
    def __init__(self, tag):
        self.tag = tag


class Custom:
    def pin_memory(self):
        return "asked"


def test_pinning_keeps_containers_and_text_and_leaves_the_input_alone():
    array, tagged = np.arange(3), Tagged("kept")
    tagged["x"] = array
    containers = [
        [array],
        (array,),
        Pair(array, 1),
        deque([array], 5),
        OrderedDict(x=array),
        defaultdict(list, x=array),
        tagged,
        MappingProxyType({"x": array}),
        Frozen(array, "a"),
    ]

    def first(container):
        if isinstance(container, Frozen):
            return container.values
        return container["x" if hasattr(container, "keys") else 0]

    pinned = pin_memory(containers)
    for before, after in zip(containers, pinned, strict=True):
        assert type(after) is type(before) and first(before) is array
        assert first(after).is_pinned() and first(after).tolist() == [0, 1, 2]
    assert (pinned[3].maxlen, pinned[5].default_factory, pinned[6].tag) == (5, list, "kept")
    others = [["hello"], b"bytes", None, 1.5, range(3), {"k": "text"}]
    assert pin_memory([*others, Custom()]) == [*others, "asked"]
    assert pin_memory(lode.create_lod_tensor(array, [[1, 2]])).lod() == [[0, 1, 3]]


SAMPLES = [
    {"words": list(range(n)), "dense": np.full(2, n, "f"), "text": f"t{n}"} for n in range(5)
]


def test_ragged_fields_become_pinned_lod_tensors():
    loader = DataLoader(SAMPLES, batch_size=3, num_workers=2)
    lode.CUDAPlace(0)
    first, second = loader
    assert (len(loader), first["text"], second["text"]) == (2, ["t0", "t1", "t2"], ["t3", "t4"])
    assert (first["words"].tolist(), first["words"].lod()) == ([[0], [0], [1]], [[0, 0, 1, 3]])
    assert (first["dense"].shape, first["words"].dtype) == ([3, 2], "int64")
    assert first["words"].is_pinned() and first["dense"].is_pinned()


def test_a_feed_list_decides_dtypes_and_lod_levels(run):
    words, label = (
        lode.static.data("words", [-1, 1], "int32", 1),
        lode.static.data("label", [-1, 1]),
    )
    out = lode.static.nn.sequence_pool(words.astype("float32"), "sum") * label
    (feed,) = DataLoader(
        [([1, 2], 1), ([3, 4], -1), ([5], 0)],
        [words, label],
        return_list=False,
        batch_size=2,
        drop_last=True,
    )
    assert run(out, place="gpu", **feed).tolist() == [[3], [-7]]


def test_shuffling_follows_the_seed_and_loses_nothing():
    def epoch(seed):
        lode.seed(seed)
        return [
            n for batch in DataLoader(range(20), batch_size=3, shuffle=True) for n in batch.tolist()
        ]

    assert epoch(1) == epoch(1) != epoch(2)
    assert sorted(epoch(1)) == list(range(20))


def test_a_workers_exception_comes_in_its_place_and_the_threads_end():
    class Faulty(IterableDataset):
        def __iter__(self):
            yield from range(4)
            raise LookupError("bad sample")

    before, batches = threading.active_count(), []
    with pytest.raises(LookupError, match="bad sample"):
        batches.extend(batch.tolist() for batch in DataLoader(Faulty(), batch_size=2))
    assert batches == [[0, 1], [2, 3]] and threading.active_count() == before


def test_batches_are_read_ahead_in_the_background():
    third_was_read = threading.Event()

    def samples():
        yield from range(2)
        third_was_read.set()
        yield 2

    batches = iter(DataLoader(samples(), prefetch_factor=2))
    next(batches)
    assert third_was_read.wait(60)


def test_exit_is_clean_after_one_batch_of_an_endless_loader(python):
    done = python(
        "import itertools, lode\n"
        "batches = iter(lode.io.DataLoader(itertools.count()))\n"
        "print(next(batches).tolist())"
    )
    assert (done.stdout, done.stderr) == ("[0]\n", "")


def test_a_distributed_sampler_gives_each_rank_its_share_in_paddles_order():
    def batches(rank, **options):
        sampler = lode.io.DistributedBatchSampler(range(9), 2, 2, rank, **options)
        assert len(sampler) == len(given := list(sampler))
        return given

    assert [batches(0), batches(1)] == [[[0, 1], [4, 5], [8]], [[2, 3], [6, 7], [0]]]
    assert batches(1, drop_last=True) == [[2, 3], [6, 7]]
    assert sorted(sum(batches(0, shuffle=True) + batches(1, shuffle=True), [])) == [0, *range(9)]
    alone = lode.io.DistributedBatchSampler(range(9), 9, shuffle=True)
    first = list(alone)
    assert list(alone) != first
    alone.set_epoch(0)
    assert list(alone) == first
