import numpy as np
import pytest

import lode
from lode import nn, static
from lode.nn import functional as F


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        shared = nn.Linear(2, 2)
        self.body = nn.Sequential(("first", shared), ("drop", nn.Dropout(1)), ("again", shared))
        self.heads = nn.LayerList([nn.BatchNorm1D(2)]).append(nn.Linear(2, 1, bias_attr=False))
        self.shift = self.create_parameter([2], is_bias=True)
        self.gains = nn.ParameterList([self.create_parameter([1])])

    def forward(self, x):
        self.last = self.body(x) + self.shift
        return self.last


def test_members_have_paddles_names_and_order(graph):
    net = Net()
    net(static.data("x", [1, 2]))
    assert [(key, parameter.name) for key, parameter in net.named_parameters()] == [
        ("shift", "net_0.b_0"),
        ("body.first.weight", "linear_0.w_0"),
        ("body.first.bias", "linear_0.b_0"),
        ("heads.0.weight", "batch_norm1d_0.w_0"),
        ("heads.0.bias", "batch_norm1d_0.b_0"),
        ("heads.0._mean", "batch_norm1d_0.w_1"),
        ("heads.0._variance", "batch_norm1d_0.w_2"),
        ("heads.1.weight", "linear_1.w_0"),
        ("gains.0", "net_0.w_0"),
    ]
    names = [name for name, _ in net.named_sublayers()]
    assert names == ["body", "body.first", "body.drop", "heads", "heads.0", "heads.1", "gains"]
    assert len(net.body) == 3 and net.body[-1] is net.body["first"]
    assert len(net.parameters(include_sublayers=False)) == 1
    *_, (key, last) = nn.LSTM(2, 3, 2, "bidirect").named_parameters()
    assert (key, last.name, last.shape) == ("bias_hh_l1_reverse", "lstm_cell_3.b_1", (12,))


def test_eval_affects_the_calls_that_follow(graph):
    net, x, executor = Net(), static.data("x", [1, 2]), static.Executor()
    dropped = net(x)
    net.eval()
    kept = net(x)
    executor.run(static.default_startup_program())
    missing, unknown = net.set_state_dict({"body.first.weight": 2 * np.eye(2), "other": 0})
    assert "shift" in missing and unknown == ["other"]
    results = executor.run(feed={"x": [[1, 2]]}, fetch_list=[dropped, kept])
    assert [result.tolist() for result in results] == [[[0, 0]], [[4, 8]]]


def test_first_values_are_spread_as_in_paddle(run):
    lode.seed(1)
    layers = nn.Linear(100, 60), nn.Conv2D(20, 40, 5, groups=2), nn.GRUCell(50, 36)
    weights = run(*(layer.parameters()[0] for layer in layers))
    expected = [(2 / 160) ** 0.5, (2 / 500) ** 0.5, 1 / 6 / 3**0.5]
    np.testing.assert_allclose([weight.std() for weight in weights], expected, rtol=0.05)


def test_dropout_between_recurrent_layers_is_for_training_only(graph):
    lode.seed(1)
    x, lstm, executor = lode.ones([2, 3, 4]), nn.LSTM(4, 8, 2, dropout=0.5), static.Executor()
    trained, _ = lstm(x)
    lstm.eval()
    evaluated, _ = lstm(x)
    executor.run(static.default_startup_program())
    noisy, plain = executor.run(fetch_list=[trained, evaluated])
    (tested,) = executor.run(static.default_main_program().clone(True), fetch_list=[trained])
    np.testing.assert_allclose(tested, plain, atol=1e-6)
    assert np.abs(noisy - plain).max() > 1e-3


