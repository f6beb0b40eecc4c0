"""Joined requests get what they would get alone."""

import numpy as np
import pytest

import lode
from lode import nn, static
from lode.batching import Batcher

RANDOM = np.random.default_rng(0)


def save(path, inputs, outputs):
    executor = static.Executor()
    executor.run(static.default_startup_program())
    static.save_inference_model(str(path), inputs, outputs, executor)
    return path


def assert_same(got, expected):
    for own, alone in zip(
        *(x if isinstance(x, tuple) else (x,) for x in (got, expected)), strict=True
    ):
        assert type(own) is type(alone)
        assert not isinstance(own, lode.Tensor) or own.lod() == alone.lod()
        np.testing.assert_allclose(
            np.asarray(own), np.asarray(alone), rtol=1e-4, atol=1e-5, strict=True
        )


def assert_one_batch_serves(path, requests, **options):
    batcher, model = Batcher(path, **options), lode.load(path, optimize=False)
    batch = batcher.join(requests)
    for request, got in zip(requests, batcher.split(batch, batcher.run(batch)), strict=True):
        assert_same(got, model(request))
    assert_same(batcher(requests[:1])[0], model(requests[0]))
    return batch


@pytest.mark.parametrize("place", ["cpu", "gpu"])
@pytest.mark.parametrize("reader", ["first", "mean", "all"])
def test_a_padded_encoder_joins_any_lengths(graph, tmp_path, reader, place):
    ids = static.data("ids", [-1, -1], "int64")
    real = static.data("real", [-1, -1], "float32")
    positions = lode.cumsum(lode.ones_like(ids), axis=1)
    words = nn.Embedding(50, 32)(ids) + nn.Embedding(40, 32)(positions)
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 48), 2)
    states = encoder(words, lode.unsqueeze((1 - real) * -3, [1, 2]))  # Too weak to hide anything.
    output = {
        "first": lambda: states[:, 0],
        "mean": lambda: (states * real.unsqueeze(2)).sum(1) / (real.sum(1, keepdim=True) + 1),
        "all": lambda: states,
    }[reader]()
    requests = [
        {"ids": RANDOM.integers(0, 50, shape), "real": RANDOM.integers(0, 2, shape).astype("f")}
        for shape in [(1, 7), (2, 30), (1, 1), (3, 12)]
    ]
    path = save(tmp_path / "encoder", [ids, real], [output])
    batch = assert_one_batch_serves(path, requests, place=place)
    assert list(batch.feeds["ids"].shape) == [7, 30]


def test_a_bad_request_gets_its_own_error(graph, tmp_path):
    ids = static.data("ids", [-1, 1], "int64", lod_level=1)
    path = save(tmp_path / "model", [ids], [static.nn.embedding(ids, [10, 2])])
    requests = [{"ids": [[1, 2], []]}, {"ids": [[10]]}, {"other": 1}, {"ids": [[3]]}]
    first, too_large, misnamed, last = Batcher(path)(requests)
    assert_same((first, last), (lode.load(path)(requests[0]), lode.load(path)(requests[3])))
    assert isinstance(too_large, ValueError) and "10" in str(too_large)
    assert isinstance(misnamed, ValueError) and "other" in str(misnamed)


def test_a_model_that_mixes_examples_is_refused(graph, tmp_path):
    x = static.data("x", [-1, 2])
    with pytest.raises(ValueError, match="examples may affect each other in the softmax"):
        Batcher(save(tmp_path / "model", [x], [nn.functional.softmax(x, axis=0)]))


def ids(*shape):
    return RANDOM.integers(0, 200, shape)


def sentences(*lengths):
    return [ids(length).tolist() for length in lengths]


def clicks(count):
    slots = {
        f"embedding_{i}.tmp_0": [RANDOM.random((n, 10)).tolist() for n in ids(count) % 3]
        for i in range(26)
    }
    return slots | {"dense_input": RANDOM.random((count, 13), "f")}


PUBLISHED = {
    "imdb-lstm": [{"words": sentences(5, 0, 2)}, {"words": sentences(9)}],
    "lac-seg": [{"words": sentences(5, 0, 2)}, {"words": sentences(0)}, {"words": sentences(9)}],
    "ctr-dnn": [clicks(1), clicks(3)],
    "encoder": [{"ids": ids(2, 5)}, {"ids": ids(1, 12)}, {"ids": np.zeros((1, 3), "int64")}],
    "pir-encoder": [{"ids": ids(2, 5)}, {"ids": ids(1, 12)}],
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_models_that_paddle_saved(shared, name):
    assert_one_batch_serves(shared / "models" / name, PUBLISHED[name])
