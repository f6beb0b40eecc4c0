"""Attention layers give on ragged rows what they give on padded ones."""

import numpy as np
import pytest

import lode
from lode import nn, static

pytestmark = pytest.mark.usefixtures("graph")
LENGTHS = [3, 1, 5]
REAL = np.arange(5) < np.array(LENGTHS)[:, None]
PADDED = np.random.default_rng(0).normal(size=(3, 5, 8)).astype(np.float32)


def ragged_feed():
    return {"rows": lode.create_lod_tensor(PADDED[REAL], [LENGTHS])}


@pytest.mark.parametrize("pre_norm", [False, True])
def test_states_and_gradients_equal_the_padded_ones(pre_norm):
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, normalize_before=pre_norm)
    encoder = nn.TransformerEncoder(layer, 2)
    real = static.data("real", [-1, 5], "bool")
    ragged = encoder(static.data("rows", [-1, 8], "float32", lod_level=1))
    padded = encoder(static.data("padded", [-1, 5, 8], "float32"), lode.unsqueeze(real, [1, 2]))
    kept = lode.unsqueeze(lode.cast(real, "float32"), [2])
    gradients = [
        static.gradients(lode.sum(terms), layer.self_attn.k_proj.weight)[0]
        for terms in (lode.sin(ragged), lode.sin(padded) * kept)
    ]
    executor = static.Executor()
    executor.run(static.default_startup_program())
    feed = {**ragged_feed(), "padded": PADDED, "real": REAL}
    results = executor.run(feed=feed, fetch_list=[ragged, padded, *gradients], return_numpy=False)
    rows, states, d_ragged, d_padded = map(np.array, results)
    np.testing.assert_allclose(rows, states[REAL], atol=1e-5)
    np.testing.assert_allclose(d_ragged, d_padded, atol=1e-5)


def test_dropout_draws_anew_in_training_alone():
    rows = static.data("rows", [-1, 8], "float32", lod_level=1)
    total = lode.sum(nn.MultiHeadAttention(8, 2, dropout=0.5)(rows))
    executor = static.Executor()
    executor.run(static.default_startup_program())
    main = static.default_main_program()
    for program, repeats in ((main, False), (main.clone(for_test=True), True)):
        first, second = (executor.run(program, ragged_feed(), [total])[0] for _ in range(2))
        assert (first == second) == repeats


def test_a_mask_is_refused():
    rows = static.data("rows", [-1, 8], "float32", lod_level=1)
    with pytest.raises(ValueError, match="take no attn_mask"):
        nn.MultiHeadAttention(8, 2)(rows, attn_mask=static.data("mask", [-1, -1], "float32"))