def test_two_optimizers_each_move_their_own_layer(graph):
    maker, judge, executor = nn.Linear(2, 2), nn.Linear(2, 1), static.Executor()
    made = maker(lode.ones([1, 2]))
    judged, fooled = judge(made.detach()).mean(), -judge(made).mean()
    judging = static.default_main_program()
    making = judging.clone()
    lode.optimizer.SGD(1.0).minimize(judged)
    with static.program_guard(making):
        lode.optimizer.SGD(1.0, parameters=maker.parameters()).minimize(fooled)
    executor.run(static.default_startup_program())
    (gradient,) = executor.run(static.CompiledProgram(judging), fetch_list=[judge.bias.grad_name])
    assert gradient.tolist() == [1] and not np.array(maker.bias.get_value()).any()
    executor.run(making)
    assert np.array(judge.bias.get_value()).tolist() == [-1]
    np.testing.assert_allclose(maker.bias.get_value(), np.array(judge.weight.get_value())[:, 0])


X = np.random.RandomState(0).uniform(-1, 1, (3, 4)).astype("float32")


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda x: x.var(), X.var(ddof=1)),
        (lambda x: x.std(0, unbiased=False, keepdim=True), X.std(0, keepdims=True)),
        (lambda x: x.amax(1) - x.amin(1), np.ptp(X, 1)),
        (lambda x: x.cumprod(1), X.cumprod(1)),
        (lambda x: x.unsqueeze(0).moveaxis(2, 0), np.moveaxis(X[None], 2, 0)),
        (lambda x: x.masked_fill(x[0] > 0, 7), np.where(X[0] > 0, 7, X)),
        (lambda x: x.lerp(-x, 0.25), X / 2),
        (lambda x: lode.outer(x.mv(x[0]), x.diag()), np.outer(X @ X[0], np.diag(X))),
        (lambda x: lode.addmm(x[0], x.t(), x, 2, 3), 2 * X[0] + 3 * X.T @ X),
        (lambda x: x.index_sample(x.argmax(1, keepdim=True)), X.max(1, keepdims=True)),
        (lambda x: static.setitem(x, 0, x[1]) - x, X[[1, 1, 2]] - X),
        (lambda x: F.glu(x), X[:, :2] / (1 + np.exp(-X[:, 2:]))),
        (lambda x: nn.LeakyReLU(0.5)(x), np.maximum(X, X / 2)),
        (lambda x: nn.L1Loss(reduction="sum")(input=x, label=x * 2), np.abs(X).sum()),
    ],
)
def test_functions_agree_with_numpy(run, build, expected):
    np.testing.assert_allclose(run(build(static.data("x", [None, 4])), x=X), expected, atol=1e-6)


def test_random_integers_and_channels(run):
    lode.seed(1)
    integers, coins, images = run(
        lode.randint(-2, 3, [200]),
        lode.bernoulli(lode.full([1000], 0.2)),
        nn.Dropout2D()(lode.ones([4, 8, 2, 2])),
    )
    assert set(integers) == {-2, -1, 0, 1, 2} and coins.mean() == pytest.approx(0.2, abs=0.05)
    assert set(images.sum(axis=(2, 3)).ravel()) == {0, 8}


def test_set_device_is_the_default_of_executors():
    try:
        assert lode.set_device("gpu") == static.Executor().place == static.cuda_places()[0]
    finally:
        lode.set_device("cpu")
    assert static.Executor().place == static.cpu_places()[0]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: nn.ReLU(inplace=True), "ReLU: .*inplace"),
        (lambda: nn.Sequential([nn.ReLU(), nn.ReLU(), nn.ReLU()]), "must be a Layer"),
        (lambda: nn.Conv2D(3, 4, 1, groups=2), "must divide the 3 channels"),
        (lambda: nn.LSTM(2, 2, direction="back"), "direction is 'back'"),
        (lambda: nn.GRU(2, 2)(static.data("x", [1, 1, 3])), "test_layer_classes.py.*hidden_size"),
        (lambda: nn.MultiHeadAttention(6, 4), "must divide embed_dim"),
        (lambda: nn.Linear(2, 2).weight.set_value([1]), r"has shape \(2, 2\)"),
        (lambda: nn.Linear(2, 2).weight.get_value(), "run the startup program"),
    ],
)
def test_mistakes_are_named(graph, attempt, message):
    with pytest.raises((TypeError, ValueError), match=message):
        attempt()
