"""Prints gpu_bench's figures beside PyTorch's for the same work, where that is installed."""

import itertools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

try:
    import torch
except ImportError:
    torch = None

Figures = dict[str, Any]


def milliseconds_per_call(start: Callable[[], Any], calls: int, device: str) -> float:
    """Keeps calls in flight, as gpu_bench does: only the end of the last one is awaited."""
    times = []
    for _ in range(2):  # The first round warms up.
        began = time.perf_counter()
        for _ in range(calls):
            start()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append((time.perf_counter() - began) * 1000 / calls)
    return times[-1]


def upload(tensor: Any, device: str) -> Any:
    return tensor.pin_memory().to(device, non_blocking=True) if device == "cuda" else tensor


def relu_layers(inputs: int, widths: list[int]) -> list[Any]:
    pairs = itertools.pairwise([inputs, *widths])
    return [layer for pair in pairs for layer in (torch.nn.Linear(*pair), torch.nn.ReLU())]


def split_model(sizes: Figures, device: str) -> Callable[[], Any]:
    slots, batch, width, ids_each = (sizes[k] for k in ("slots", "batch", "width", "ids_each"))
    table = torch.nn.EmbeddingBag(sizes["rows"], width, mode="sum")
    dense = torch.nn.Sequential(*relu_layers(slots * width, sizes["layers"])).to(device)
    # All the slots in one lookup, which is PyTorch's best case.
    ids = torch.randint(sizes["rows"], (batch * slots * ids_each,))
    offsets = torch.arange(0, len(ids), ids_each)

    def start() -> Any:
        pooled = table(ids, offsets).view(batch, -1)
        return dense(upload(pooled, device)).to("cpu", non_blocking=True)

    return start


def click_training(sizes: Figures, device: str) -> Callable[[], Any]:
    """A step of click_model.h, on batches that are drawn in the same way."""
    rows, slots, batch, width = (sizes[k] for k in ("rows", "slots", "batch", "width"))
    table = torch.nn.EmbeddingBag(rows, width, mode="sum", sparse=True)
    hidden = relu_layers(slots * width + sizes["dense"], sizes["layers"])
    dense = torch.nn.Sequential(*hidden, torch.nn.Linear(sizes["layers"][-1], 1)).to(device)
    optimizers = [
        torch.optim.SparseAdam(list(table.parameters())),
        torch.optim.Adam(dense.parameters(), fused=device == "cuda"),
    ]

    def draw() -> tuple[Any, ...]:
        lengths = torch.multinomial(torch.tensor([3.0, 10, 4, 2, 1]), batch * slots, True)
        slot = torch.arange(slots).repeat(batch).repeat_interleave(lengths)
        ranks = ((1 - torch.rand(len(slot), dtype=torch.float64)) ** -5).fmod(rows).long()
        features, clicks = torch.randn(batch, sizes["dense"]), torch.rand(batch, 1).round()
        return (ranks * 7919 + slot * 38_461) % rows, lengths.cumsum(0) - lengths, features, clicks

    batches = itertools.cycle([draw() for _ in range(sizes["batches"])])

    def step() -> Any:
        ids, offsets, features, clicks = next(batches)
        inputs = torch.cat([table(ids, offsets).view(batch, -1), features], 1).to(device)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            dense(inputs), clicks.to(device)
        )
        loss.backward()
        for optimizer in reversed(optimizers):  # The GPU then works while the host does.
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()

    return step


def tagger(sizes: Figures, device: str) -> Callable[[], Any]:
    """The layers of lac-seg, less its CRF, for which PyTorch has no op."""
    table = torch.nn.Embedding(8224, 96).to(device)
    gru = torch.nn.GRU(96, 96, num_layers=2, bidirectional=True).to(device)
    emit = torch.nn.Linear(192, 4).to(device)
    sentences = [torch.randint(8224, (length,)) for length in sizes["lengths"]]
    packed = torch.nn.utils.rnn.pack_sequence(sentences, enforce_sorted=False)

    def start() -> Any:
        rows = table(upload(packed.data, device))
        states, _ = gru(torch.nn.utils.rnn.PackedSequence(rows, packed.batch_sizes))
        return emit(states.data).argmax(1).to("cpu", non_blocking=True)

    return start


def main() -> None:
    figures = json.loads(Path(sys.argv[1]).read_text())
    bare = figures["upload"]["bare_gb_per_s"]
    for kind in ("staged", "pinned"):
        rate = figures["upload"][f"{kind}_gb_per_s"]
        print(f"{kind} feeds: {rate:.1f} GB/s, {rate / bare:.0%} of a bare copy (aim: 90%)")

    peers = ("split", split_model, 2), ("click", click_training, 1), ("tagger", tagger, 1)
    for name, make, aim in peers:
        if name not in figures:
            continue
        ours = figures[name]["ms"]
        if torch is None:
            print(f"{name}: {ours:.3f} ms; PyTorch is not installed")
            continue
        device = "cuda" if torch.cuda.is_available() else "cpu"
        torch.backends.cudnn.allow_tf32 = False  # Lode computes in true float32.
        with torch.inference_mode(make is not click_training):
            theirs = milliseconds_per_call(make(figures[name], device), figures["calls"], device)
        print(
            f"{name}: {ours:.3f} ms, PyTorch on {device} {theirs:.3f} ms, "
            f"{theirs / ours:.2f} times as fast (aim: {aim})"
        )


if __name__ == "__main__":
    main()
