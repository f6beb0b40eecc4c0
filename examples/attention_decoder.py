"""Trains a decoder with attention to reverse strings of digits, and saves its beam search.

Usage: attention_decoder.py FOLDER [STEPS]
"""

import sys

import numpy as np

import lode
from lode import nn, static

START, END, WORDS, WIDTH = 10, 11, 12, 48


class Reverser(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(WORDS, WIDTH)
        self.encoder, self.decoder = nn.GRUCell(WIDTH, WIDTH), nn.GRUCell(2 * WIDTH, WIDTH)
        self.query, self.choose = nn.Linear(WIDTH, WIDTH), nn.Linear(2 * WIDTH, WORDS)

    def encode(self, source: static.Variable) -> tuple[static.Variable, static.Variable]:
        """Gives the decoder's first state, and what it attends to."""
        words = self.embed(source.reshape([-1]))
        zeros = lode.zeros_like(static.nn.sequence_last_step(words))
        memory = static.nn.dynamic_rnn(lambda x, state, _: self.encoder(x, state), words, zeros)
        return static.nn.sequence_last_step(memory), memory

    def step(
        self, word: static.Variable, state: static.Variable, memory: static.Variable
    ) -> tuple[static.Variable, static.Variable]:
        """Serves both training and decoding."""
        queries = static.nn.sequence_expand_as(self.query(state), memory)
        weights = static.nn.sequence_softmax((memory * queries).sum(1, keepdim=True))
        seen = static.nn.sequence_pool(memory * weights, "sum")
        _, state = self.decoder(lode.concat([self.embed(word.reshape([-1])), seen], 1), state)
        return nn.functional.log_softmax(self.choose(lode.concat([state, seen], 1))), state


def main(folder: str, steps: str = "500") -> None:
    lode.enable_static()
    lode.seed(0)
    source, given, wanted = (
        static.data(name, [-1, 1], "int64", lod_level=1) for name in ("source", "given", "wanted")
    )
    model = Reverser()
    state, memory = model.encode(source)
    sentences, scores = static.nn.dynamic_beam_search(
        model.step, state, memory, start_id=START, end_id=END, beam_size=2, max_length=20
    )
    loss = nn.functional.nll_loss(static.nn.dynamic_rnn(model.step, given, state, memory), wanted)
    lode.optimizer.Adam(0.01).minimize(loss)

    executor, random = static.Executor(), np.random.default_rng(0)
    executor.run(static.default_startup_program())
    for step in range(1, int(steps) + 1):
        texts = [random.integers(0, 10, random.integers(1, 7)).tolist() for _ in range(32)]
        feed = {
            "source": texts,
            "given": [[START, *text[::-1]] for text in texts],
            "wanted": [[*text[::-1], END] for text in texts],
        }
        (value,) = executor.run(feed=feed, fetch_list=[loss])
        if step % 100 == 0:
            print(f"step {step}: loss {value.item():.3f}")
    static.save_inference_model(f"{folder}/inference", [source], [sentences, scores], executor)


if __name__ == "__main__":
    main(*sys.argv[1:])
