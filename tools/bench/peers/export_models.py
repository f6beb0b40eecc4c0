"""Saves the benchmark's encoders and image classifiers, with random weights. Needs Paddle 2.6."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import nn, static

# The sizes of ERNIE 3.0 mini.
WIDTH, HEADS, LAYERS = 384, 12, 6


def encoder(pooled: bool) -> tuple[list[Any], Any]:
    """Id 0 is padding. It classifies by the first position, or gives the mean of the real ones."""
    ids, kinds = (static.data(name, [-1, -1], "int64") for name in ("input_ids", "token_type_ids"))
    real = paddle.cast(ids != 0, "float32")
    steps = paddle.cumsum(paddle.ones_like(ids), axis=1) - 1
    tables = ((ids, 20000), (steps, 512), (kinds, 4))
    x = paddle.add_n([nn.Embedding(rows, WIDTH)(index) for index, rows in tables])
    layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, dropout=0, activation="gelu")
    mask = paddle.unsqueeze((real - 1) * 1e4, [1, 2])
    states = nn.TransformerEncoder(layer, LAYERS)(nn.LayerNorm(WIDTH)(x), mask)
    if pooled:
        weights = paddle.unsqueeze(real, 2)
        return [ids, kinds], (states * weights).sum(1) / weights.sum(1)
    head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, 15))
    return [ids, kinds], head(states[:, 0])


def classifier(network: Any) -> tuple[list[Any], Any]:
    x = static.data("x", [-1, 3, -1, -1], "float32")
    return [x], nn.functional.softmax(network()(x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    paddle.enable_static()
    paddle.seed(0)
    executor = static.Executor(paddle.CPUPlace())
    models: dict[str, tuple[Any, Any]] = {
        "text-classifier": (encoder, False),
        "text-embedder": (encoder, True),
        "resnet50": (classifier, paddle.vision.models.resnet50),
        "mobilenet-v3": (classifier, paddle.vision.models.mobilenet_v3_large),
    }
    for name, (build, argument) in models.items():
        program, startup = static.Program(), static.Program()
        with static.program_guard(program, startup):
            feeds, result = build(argument)
        executor.run(startup)
        if build is classifier:
            # Without a batch's statistics in the norms, the activations would vanish or explode.
            for op in program.global_block().ops:
                if op.type == "batch_norm":
                    op._set_attr("momentum", 0.0)
            images = np.random.RandomState(0).rand(4, 3, 224, 224).astype("float32")
            executor.run(program, {"x": images}, [result])
        prefix = str(folder / name / "inference")
        test = program.clone(for_test=True)
        static.save_inference_model(prefix, feeds, [result], executor, program=test)


if __name__ == "__main__":
    main()
