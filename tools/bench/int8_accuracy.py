"""Shows what precision="int8" costs a trained BERT that embeds sentences.

Builds the encoder in Lode, fills it with a Hugging Face model's weights, and prints the cosines
between its fp32 and int8 embeddings. It needs huggingface_hub, safetensors and tokenizers 1.
"""

import argparse
import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import lode
from lode import nn, static

BATCH = 16


class Bert:
    """Each layer takes its weights by the names that Hugging Face gives them."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, NDArray[Any]]) -> None:
        self.config, self.weights = config, weights

    def parameter(self, name: str, transposed: bool = False) -> static.Variable:
        values = self.weights[name].T if transposed else self.weights[name]
        start = lode.ParamAttr(name, nn.initializer.Assign(np.ascontiguousarray(values)))
        return static.create_parameter(list(values.shape), "float32", attr=start)

    def linear(self, x: static.Variable, name: str) -> static.Variable:
        weight = self.parameter(f"{name}.weight", transposed=True)
        out: static.Variable = lode.matmul(x, weight) + self.parameter(f"{name}.bias")
        return out

    def norm(self, x: static.Variable, name: str) -> static.Variable:
        scale, shift = (self.parameter(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        return nn.functional.layer_norm(x, x.shape[-1], scale, shift, self.config["layer_norm_eps"])

    def layer(self, x: static.Variable, mask: static.Variable, name: str) -> static.Variable:
        heads, width = self.config["num_attention_heads"], self.config["hidden_size"]
        query, key, value = (
            self.linear(x, f"{name}.attention.self.{part}")
            .reshape([0, 0, heads, width // heads])
            .transpose([0, 2, 1, 3])
            for part in ("query", "key", "value")
        )
        scores = lode.matmul(query, key, transpose_y=True) * (width // heads) ** -0.5
        mixed = lode.matmul(nn.functional.softmax(scores + mask), value)
        joined = mixed.transpose([0, 2, 1, 3]).reshape([0, 0, width])
        output = f"{name}.attention.output"
        x = self.norm(self.linear(joined, f"{output}.dense") + x, output)
        wide = nn.functional.gelu(self.linear(x, f"{name}.intermediate.dense"))
        return self.norm(self.linear(wide, f"{name}.output.dense") + x, f"{name}.output")

    def embed(self, ids: static.Variable) -> static.Variable:
        """The mean of the states of the words. Id 0 is padding."""
        ones = lode.ones_like(ids)
        lookups = {"word": ids, "position": lode.cumsum(ones, 1) - ones, "token_type": ids * 0}
        words, positions, kinds = (
            nn.functional.embedding(rows, self.parameter(f"embeddings.{name}_embeddings.weight"))
            for name, rows in lookups.items()
        )
        x = self.norm(words + positions + kinds, "embeddings")
        mask = lode.unsqueeze((ids == 0).astype("float32") * -1e4, [1, 2])
        for index in range(self.config["num_hidden_layers"]):
            x = self.layer(x, mask, f"encoder.layer.{index}")
        real = lode.unsqueeze((ids != 0).astype("float32"), 2)
        mean: static.Variable = (x * real).sum(1) / real.sum(1)
        return mean


def save(bert: Bert, folder: Path) -> None:
    lode.enable_static()
    ids = static.data("ids", [-1, -1], "int64")
    embedding = bert.embed(ids)
    executor = static.Executor()
    executor.run(static.default_startup_program())
    static.save_inference_model(str(folder / "inference"), [ids], [embedding], executor)


def sentences_in(paths: Sequence[Path]) -> list[str]:
    """Those of five words or more, outside Markdown's code and tables."""
    text = "\n".join(path.read_text() for path in paths)
    prose = re.sub(r"```.*?```|^[|#][^\n]*", "", text, flags=re.DOTALL | re.MULTILINE)
    return [s for s in re.split(r"(?<=[.?!]) ", " ".join(prose.split())) if len(s.split()) >= 5]


def embed_all(model: lode.Model, tokenizer: Any, texts: Sequence[str]) -> NDArray[Any]:
    results = []
    for first in range(0, len(texts), BATCH):
        words = [tokenizer.encode(text).ids for text in texts[first : first + BATCH]]
        longest = max(len(ids) for ids in words)
        results.append(
            model(np.array([np.pad(ids, (0, longest - len(ids))) for ids in words], "int64"))
        )
    rows = np.concatenate(results)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="+", type=Path, help="files of prose")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the saved model here")
    args = parser.parse_args()

    config = json.loads(Path(hf_hub_download(args.model, "config.json")).read_text())
    weights = load_file(hf_hub_download(args.model, "model.safetensors"))
    tokenizer = Tokenizer.from_file(hf_hub_download(args.model, "tokenizer.json")).compile()
    texts = sentences_in(args.texts)
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.out or Path(scratch)
        save(Bert(config, weights), folder)
        exact, rounded = (
            embed_all(lode.load(folder, precision=name), tokenizer, texts)
            for name in ("fp32", "int8")
        )
    cosines = (exact * rounded).sum(axis=1)
    print(f"{len(texts)} sentences: mean cosine {cosines.mean():.4f}, least {cosines.min():.4f}")


if __name__ == "__main__":
    main()
