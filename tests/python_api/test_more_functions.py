"""Linear algebra, searches, diagonals and unpooling, against NumPy or values worked by hand."""

import numpy as np
import pytest

import lode
from lode import geometric, linalg, static
from lode.nn import functional as F

X = np.random.default_rng(0).uniform(0.1, 0.9, (2, 3, 3)).astype("float32") + np.eye(3, dtype="f")
N = np.array([3, 3, 0, 3, 1, 1])
IMAGE = np.array([[[[1, 5, 2, 0], [3, 4, 8, 6]]]], "float32")
KEPT = IMAGE * np.isin(IMAGE, [5, 8])
UPPER = np.triu(X)


def constant(values, dtype="float32"):
    return lode.assign(np.array(values, dtype))


def unpooled(pool, unpool, x, window):
    return unpool(*pool(x, window, return_mask=True), window)


CASES = {
    "inv": (X, linalg.inv, np.linalg.inv(X)),
    "det": (X, linalg.det, np.linalg.det(X)),
    "slogdet": (X, linalg.slogdet, np.linalg.slogdet(X)),
    "cholesky": (X @ X.swapaxes(1, 2), linalg.cholesky, np.linalg.cholesky(X @ X.swapaxes(1, 2))),
    "solve": (X, lambda x: linalg.solve(x, x * x), np.linalg.solve(X, X * X)),
    "triangular_solve": (X, lambda x: linalg.triangular_solve(x, x), np.linalg.solve(UPPER, X)),
    "matrix_power": (X, lambda x: x.matrix_power(-2), np.linalg.matrix_power(X, -2)),
    "multi_dot": (X, lambda x: linalg.multi_dot([x[0], x[1], x[0, 0]]), X[0] @ X[1] @ X[0, 0]),
    "kron": (X, lambda x: lode.kron(x, x[0]), np.kron(X, X[0])),
    "cross": (X, lambda x: lode.cross(x, x * x, -1), np.cross(X, X * X)),
    "dist": (X, lambda x: lode.dist(x, x * 2), np.linalg.norm(X)),
    "trace": (X, lambda x: x.trace(1, 1, 2), X.trace(1, 1, 2)),
    "diagonal": (X, lambda x: lode.diag_embed(x.diagonal(0, 1, 2)), X * np.eye(3)),
    "tril_indices": (X, lambda x: lode.tril_indices(3, 2, -1), np.tril_indices(3, -1, 2)),
    "triu_indices": (X, lambda x: lode.triu_indices(3), np.triu_indices(3)),
    "logspace": (X, lambda x: lode.logspace(0, 2, 3), [1, 10, 100]),
    "randperm": (X, lambda x: lode.randperm(5).sort(), range(5)),
    "isclose": (X, lambda x: lode.isclose(x, x * x, 0.5, 0.1), np.isclose(X, X * X, 0.5, 0.1)),
    "allclose": (X, lambda x: lode.allclose(x, x + 1e-7), True),
    "logcumsumexp": (X, lode.logcumsumexp, np.log(np.exp(X).cumsum())),
    "cummax": (X, lambda x: x.cummax(1)[0], np.maximum.accumulate(X, 1)),
    "cummin": (N, lambda x: x.cummin()[1], [0, 1, 2, 2, 2, 2]),
    "kthvalue": (X, lambda x: x.kthvalue(2)[1], np.argsort(X)[..., 1]),
    "mode": (N, lambda x: lode.stack(x.mode()), [3, 3]),
    "unique": (N, lambda x: lode.stack(x.unique(return_counts=True)), [[0, 1, 3], [1, 2, 3]]),
    "unique_consecutive": (N, lambda x: x.unique_consecutive(True)[1], [0, 0, 1, 2, 3, 3]),
    "bincount": (N, lode.bincount, np.bincount(N)),
    "histogram": (X, lambda x: x.histogram(4, 0, 2), np.histogram(X, 4, (0, 2))[0]),
    "bucketize": (X, lambda x: x.bucketize(constant([0.5, 1])), np.searchsorted([0.5, 1], X)),
    "segment_max": (X, lambda x: geometric.segment_max(x, constant([0, 0], "int64")), [X.max(0)]),
    "put_mean": (
        IMAGE[0, 0],
        lambda x: x.put_along_axis(constant([[0, 0]], "int64"), 4.0, 1, "mean"),
        [[3, 5, 2, 0], [11 / 3, 4, 8, 6]],
    ),
    "rrelu": (X, lambda x: F.rrelu(-x, 0.2, 0.4, training=False), X * -0.3),
    "maxout": (IMAGE, lambda x: F.maxout(x, 2, -1), [[[[5, 2], [4, 8]]]]),
    "fold": (IMAGE[0], lambda x: F.fold(x, [1, 5], [1, 2]), [[[[1, 8, 6, 8, 6]]]]),
    "max_unpool1d": (
        IMAGE[0],
        lambda x: unpooled(F.max_pool1d, F.max_unpool1d, x, 4),
        KEPT[0],
    ),
    "max_unpool2d": (IMAGE, lambda x: unpooled(F.max_pool2d, F.max_unpool2d, x, 2), KEPT),
    "max_unpool3d": (
        IMAGE[None],
        lambda x: unpooled(F.max_pool3d, F.max_unpool3d, x, [1, 2, 2]),
        KEPT[None],
    ),
    "adaptive_mask": (IMAGE, lambda x: F.adaptive_max_pool2d(x, [1, 2], True)[1], [[[[1, 6]]]]),
    "conv3d": (
        IMAGE[None],
        lambda x: F.conv3d(x, x, constant([1])),
        [[[[[(IMAGE**2).sum() + 1]]]]],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_function(run, name):
    feed, function, expected = CASES[name]
    x = static.data("x", [None, *feed.shape[1:]], feed.dtype)
    got, _ = run(function(x), x, x=feed)
    assert got.shape == np.shape(expected)
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-6)


def test_ctc_loss_takes_padded_or_ragged_batches(run):
    logits, labels = np.zeros((3, 1, 3), "float32"), np.array([[1, 2]], "int32")
    lengths = constant([3], "int64"), constant([2], "int64")
    padded = F.ctc_loss(lode.assign(logits), lode.assign(labels), *lengths)
    x, y = static.data("x", [None, 3], lod_level=1), static.data("y", [None, 1], "int32", 1)
    feeds = {
        "x": lode.create_lod_tensor(logits[:, 0], [[3]]),
        "y": lode.create_lod_tensor(labels.T.copy(), [[2]]),
    }
    # Five of the 27 paths spell the two labels.
    np.testing.assert_allclose(
        run(padded, F.ctc_loss(x, y, None, None), **feeds), [np.log(27 / 5) / 2] * 2, rtol=1e-6
    )


def test_a_test_clone_stops_drawing_the_slopes_of_rrelu(run):
    y = F.rrelu(static.data("x", [100]), 0.25, 0.75)
    feed = {"x": -np.ones(100, "float32")}
    assert len(np.unique(run(y, **feed))) > 90
    clone = static.default_main_program().clone(for_test=True)
    np.testing.assert_array_equal(static.Executor().run(clone, feed, [y])[0], [-0.5] * 100)
