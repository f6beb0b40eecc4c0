"""Small ragged models, trained to the losses that Paddle 2.6.2 gives from the same start."""

import numpy as np
import pytest

import lode
from lode import static

WORDS, WIDTH, CLASSES, STEPS = 20, 6, 3, 6
LENGTHS = [4, 1, 7, 2, 5]


def weights(random, *shape):
    values = random.uniform(-0.5, 0.5, shape).astype("float32")
    return lode.ParamAttr(initializer=lode.nn.initializer.Assign(values))


def dense(random, x, size):
    weight, bias = weights(random, x.shape[-1], size), weights(random, size)
    return static.nn.fc(x, size, weight_attr=weight, bias_attr=bias)


def class_loss(random, features):
    labels = static.data("classes", [-1, 1], "int64")
    return lode.nn.functional.cross_entropy(dense(random, features, CLASSES), labels)


def text_cnn(random, rows):
    pooled = []
    for window in (2, 3):
        params = {"param_attr": weights(random, window * WIDTH, 5), "bias_attr": weights(random, 5)}
        found = static.nn.sequence_conv(rows, 5, window, act="tanh", **params)
        pooled.append(static.nn.sequence_pool(found, "max"))
    return class_loss(random, lode.concat(pooled, axis=1))


def lstm_classifier(random, rows):
    for is_reverse in (True, False):
        gates = dense(random, rows, 20)
        params = {"param_attr": weights(random, 5, 20), "bias_attr": weights(random, 1, 35)}
        rows, _ = static.nn.dynamic_lstm(gates, 20, is_reverse=is_reverse, **params)
    return class_loss(random, static.nn.sequence_last_step(rows))


def gru_tagger(random, rows):
    directions = []
    for is_reverse in (False, True):
        gates = dense(random, rows, 15)
        params = {"param_attr": weights(random, 5, 15), "bias_attr": weights(random, 1, 15)}
        directions.append(static.nn.dynamic_gru(gates, 5, is_reverse=is_reverse, **params))
    emission = dense(random, lode.concat(directions, axis=1), CLASSES)
    tags = static.data("tags", [-1, 1], "int64", lod_level=1)
    transition = weights(random, CLASSES + 2, CLASSES)
    return lode.mean(static.nn.linear_chain_crf(emission, tags, param_attr=transition))


def train(model, place):
    random = np.random.RandomState(0)
    words = static.data("words", [-1, 1], "int64", lod_level=1)
    rows = static.nn.embedding(words, [WORDS, WIDTH], param_attr=weights(random, WORDS, WIDTH))
    loss = model(random, lode.reshape(rows, [-1, WIDTH]))
    # Adam would hide a gradient that is wrong by a factor.
    lode.optimizer.SGD(0.2).minimize(loss)

    def ragged(limit):
        ids = random.randint(limit, size=(sum(LENGTHS), 1))
        return lode.create_lod_tensor(ids, [LENGTHS], lode.CPUPlace())

    feed = {"words": ragged(WORDS)}
    if model is gru_tagger:
        feed["tags"] = ragged(CLASSES)
    else:
        feed["classes"] = random.randint(CLASSES, size=(len(LENGTHS), 1))
    executor = static.Executor(place)
    executor.run(static.default_startup_program())
    return [executor.run(feed=feed, fetch_list=[loss])[0].item() for _ in range(STEPS)]


PADDLE_LOSSES = {
    text_cnn: [1.087605, 1.035002, 0.993845, 0.959462, 0.927738, 0.898641],
    lstm_classifier: [1.146275, 1.064361, 0.993977, 0.93391, 0.882904, 0.83973],
    gru_tagger: [4.721086, 3.388082, 3.170402, 3.05703, 2.981956, 2.923301],
}


@pytest.mark.parametrize("model", PADDLE_LOSSES)
@pytest.mark.parametrize("on_gpu", [False, True], ids=["cpu", "emulated_gpu"])
def test_losses_are_paddles(graph, model, on_gpu):
    losses = train(model, lode.CUDAPlace(0) if on_gpu else lode.CPUPlace())
    np.testing.assert_allclose(losses, PADDLE_LOSSES[model], rtol=2e-5)
