"""Models as scripts for Paddle write them, trained to the losses that Paddle 2.6.2 gives."""

import numpy as np
import pytest

import lode
from lode import nn, static
from lode.nn import functional as F

STEPS, BATCH, LENGTH, WORDS, CLASSES = 4, 5, 7, 20, 3


def examples():
    random = np.random.RandomState(0)
    return {
        "ids": random.randint(WORDS, size=(BATCH, LENGTH)),
        "lengths": np.array([7, 3, 1, 5, 6]),
        "images": random.uniform(-1, 1, (BATCH, 2, 8, 8)).astype("float32"),
        "labels": random.randint(CLASSES, size=(BATCH, 1)),
    }


def words(ids, width=6):
    return nn.Embedding(WORDS, width, padding_idx=0, sparse=True)(ids)


def text_cnn(ids, lengths, images):
    class TextCnn(nn.Layer):
        def __init__(self):
            super().__init__()
            self.convs = nn.LayerList([nn.Conv2D(1, 4, (k, 6), padding=[1, 0]) for k in (2, 3)])

        def forward(self, x):
            found = [lode.tanh(conv(x.unsqueeze(1))).squeeze(3) for conv in self.convs]
            return lode.concat([F.max_pool1d(each, each.shape[2]) for each in found], axis=1)

    return TextCnn()(words(ids))


def signal_cnn(ids, lengths, images):
    channels_last = nn.Conv1D(6, 4, 2, padding=1, data_format="NLC")(words(ids))
    return nn.Sequential(
        nn.Conv1D(4, 4, 3, padding=1, padding_mode="reflect"),
        nn.BatchNorm1D(4),
        nn.GELU(),
        nn.AvgPool1D(3, 2, 1),
        nn.Conv1D(4, 4, 2, padding=[1, 0], dilation=2, groups=2),
        nn.AdaptiveMaxPool1D(1),
    )(channels_last.transpose([0, 2, 1]))


def two_way_lstm(ids, lengths, images):
    rows = words(ids)
    out, (hidden, cell) = nn.LSTM(6, 4, 2, "bidirectional")(rows, sequence_length=lengths)
    return lode.concat([hidden[-2], hidden[-1], cell[0], cell[1], out.mean(axis=1)], axis=1)


def gru_into_simple_rnn(ids, lengths, images):
    steps = words(ids).transpose([1, 0, 2])
    # So little dropout drops nothing, but it makes each layer an op of its own.
    out, last = nn.GRU(6, 4, 2, time_major=True, dropout=1e-9)(steps, sequence_length=lengths)
    out, _ = nn.SimpleRNN(4, 4, 2, time_major=True, activation="relu")(out, last)
    return out.mean(axis=0)


def looped_cells(ids, lengths, images):
    rows = words(ids)
    out, (_, cell) = nn.RNN(nn.LSTMCell(6, 4))(rows, sequence_length=lengths)
    out, lasts = nn.BiRNN(nn.GRUCell(4, 2), nn.SimpleRNNCell(4, 2))(out, sequence_length=lengths)
    return lode.concat([out.mean(axis=1), cell, *lasts], axis=1)


def written_out_loop(ids, lengths, images):
    rows, dense = words(ids), nn.Linear(10, 4)
    start = lode.zeros([BATCH, 4])
    start.stop_gradient = False  # Paddle needs this.

    def step(time, state):
        new = lode.tanh(dense(lode.concat([rows[:, time], state], axis=1)))
        going = lode.cast(time < lengths, "float32").unsqueeze(1)
        return time + 1, going * new + (1 - going) * state

    first, end = lode.zeros([], "int64"), lode.max(lengths)
    return static.nn.while_loop(lambda time, _: time < end, step, [first, start])[1]


def branches(ids, lengths, images):
    x = static.nn.fc(images, 4, activation="tanh")
    x = static.nn.cond(x.mean() > 0, lambda: static.nn.fc(x, 4), lambda: static.nn.fc(-x, 4))
    choices = {1: lambda: x * 2, 3: lambda: x + static.nn.fc(x, 4)}
    return static.nn.switch_case(lengths[1:2], choices, default=lambda: x - 1)


def transformer(ids, lengths, images):
    rows, mask = words(ids, 8), F.sequence_mask(lengths, LENGTH).unsqueeze([1, 2])
    x = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 12, 0.0, "gelu"), 2)(rows, mask)
    x = nn.TransformerEncoderLayer(8, 2, 12, 0.0, normalize_before=True, bias_attr=False)(x)
    return nn.MultiHeadAttention(8, 4)(x[:, :1], x, x)


