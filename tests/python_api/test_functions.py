"""Each function against NumPy, or against values worked by hand."""

import numpy as np
import pytest

import lode
from lode import static
from lode.nn import functional as F

X = np.random.default_rng(0).uniform(0.1, 0.9, (2, 3, 4)).astype("float32")
N = np.array([[5, -7, 2], [0, 3, 1]])
ROWS = np.array([1, 0, 1])


def check(run, function, expected, feed=X):
    got = run(function(static.data("x", [None, *feed.shape[1:]], feed.dtype)), x=feed)
    assert got.shape == np.shape(expected)
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)
    return got


@pytest.mark.parametrize(
    "expression",
    [
        "x + 1",
        "2 - x",
        "np.float32(2) * x",
        "1 / x",
        "-x",
        "x ** 2",
        "2 ** x",
        "abs(x - 0.5)",
        "x % 0.25",
        "x > 0.5",
        "(x <= 0.5) & ~(x == 0.2)",
        "x[0] @ x[1].T",
        "x[1]",
        "x[-1, 1:]",
        "x[..., ::-1]",
        "x[:, None, 0, 1:4:2]",
        "x[0, 1, 2]",
        "x[:, [2, 0]]",
        "x[x > 0.5]",
        "x.reshape([4, -1])",
        "x.sum(1)",
        "x.astype('float64').mean()",
    ],
)
def test_operators(run, expression):
    check(run, lambda x: eval(expression), eval(expression, {"x": X, "np": np}))


@pytest.mark.parametrize(
    "expression", ["x // 2", "x % 3", "x / 2", "x * 0.5", "x + 2**53", "x != 3", "x | 1"]
)
def test_operators_on_integers(run, expression):
    expected = eval(expression, {"x": N})
    got = check(run, lambda x: eval(expression), expected, N)
    assert got.dtype.kind == expected.dtype.kind and (got == expected).all()


@pytest.mark.parametrize(
    "name",
    [
        "abs", "sign", "square", "sqrt", "reciprocal", "exp", "expm1", "log", "log1p", "log2",
        "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "ceil", "round", "trunc",
        "isnan", "isinf", "isfinite", "sum", "mean", "max", "min", "prod", "cumsum", "argmax",
        "argmin", "sort", "argsort", "tril", "triu", "zeros_like", "ones_like",
    ],
)  # fmt: skip
def test_functions_that_numpy_has(run, name):
    check(run, getattr(lode, name), getattr(np, name)(X))


