"""An encoder that runs on some of its positions gives what the padded one does."""

import numpy as np
import pytest

import lode
from lode import nn, static

WIDTH, HEADS, STEPS = 96, 4, 60
RANDOM = np.random.default_rng(0)
REAL = np.array([
    np.arange(STEPS) < 7,  # Padding on the right,
    np.arange(STEPS) >= 5,  # on the left,
    RANDOM.random(STEPS) < 0.5,  # in holes,
    np.zeros(STEPS, bool),  # everywhere,
    np.ones(STEPS, bool),  # and nowhere.
])  # fmt: skip
X = RANDOM.normal(size=(len(REAL), STEPS, WIDTH)).astype(np.float32)
KEYS = REAL[:, None, None, :]
PAIRS = KEYS & REAL[:, None, :, None]
MASKS = {
    "usual": np.where(KEYS, 0, -1e4),
    "infinite": np.where(KEYS, 0, -np.inf),
    "too_weak_to_hide": np.where(KEYS, 0, -3),
    "of_pairs": np.where(PAIRS, 0, -1e9),
    "causal": np.where(np.tri(STEPS)[None, None] > 0, 0, -1e4),
    "by_head": RANDOM.normal(size=(1, HEADS, STEPS, STEPS)) + np.where(KEYS, 0, -1e4),
    "with_a_nan": np.where(KEYS, 0, [-1e4] * (STEPS - 1) + [np.nan]),
}
READERS = {
    "first": lambda states, real: [states[:, 0]],
    "ends": lambda states, real: [states[:, -2:], lode.tanh(states)[:, 1]],
    "sum": lambda states, real: [lode.sum(states * real, axis=1)],
    "expanded": lambda states, real: [
        lode.sum(states * lode.expand_as(real > 0, states).astype("float32"), axis=1)
    ],
}


def compare(read, mask, x=X, pre_norm=False, unpads=True):
    inputs = static.data("x", [-1, -1, WIDTH], "float32")
    given = static.data("mask", [-1] * 4, mask.dtype if mask.dtype == bool else "float32")
    real = static.data("real", [-1, -1, 1], "float32")
    layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 128, dropout=0, normalize_before=pre_norm)
    fetches = read(nn.TransformerEncoder(layer, 3)(inputs, given), real)
    feed = {"x": x, "mask": mask.astype(given.dtype), "real": REAL[..., None].astype(np.float32)}
    fast, reference = static.Executor(), static.Executor(optimize=False)
    fast.run(static.default_startup_program())
    assert ("unpad_encoders" in fast.plan(fetch_list=fetches)) == unpads
    results = [executor.run(feed=feed, fetch_list=fetches) for executor in (fast, reference)]
    for got, expected in zip(*results, strict=True):
        # A mask of -1e4 on a whole row leaves its scores three decimals.
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=2e-3, strict=True)
        np.testing.assert_allclose(got[-1:], expected[-1:], rtol=1e-4, atol=1e-4)


@pytest.mark.usefixtures("graph")
class TestUnpadding:
    @pytest.mark.parametrize("reader", READERS)
    @pytest.mark.parametrize("mask", MASKS)
    def test_any_mask(self, mask, reader):
        compare(READERS[reader], MASKS[mask], pre_norm=reader == "ends")

    def test_a_boolean_mask(self):
        compare(READERS["first"], KEYS)

    def test_states_that_are_fetched_keep_their_padding(self):
        compare(lambda states, real: [states], MASKS["usual"], unpads=False)

    def test_scores_that_outweigh_the_mask(self):
        compare(
            READERS["first"], MASKS["usual"], x=X * np.where(REAL, 1, 3e4)[..., None].astype("f")
        )

    def test_a_nan_in_the_padding(self):
        compare(READERS["sum"], MASKS["usual"], x=np.where(REAL[..., None], X, np.nan))

    def test_one_text_under_several_masks(self):
        compare(READERS["first"], MASKS["usual"], x=X[:1])