def residual_net(ids, lengths, images):
    class Block(nn.Layer):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(
                nn.Conv2D(4, 4, 3, padding=1, groups=4, bias_attr=False),
                nn.BatchNorm2D(4),
                nn.ReLU6(),
                nn.Conv2D(4, 4, 1),
                nn.BatchNorm(4, act="relu"),
            )
            self.gain = self.create_parameter([1])

        def forward(self, x):
            return x + self.gain * self.body(x)

    stem = nn.Conv2D(2, 4, 3, 2, 1), nn.GroupNorm(2, 4), nn.PReLU(4)
    head = nn.InstanceNorm2D(4), nn.Pad2D(1), nn.MaxPool2D(2), nn.Flatten(), nn.LayerNorm(36)
    return nn.Sequential(*stem, Block(), *head)(images)


def upsampler(ids, lengths, images):
    x = static.nn.group_norm(static.nn.conv2d(images, 4, 3, 2, 1), 2, param_attr="scale")
    x = static.nn.prelu(static.nn.instance_norm(lode.tanh(x)), "channel")
    x = static.nn.conv2d_transpose(x, 2, output_size=[8, 8], stride=2, act="tanh")
    return nn.AdaptiveAvgPool2D(2)(nn.Conv2DTranspose(2, 2, 3, 2, 1, output_padding=1)(x))


def train(model, place):
    """The loss of each step, and then that of the program for tests."""
    feed = examples()
    ids, lengths, images, labels = (
        static.data(name, [None, *values.shape[1:]], values.dtype) for name, values in feed.items()
    )
    logits = static.nn.fc(model(ids, lengths, images), CLASSES)
    loss = nn.CrossEntropyLoss()(logits, labels)
    program = static.default_main_program()
    test_program = program.clone(for_test=True)
    _, pairs = lode.optimizer.SGD(0.1).minimize(loss)
    executor, random = static.Executor(place), np.random.RandomState(1)
    executor.run(static.default_startup_program())
    trained = {parameter.name for parameter, _ in pairs}
    for parameter in program.all_parameters():
        if parameter.name in trained:
            parameter.set_value(random.uniform(-0.5, 0.5, parameter.shape).astype("float32"))
    programs = [program] * STEPS + [test_program]
    return [executor.run(each, feed, [loss])[0].item() for each in programs]


PADDLE_LOSSES = {
    text_cnn: [1.151046, 1.127156, 1.106612, 1.087796, 1.070049],
    signal_cnn: [1.236081, 1.209767, 1.187679, 1.168899, 1.156062],
    two_way_lstm: [1.003239, 0.985693, 0.969749, 0.955134, 0.941608],
    gru_into_simple_rnn: [1.19556, 1.18738, 1.179612, 1.172235, 1.165231],
    looped_cells: [1.080164, 1.067675, 1.056142, 1.045384, 1.035246],
    written_out_loop: [1.052664, 1.038032, 1.023924, 1.010239, 0.996888],
    branches: [1.102559, 1.081146, 1.059682, 1.036265, 1.009312],
    transformer: [1.079381, 1.066566, 1.060125, 1.056632, 1.054542],
    residual_net: [1.160519, 0.891581, 0.75222, 0.673412, 0.693571],
    upsampler: [1.158108, 1.145396, 1.134496, 1.125034, 1.116739],
}


@pytest.mark.parametrize("model", PADDLE_LOSSES)
@pytest.mark.parametrize("place", ["cpu", "gpu:0"], ids=["cpu", "emulated_gpu"])
def test_losses_are_paddles(graph, model, place):
    np.testing.assert_allclose(train(model, place), PADDLE_LOSSES[model], rtol=5e-5)


@pytest.mark.parametrize("model", [two_way_lstm, looped_cells, residual_net])
def test_a_trained_model_is_saved_without_its_training(graph, model, tmp_path):
    expected, executor = train(model, "cpu")[-1], static.Executor()
    program, feed = static.default_main_program(), examples()
    (op,) = (op for op in program.global_block().ops if op.type == "softmax_with_cross_entropy")
    static.save_inference_model(tmp_path / "model", list(feed), op.output("Loss"), executor)
    loaded, _, fetches = static.load_inference_model(tmp_path / "model", executor)
    (losses,) = executor.run(loaded, feed, fetches)
    assert losses.mean() == pytest.approx(expected, rel=1e-5)


def test_ops_are_spelled_as_paddle_needs_to_run_them(graph):
    x = static.data("x", [None, 2, 4, 4])
    F.adaptive_max_pool2d(x, 1), lode.split(x, 2, -1), x[static.data("i", [], "int64")]
    ops = static.default_main_program().global_block().ops
    last = {op.type: op for op in ops}
    assert last["pool2d"].attr("global_pooling") and last["split"].attr("axis") == 3
    assert last["slice"].attr("infer_flags")[0] == -1
    fills = [op.attr("value") for op in ops if op.type == "fill_constant"]
    assert max(fills) > 2**24 and fills == np.float32(fills).tolist()
