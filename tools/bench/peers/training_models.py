"""The programs that `make bench-training` times. `paddle` is either framework's module."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState
from paddle_gaps import gru_layer, linear_chain_crf, ragged

Batch = dict[str, Any]


@dataclass(frozen=True)
class Task:
    fetch: Any  # One number, by which the frameworks are compared.
    draw: Callable[[RandomState], Batch]


def clicks(paddle: Any, tiny: bool) -> Task:
    """The model and the spread of ids are those of tools/bench/click_model.h."""
    rows, slots, hidden, batch = (1000, 3, 8, 16) if tiny else (1_000_000, 26, 400, 512)
    width, numbers = 16, 13
    static = paddle.static

    columns = []
    for slot in range(slots):
        ids = static.data(f"slot{slot}", [-1, 1], "int64", lod_level=1)
        vectors = static.nn.embedding(
            ids, [rows, width], is_sparse=True, param_attr=paddle.ParamAttr("table")
        )
        columns.append(static.nn.sequence_pool(vectors, "sum").reshape([-1, width]))
    x = paddle.concat([*columns, static.data("numbers", [-1, numbers], "float32")], axis=1)
    for _ in range(3):
        x = static.nn.fc(x, hidden, activation="relu")
    loss = paddle.nn.functional.binary_cross_entropy_with_logits(
        static.nn.fc(x, 1), static.data("click", [-1, 1], "float32")
    )
    paddle.optimizer.Adam(1e-3, lazy_mode=True).minimize(loss)

    def draw(random: RandomState) -> Batch:
        values = random.standard_normal((batch, numbers)).astype("float32")
        feed = {"numbers": values, "click": (values[:, :1] > 0).astype("float32")}
        for slot in range(slots):
            lengths = random.choice([0] * 3 + [1] * 10 + [2] * 4 + [3] * 2 + [4], batch)
            ranks = np.fmod((1 - random.random_sample(lengths.sum())) ** -5, rows).astype("int64")
            feed[f"slot{slot}"] = ragged(paddle, (ranks * 7919 + slot * 38_461) % rows, lengths)
        return feed

    return Task(loss, draw)


def segmentation(paddle: Any, tiny: bool) -> Task:
    """The text is random, since a step's work depends on the lengths and not on the meaning."""
    characters, width, batch, longest = (50, 8, 4, 12) if tiny else (4000, 128, 32, 80)
    shortest, tags = 8, 4
    static = paddle.static

    text = static.data("text", [-1, 1], "int64", lod_level=1)
    x = static.nn.embedding(text, [characters, width]).reshape([-1, width])
    for _ in range(2):
        both = [gru_layer(paddle, static.nn.fc(x, 3 * width), back) for back in (False, True)]
        x = paddle.concat(both, axis=1)
    wanted = static.data("tags", [-1, 1], "int64", lod_level=1)
    loss = linear_chain_crf(paddle, static.nn.fc(x, tags), wanted).mean()
    paddle.optimizer.Adam(1e-3).minimize(loss)

    def draw(random: RandomState) -> Batch:
        lengths = random.randint(shortest, longest + 1, batch)
        ids = random.randint(characters, size=lengths.sum(), dtype="int64")
        return {"text": ragged(paddle, ids, lengths), "tags": ragged(paddle, ids % tags, lengths)}

    return Task(loss, draw)


def tiny_ops(paddle: Any, tiny: bool) -> Task:
    """Nothing is trained. Every op depends on the feeds, so that none can be folded away."""
    ops, shape = 20 if tiny else 1000, [8, 8]
    names = ["start", "mix", "offset", "share"]
    x, mix, offset, share = (paddle.static.data(name, shape, "float32") for name in names)
    for _ in range(ops // 5):
        change = paddle.tanh(paddle.add(paddle.matmul(x, mix), offset))
        x = paddle.add(x, paddle.multiply(change, share))

    def draw(random: RandomState) -> Batch:
        # Small changes keep rounding from growing along the chain.
        scales = zip(names, (1, 0.3, 1, 0.01), strict=True)
        return {name: random.uniform(0, top, shape).astype("float32") for name, top in scales}

    return Task(x.mean(), draw)


@dataclass(frozen=True)
class Model:
    build: Callable[[Any, bool], Task]
    steps: int
    peers: tuple[str, ...]  # Paddle 3 cannot build the ragged models in its new format.


MODELS = {
    "clicks": Model(clicks, 60, ("paddle2",)),
    "segmentation": Model(segmentation, 30, ("paddle2",)),
    "tiny-ops": Model(tiny_ops, 200, ("paddle2", "paddle3")),
}
