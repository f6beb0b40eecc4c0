"""Each loss and its gradient against numbers that Paddle 2.6.2 gave for the same inputs."""

import numpy as np
import pytest

import lode
from lode import static
from lode.nn import functional as F

RANDOM = np.random.RandomState(0)
FEEDS = {
    "x": RANDOM.normal(size=(4, 3)).astype("float32"),
    "image": RANDOM.normal(size=(2, 3, 2, 2)).astype("float32"),
    "p": np.array([[0.2, 0.8, 0], [1, 0, 0], [0.3, 0.3, 0.4], [0.1, 0.2, 0.7]], "float32"),
    "w": np.array([0.5, 1, 2], "float32"),
    "ids": np.array([2, 0, 1, 2]),
    "gaps": np.array([[2], [-100], [1], [0]]),
    "pixels": RANDOM.randint(3, size=(2, 2, 2)),
}

# An expression of the feeds: the shape and weighted sum of its value, and that sum of its gradient.
CASES = {
    "F.cross_entropy(x, ids)": ((), 0.993636, 0.363027),
    "F.cross_entropy(x, ids, reduction='none')": ((4,), 0.46512, 2.21054),
    "F.cross_entropy(x, gaps)": ((), 1.11775, 0.828697),
    "F.cross_entropy(x, gaps, w)": ((), 1.43717, 1.77782),
    "F.cross_entropy(x, gaps, w, reduction='none')": ((4, 1), 1.21498, 10.5001),
    "F.cross_entropy(x, ids, ignore_index=2)": ((), 1.08408, 0.107932),
    "F.cross_entropy(x, ids, w, 2, 'sum')": ((), 1.89455, 0.0675604),
    "F.cross_entropy(x, p, soft_label=True)": ((), 1.07427, 0.129155),
    "F.cross_entropy(x, p, w, soft_label=True)": ((), 1.10021, 0.0889362),
    "F.cross_entropy(x, ids, label_smoothing=0.2)": ((), 1.07012, 0.33638),
    "F.cross_entropy(x, p, w, label_smoothing=0.2)": ((), 1.14083, 0.136215),
    "F.cross_entropy(F.softmax(x), ids, use_softmax=False)": ((), 0.993636, 0.363027),
    "F.cross_entropy(image, pixels, w, axis=1)": ((), 1.8879, 0.565422),
    "F.softmax_with_cross_entropy(x, gaps)": ((4, 1), -0.863781, 4.12049),
    "F.softmax_with_cross_entropy(x, p, True)": ((4, 1), 0.553698, 0.385199),
    "F.nll_loss(F.log_softmax(x), ids)": ((), 0.993636, 0.363027),
    "F.nll_loss(x, ids, w, ignore_index=0)": ((), -0.942933, -0.0262286),
    "F.nll_loss(image, pixels, w, reduction='none')": ((2, 2, 2), 3.39985, -10.7164),
    "F.mse_loss(x, p)": ((), 0.924568, -0.511984),
    "F.l1_loss(x, p, 'sum')": ((), 9.75386, -31.2048),
    "F.smooth_l1_loss(x, p, delta=0.7)": ((), 0.355623, -0.0611825),
    "F.square_error_cost(x, p)": ((4, 3), -0.96473, -11.2994),
    "F.binary_cross_entropy(F.sigmoid(x), p, w)": ((), 0.972864, -0.155118),
    "F.binary_cross_entropy_with_logits(x, p, w, 'none')": ((4, 3), -1.39386, -5.14107),
    "F.kl_div(x, p)": ((), -0.549262, -0.0144235),
    "F.kl_div(x, p, 'batchmean')": ((), -1.64779, -0.129811),
    "F.log_loss(F.sigmoid(x[:, :1]), p[:, :1])": ((4, 1), 0.341403, 2.06878),
    "F.margin_ranking_loss(x, p, 1 - 2 * p, 0.1)": ((), 0.28622, -0.0496545),
    "F.label_smooth(p, epsilon=0.3) * x": ((4, 3), -1.23491, -2.35949),
    "F.label_smooth(p, w) * x": ((4, 3), -1.60626, -3.46586),
}


def weighted_sum(values):
    return float((values.ravel() * np.cos(np.arange(values.size))).sum())


@pytest.mark.parametrize("place", [lode.CPUPlace(), lode.CUDAPlace(0)], ids=["cpu", "emulated"])
@pytest.mark.parametrize("expression", CASES)
def test_losses_and_gradients(run, expression, place):
    names = [name for name in FEEDS if name in compile(expression, "", "eval").co_names]
    given = {n: static.data(n, [None, *FEEDS[n].shape[1:]], FEEDS[n].dtype) for n in names}
    given[names[0]].stop_gradient = False
    loss = eval(expression, {"F": F, **given})
    (gradient,) = static.gradients(lode.sum(lode.square(loss)), given[names[0]])
    value, slope = run(loss, gradient, place=place, **{name: FEEDS[name] for name in names})
    shape, *sums = CASES[expression]
    assert value.shape == shape
    np.testing.assert_allclose([weighted_sum(value), weighted_sum(slope)], sums, 1e-4, 1e-5)


def test_a_certain_mistake_has_a_finite_gradient(run):
    p, label = static.data("p", [2]), static.data("label", [2])
    p.stop_gradient = False
    loss = F.binary_cross_entropy(p, label, reduction="sum")
    ends = np.array([0, 1], "float32")
    value, slope = run(loss, *static.gradients(loss, p), p=ends, label=1 - ends)
    assert value == 200
    np.testing.assert_allclose(slope, [-1e12, 1e12], rtol=1e-6)


def test_pos_weight_scales_the_cost_of_positive_labels(run):
    """As Paddle documents it. Its 2.6.2 kernel scales another term."""
    x, p, w = (FEEDS[name] for name in "xpw")
    given = [static.data(name, FEEDS[name].shape) for name in "xpw"]
    loss = F.binary_cross_entropy_with_logits(*given[:2], reduction="none", pos_weight=given[2])
    expected = w * p * np.logaddexp(0, -x) + (1 - p) * np.logaddexp(0, x)
    np.testing.assert_allclose(run(loss, x=x, p=p, w=w), expected, rtol=1e-5)


def test_smoothing_takes_any_axis_and_an_unknown_number_of_classes(run):
    image, pixels = static.data("image", [None] * 4), static.data("pixels", [None] * 3, "int64")
    loss = F.cross_entropy(image, pixels, axis=1, label_smoothing=0.3, reduction="none")
    costs = np.log(np.exp(FEEDS["image"]).sum(1, keepdims=True)) - FEEDS["image"]
    picked = np.take_along_axis(costs, FEEDS["pixels"][:, None], 1)[:, 0]
    got = run(loss, image=FEEDS["image"], pixels=FEEDS["pixels"])
    np.testing.assert_allclose(got, 0.7 * picked + 0.3 * costs.mean(1), rtol=1e-5)


def test_accuracy(run):
    p, ids = static.data("p", [None, 3]), static.data("ids", [None, 1], "int64")
    correct, total = lode.zeros([1], "int32"), lode.zeros([], "int32")
    first, second = static.accuracy(p, ids), lode.metric.accuracy(p, ids, 2, correct, total)
    got = run(first, second, correct, total, p=FEEDS["p"], ids=np.array([[0], [0], [2], [0]]))
    assert [value.tolist() for value in got] == [0.5, 0.75, [3], 4]
