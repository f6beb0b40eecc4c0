"""compare_with_torch.py REPORT FOLDER FIGURES...

Writes gpu_bench's figures to REPORT, beside PyTorch's for the same work where that is installed.
Each of FIGURES is a file NAME.json, and FOLDER/NAME is where `gpu_bench image` put its model.
"""

import itertools
import json
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

try:
    import numpy as np
    import torch
    import torch_program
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
    slots, batch, width, ids_each = (sizes[k] for k in ("features", "batch", "width", "ids_each"))
    table = torch.nn.EmbeddingBag(sizes["rows"], width, mode="sum")
    dense = torch.nn.Sequential(*relu_layers(slots * width, sizes["layers"])).to(device)
    # All the slots in one lookup, which is PyTorch's best case.
    ids = torch.randint(sizes["rows"], (batch * slots * ids_each,))
    offsets = torch.arange(0, len(ids), ids_each)

    def start() -> Any:
        pooled = table(ids, offsets).view(batch, -1)
        return dense(upload(pooled, device)).to("cpu", non_blocking=True)

    return start


def image_model(sizes: Figures, device: str) -> Callable[[], Any]:
    """The model's own ops and weights. A peer that computes something else is no peer."""
    folder, feed, fetch = sizes["folder"], sizes["feed"], sizes["fetch"]
    model = torch_program.load(folder, feed, fetch, device)
    image, ours = (torch.from_numpy(np.load(folder / f"{name}.npy")) for name in (feed, fetch))
    torch.testing.assert_close(model(image.to(device)).cpu(), ours, rtol=1e-3, atol=1e-3)
    return lambda: model(upload(image, device)).to("cpu", non_blocking=True)


def classifier_step(
    layers: Any, logits: Callable[[], Any], labels: Any, device: str
) -> Callable[[], Any]:
    adam = torch.optim.Adam(layers.to(device).parameters(), fused=device == "cuda")

    def step() -> Any:
        loss = torch.nn.functional.cross_entropy(logits(), upload(labels, device))
        loss.backward()
        adam.step()
        adam.zero_grad()
        return loss.item()

    return step


def cnn_training(sizes: Figures, device: str) -> Callable[[], Any]:
    batch, side, classes, channels = (sizes[k] for k in ("batch", "side", "classes", "channels"))
    net = torch.nn.Sequential()
    for before, after in itertools.pairwise([3, *channels]):
        net.append(torch.nn.Conv2d(before, after, 3, padding=1, bias=False))
        net.extend([torch.nn.BatchNorm2d(after), torch.nn.ReLU(), torch.nn.MaxPool2d(2)])
    features = channels[-1] * (side >> len(channels)) ** 2
    net.extend([torch.nn.Flatten(), torch.nn.Linear(features, classes)])
    images, labels = torch.rand(batch, 3, side, side), torch.randint(classes, (batch,))
    return classifier_step(net, lambda: net(upload(images, device)), labels, device)


def gru_training(sizes: Figures, device: str) -> Callable[[], Any]:
    words, width, tags = (sizes[k] for k in ("words", "width", "tags"))
    table = torch.nn.Embedding(words, width)
    gru = torch.nn.GRU(width, width, bidirectional=True)
    emit = torch.nn.Linear(2 * width, tags)
    sentences = [torch.randint(words, (length,)) for length in sizes["lengths"]]
    packed = torch.nn.utils.rnn.pack_sequence(sentences, enforce_sorted=False)

    def logits() -> Any:
        rows = table(upload(packed.data, device))
        return emit(gru(torch.nn.utils.rnn.PackedSequence(rows, packed.batch_sizes))[0].data)

    labels = torch.randint(tags, packed.data.shape)
    return classifier_step(torch.nn.ModuleList([table, gru, emit]), logits, labels, device)


def click_training(sizes: Figures, device: str) -> Callable[[], Any]:
    """A step of click_model.h, on batches that are drawn in the same way."""
    rows, slots, batch, width = (sizes[k] for k in ("rows", "features", "batch", "width"))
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


# The peer, whether it trains, and how many times as fast Lode aims to be.
PEERS = {
    "image": (image_model, False, 2),
    "cnn": (cnn_training, True, 2),
    "gru": (gru_training, True, 2),
    "click": (click_training, True, 1),
    "split": (split_model, False, 2),
    "tagger": (tagger, False, 1),
}


def describe_uploads(figures: Figures) -> str:
    bare = figures["bare_gb_per_s"]
    rates = {kind: figures[f"{kind}_gb_per_s"] for kind in ("staged", "pinned")}
    said = [
        f"{kind} {rate:.1f} GB/s, {rate / bare:.0%} of a bare copy" for kind, rate in rates.items()
    ]
    return "; ".join(said) + " (aim: 90%)"


def compare(name: str, figures: Figures, calls: int) -> str:
    if torch is None:
        return "PyTorch is not installed"
    make, trains, aim = PEERS["image" if "feed" in figures else name]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.allow_tf32 = False  # Lode computes in true float32.
    with torch.inference_mode(not trains):
        theirs = milliseconds_per_call(make(figures, device), calls, device)
    ratio = theirs / figures["ms"]
    return f"PyTorch on {device} {theirs:.3f} ms; Lode is {ratio:.2f} times as fast (aim: {aim})"


def main() -> int:
    report, folder, *files = map(Path, sys.argv[1:])
    results = {file.stem: json.loads(file.read_text()) for file in files}
    lines = {
        name: describe_uploads(figures) if name == "upload" else f"{figures['ms']:.3f} ms"
        for name, result in results.items()
        for figures in [result["figures"]]
    }

    # After each peer, so that what is known survives a time limit.
    def save() -> None:
        report.write_text("".join(f"{name}: {line}\n" for name, line in lines.items()))

    save()
    results.pop("upload", None)
    status = 0
    for name, result in results.items():
        try:
            said = compare(name, result["figures"] | {"folder": folder / name}, result["calls"])
        except Exception:  # One peer's failure must not cost the others' timings.
            traceback.print_exc()
            said, status = "PyTorch failed, or got other results", 1
        lines[name] += f"; {said}"
        save()
    return status


if __name__ == "__main__":
    sys.exit(main())