CASES = {
    "asin": (lode.asin, np.arcsin(X)),
    "rsqrt": (lode.rsqrt, X**-0.5),
    "scale": (lambda x: lode.scale(x, 2, -1, act="relu"), np.maximum(2 * X - 1, 0)),
    "clip": (lambda x: lode.clip(lode.clip(x, 0.2, 0.9), max=0.5), X.clip(0.2, 0.5)),
    "add_n": (lambda x: lode.add_n([x, x, x]), 3 * X),
    "where": (lambda x: lode.where(x > 0.5, x, 0.0), np.where(X > 0.5, X, 0)),
    "matmul": (lambda x: lode.matmul(x, x, transpose_y=True), X @ X.swapaxes(1, 2)),
    "dot": (lambda x: lode.dot(x[0], x[1]), (X[0] * X[1]).sum(-1)),
    "count": (
        lambda x: lode.sum(x > 0.5, [0, 2], keepdim=True),
        (X > 0.5).sum((0, 2), keepdims=True),
    ),
    "any": (lambda x: lode.any(x > 0.8, -1), (X > 0.8).any(-1)),
    "norm": (lambda x: lode.norm(x, 1, 1) + lode.norm(x), X.sum(1) + np.linalg.norm(X)),
    "logsumexp": (lambda x: lode.logsumexp(x, 1), np.log(np.exp(X).sum(1))),
    "topk": (lambda x: lode.topk(x, 2)[1], np.argsort(-X)[..., :2]),
    "full": (lambda x: lode.full(lode.shape(x), 7) + lode.ones([4]), np.full(X.shape, 8)),
    "arange": (lambda x: lode.arange(1, lode.numel(x), 5), np.arange(1, 24, 5)),
    "linspace": (lambda x: lode.linspace(0, 1, 3) * lode.eye(3), np.diag([0, 0.5, 1])),
    "flatten": (lambda x: lode.squeeze(lode.unsqueeze(lode.flatten(x, 1), 0), 0), X.reshape(2, 12)),
    "transpose": (lambda x: lode.transpose(x, [2, 0, 1]), X.transpose(2, 0, 1)),
    "split": (lambda x: lode.concat(lode.split(x, [1, -1], 2)[::-1], -1), np.roll(X, -1, 2)),
    "stack": (lambda x: lode.stack(lode.unstack(x, 1), 0), X.swapaxes(0, 1)),
    "slice": (lambda x: lode.slice(x, [1], [lode.shape(x)[0]], [9]), X[:, 2:]),
    "index": (lambda x: x[lode.assign(np.array(-1))], X[-1]),
    "expand": (
        lambda x: lode.tile(lode.expand(x[:, :1], [-1, 2, -1]), [2]),
        np.tile(X[:, :1], [1, 2, 2]),
    ),
    "roll": (lambda x: lode.roll(lode.flip(x, 0), 1, 1), np.roll(X[::-1], 1, 1)),
    "repeat": (lambda x: lode.repeat_interleave(x, 2), X.repeat(2)),
    "gather": (lambda x: lode.gather(x, lode.assign(ROWS), 2), X[..., ROWS]),
    "take": (lambda x: lode.take_along_axis(x, lode.argsort(x), -1), np.sort(X)),
    "scatter": (lambda x: lode.scatter(x, lode.assign([1]), x[:1]), X[[0, 0]]),
    "nonzero": (lambda x: lode.nonzero(x > 0.5), np.argwhere(X > 0.5)),
    "softmax": (lambda x: F.softmax(x, 1), np.exp(X) / np.exp(X).sum(1, keepdims=True)),
    "leaky_relu": (lambda x: F.leaky_relu(-x), -0.01 * X),
    "hardsigmoid": (F.hardsigmoid, X / 6 + 0.5),
    "softshrink": (F.softshrink, np.maximum(X - 0.5, 0)),
    "one_hot": (lambda x: F.one_hot(lode.assign(ROWS), 2), np.eye(2)[ROWS]),
    "embedding": (lambda x: F.embedding(lode.assign(ROWS), x[0], -3), X[0][ROWS] * ROWS[:, None]),
    "layer_norm": (
        lambda x: F.layer_norm(x, 4, epsilon=0),
        (X - X.mean(-1, keepdims=True)) / X.std(-1, keepdims=True),
    ),
    "normalize": (F.normalize, X / np.linalg.norm(X, axis=1, keepdims=True)),
    "pad": (
        lambda x: F.pad(x, [1, 2], "reflect", data_format="NCL"),
        np.pad(X, [(0, 0), (0, 0), (1, 2)], "reflect"),
    ),
    "mse": (lambda x: F.mse_loss(x[0], x[1]), ((X[0] - X[1]) ** 2).mean()),
    "bce": (
        lambda x: F.binary_cross_entropy_with_logits(x[0], x[1])
        - F.binary_cross_entropy(F.sigmoid(x[0]), x[1]),
        0,
    ),
    "cross_entropy": (
        lambda x: F.cross_entropy(x[0], lode.assign([2, -100, 0])),
        (np.log(np.exp(X[0]).sum(1))[[0, 2]] - X[0, [0, 2], [2, 0]]).sum() / 3,
    ),
    "conv2d": (
        lambda x: F.conv2d(x[None], lode.ones([1, 2, 3, 1]), lode.ones([1]), stride=[1, 2]),
        X.sum((0, 1))[None, None, None, ::2] + 1,
    ),
    "conv2d_transpose": (
        lambda x: F.conv2d_transpose(x[:, None], lode.ones([1, 1, 2, 2]), stride=2)
        - F.interpolate(x[:, None], scale_factor=2),
        np.zeros((2, 1, 6, 8)),
    ),
    "pool": (
        lambda x: F.max_pool2d(x[None], [3, 2]),
        X.reshape(1, 2, 3, 2, 2).max((2, 4))[:, :, None],
    ),
    "adaptive": (lambda x: F.adaptive_avg_pool2d(x[None], 1), X.mean((1, 2), keepdims=True)[None]),
}


@pytest.mark.parametrize("name", CASES)
def test_functions(run, name):
    check(run, *CASES[name])


def test_assigning_to_a_slice_leaves_the_feed_alone(run):
    x, feed = static.data("x", [2, 3, 4]), X.copy()
    y = lode.assign(x)
    y[1, ::2] = 0
    y[0] = y[1] + 1
    expected = X.copy()
    expected[1, ::2] = 0
    expected[0] = expected[1] + 1
    assert (run(y, x=feed) == expected).all() and (feed == X).all()
