"""Gradients and optimizers, against the same arithmetic in NumPy."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lode
from lode import ParamAttr, optimizer, static
from lode.nn import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue
from lode.nn.initializer import Assign
from lode.optimizer import lr
from lode.regularizer import L1Decay, L2Decay

pytestmark = pytest.mark.usefixtures("graph")


def parameter(name, values, **settings):
    values = np.array(values, "float32")
    attr = ParamAttr(name, Assign(values), **settings)
    return lode.create_parameter(values.shape, "float32", attr=attr)


def stored(name):
    return np.array(static.global_scope().find_var(name).get_tensor())


def started(place=None):
    executor = static.Executor(place)
    executor.run(static.default_startup_program())
    return executor


def train(steps=1, **feeds):
    executor = started()
    for _ in range(steps):
        executor.run(feed=feeds)


def test_gradients_are_none_where_there_is_none(run):
    x, unused, constant = (static.data(name, [2]) for name in ("x", "unused", "constant"))
    assert x.stop_gradient
    x.stop_gradient = unused.stop_gradient = False
    frozen = x * 10
    frozen.stop_gradient = True
    d_x, *others = static.gradients(x * x * constant + frozen, [x, unused, constant])
    assert others == [None, None]
    assert d_x.name == "x@GRAD"
    assert_allclose(run(d_x, x=np.float32([1, 2]), constant=np.float32([3, 5])), [6, 20])


def test_gradients_take_a_start_and_variables_to_leave_out(run):
    w = parameter("w", [1, 2])
    twice, square = w * 2, w * w
    (d_w,) = static.gradients([twice + square], [w], [w * 3], no_grad_set={square.name})
    assert_allclose(run(d_w), [6, 12])


def test_append_backward_gives_the_trainable_parameters():
    b, a = parameter("b", [1]), parameter("a", [1])
    frozen, later = parameter("frozen", [1], trainable=False), parameter("later", [1])
    later.trainable = False
    counter = static.create_global_var([1], 2.0, "float32", persistable=True)
    pairs = static.append_backward((a * b * frozen * later * counter).sum())
    assert [(p.name, g.name) for p, g in pairs] == [("a", "a@GRAD"), ("b", "b@GRAD")]
    names = [each.name for each in static.default_main_program().all_parameters()]
    assert names == ["b", "a", "frozen", "later"]


def adam_step(w, state, t, decay=0.0):
    state["m"] = 0.9 * state.get("m", 0) + 0.1 * 2 * w
    state["v"] = 0.999 * state.get("v", 0) + 0.001 * (2 * w) ** 2
    return decay * w + state["m"] / (1 - 0.9**t) / (np.sqrt(state["v"] / (1 - 0.999**t)) + 1e-8)


def nesterov_step(w, state, t):
    state["v"] = 0.5 * state.get("v", 0) + 2 * w
    return 2 * w + 0.5 * state["v"]


def adagrad_step(w, state, t):
    state["s"] = state.get("s", 3) + (2 * w) ** 2
    return 2 * w / (np.sqrt(state["s"]) + 1e-6)


@pytest.mark.parametrize(
    ("make", "direction"),
    [
        (lambda: optimizer.SGD(0.1), lambda w, *_: 2 * w),
        (lambda: optimizer.SGD(0.1, weight_decay=0.5), lambda w, *_: 2.5 * w),
        (lambda: optimizer.SGD(0.1, weight_decay=L1Decay(1)), lambda w, *_: 2 * w + np.sign(w)),
        (lambda: optimizer.Momentum(0.1, 0.0, rescale_grad=0.5), lambda w, *_: w),
        (lambda: optimizer.Momentum(0.1, 0.5, use_nesterov=True), nesterov_step),
        (lambda: optimizer.Adagrad(0.1, initial_accumulator_value=3), adagrad_step),
        (lambda: optimizer.Adam(0.1), adam_step),
        (lambda: optimizer.AdamW(0.1, weight_decay=0.3), lambda *now: adam_step(*now, 0.3)),
        (lambda: optimizer.AdamW(0.1, apply_decay_param_fun=lambda name: name != "w"), adam_step),
    ],
)
def test_rules(make, direction):
    expected, state = np.array([3.0, -2.0]), {}
    w = parameter("w", expected)
    updates, pairs = make().minimize((w * w).sum())
    assert [op.input("Param") for op in updates] == [["w"]]
    assert [gradient.name for _, gradient in pairs] == ["w@GRAD"]
    train(5)
    for step in range(1, 6):
        expected = expected - 0.1 * direction(expected, state, step)
    assert_allclose(stored("w"), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("clip", "a", "b"),
    [
        (ClipGradByGlobalNorm(6.5), [1.5, 2], 6),
        (ClipGradByGlobalNorm(100), [3, 4], 12),
        (ClipGradByNorm(10), [3, 4], 10),
        (ClipGradByValue(3.5), [3, 3.5], 3.5),
    ],
)
def test_clipping(clip, a, b):
    terms = [
        parameter("a", [0, 0]) * lode.assign(np.float32([3, 4])),
        parameter("b", 0) * 12,
        parameter("free", [0], need_clip=False) * 50,
    ]
    optimizer.SGD(1.0, grad_clip=clip).minimize(lode.add_n([term.sum() for term in terms]))
    train()
    for name, expected in (("a", a), ("b", b), ("free", [50])):
        assert_allclose(-stored(name), expected, rtol=1e-6)


def test_a_parameters_own_settings_win():
    slow = parameter("slow", [1], learning_rate=0.5)
    own = parameter("own", [1], regularizer=L2Decay(3))
    left = parameter("left", [1])
    optimizer.SGD(0.1, [slow, "own"], weight_decay=1.0).minimize((slow + own + left).sum())
    train()
    assert_allclose([stored(name)[0] for name in ("slow", "own", "left")], [0.9, 0.6, 1], 1e-6)


def test_gradients_can_be_changed_before_they_are_applied():
    sgd = optimizer.SGD(1.0)
    pairs = sgd.backward(parameter("w", [1]).sum())
    sgd.apply_gradients([(w, gradient * 3) for w, gradient in pairs])
    train()
    assert stored("w") == -2


def test_state_has_paddles_names_and_its_parameters_guard():
    ids = static.data("ids", [-1], "int64")
    with static.device_guard("cpu"):
        rows = static.nn.embedding(ids, [9, 2], is_sparse=True, param_attr="table")
    with static.device_guard("gpu"):
        loss = static.nn.fc(rows, 1, bias_attr=False).mean()
    updates, _ = optimizer.Adam(lazy_mode=True).minimize(loss)
    found = {op.input("Moment1")[0]: (op.attr("op_device"), op.input("Rows")) for op in updates}
    assert found["fc_0.w_0_moment1_0"] == ("gpu", [])
    assert found["table_moment1_0"][0] == "cpu"
    assert len(found["table_moment1_0"][1]) == 1
    fills = static.default_startup_program().global_block().ops
    guards = {op.output("Out")[0]: op.attr("op_device") for op in fills}
    assert (guards["fc_0.w_0_beta2_pow_acc_0"], guards["table_moment2_0"]) == ("gpu", "cpu")


@pytest.mark.parametrize(("lazy", "moves_again"), [(True, False), (False, True)])
def test_lazy_adam_leaves_unused_rows(lazy, moves_again):
    table = parameter("table", np.zeros((3, 1)))
    rows = lode.nn.functional.embedding(static.data("ids", [-1], "int64"), table, sparse=True)
    optimizer.Adam(0.5, lazy_mode=lazy).minimize(rows.sum())
    executor = started()
    for ids in ([0], [1, 1]):
        executor.run(feed={"ids": np.array(ids)})
    assert (stored("table")[0] < -0.6) == moves_again
    assert stored("table")[1] < 0 == stored("table")[2]


def test_an_untaken_branch_has_a_zero_gradient():
    taken, other = parameter("taken", [1]), parameter("other", [1])
    loss = static.nn.cond(taken > 0, lambda: taken * 2, lambda: other * 3)
    optimizer.SGD(0.25).minimize(loss.sum())
    train()
    assert (stored("taken"), stored("other")) == (0.5, 1)


def test_two_programs_keep_their_own_rates():
    programs = [static.Program(), static.Program()]
    for program, rate in zip(programs, (1.0, 0.25), strict=True):
        with static.program_guard(program):
            optimizer.SGD(rate).minimize(parameter("w", [0]).sum())
    executor = started()
    for program in programs:
        executor.run(program)
    assert stored("w") == -1.25


def test_each_run_uses_the_current_rate():
    schedule = lr.StepDecay(1.0, 2, 0.5)
    scheduled, fixed = optimizer.SGD(schedule), optimizer.SGD(1.0)
    losses = parameter("a", [0]).sum(), parameter("b", [0]).sum()
    scheduled.minimize(losses[0])
    fixed.minimize(losses[1])
    assert static.default_main_program().lr_scheduler is schedule
    executor = started()
    for _ in range(3):
        executor.run()
        schedule.step()
        fixed.set_lr(fixed.get_lr() * 2)
    assert (stored("a"), stored("b"), scheduled.get_lr()) == (-2.5, -7, 0.5)


def test_the_program_may_compute_the_rate():
    rate = static.data("rate", [1])
    optimizer.SGD(rate * 2).minimize(parameter("w", [0]).sum())
    train(rate=np.float32([3]))
    assert stored("w") == -6


@pytest.mark.parametrize(
    ("make", "rates"),
    [
        (lambda: lr.StepDecay(1, 2, 0.5), [1, 1, 0.5, 0.5, 0.25]),
        (lambda: lr.MultiStepDecay(1, [1, 4], 0.5), [1, 0.5, 0.5, 0.5, 0.25]),
        (lambda: lr.ExponentialDecay(1, 0.5), [1, 0.5, 0.25]),
        (lambda: lr.NaturalExpDecay(1, np.log(2)), [1, 0.5, 0.25]),
        (lambda: lr.InverseTimeDecay(6, 1), [6, 3, 2]),
        (lambda: lr.PolynomialDecay(5, 2, 1, 2), [5, 2, 1, 1]),
        (lambda: lr.PolynomialDecay(4, 2, 0, cycle=True), [4, 2, 0, 1, 0]),
        (lambda: lr.PiecewiseDecay([1, 3], [7, 8, 9]), [7, 8, 8, 9]),
        (lambda: lr.NoamDecay(4, 4, 16), [0, 1, 2, 3, 4, 8 / 5**0.5]),
        (lambda: lr.CosineAnnealingDecay(3, 2, 1), [3, 2, 1, 2, 3]),
        (lambda: lr.LambdaDecay(2, lambda epoch: epoch), [0, 2, 4]),
        (lambda: lr.LinearWarmup(lr.ExponentialDecay(8, 0.5), 2, 0, 6), [0, 3, 8, 4, 2]),
    ],
)
def test_schedules_resume_from_their_state(make, rates):
    state = make().state_dict()
    for rate in rates:
        schedule = make()
        schedule.set_state_dict(json.loads(json.dumps(state)))
        assert schedule() == pytest.approx(rate)
        schedule.step()
        state = schedule.state_dict()


def test_reduce_on_plateau():
    schedule, rates = lr.ReduceOnPlateau(8, factor=0.5, patience=1, cooldown=1, min_lr=3), []
    for metric in (5, 4, 4, 4, 9, 4, 4):
        schedule.step(np.float32([metric]))
        rates.append(schedule())
    assert rates == [8, 8, 8, 4, 4, 4, 3]
    assert json.loads(json.dumps(schedule.state_dict()))["best"] == 4


def test_mistakes_are_explained():
    w, x = parameter("w", [1, 2]), static.data("x", [1])
    for attempt, error, text in [
        (lambda: optimizer.SGD().minimize(w), ValueError, "must be one number"),
        (lambda: optimizer.SGD().minimize(x), ValueError, "no trainable parameter"),
        (lambda: optimizer.Adam(beta1=1.0).minimize(w.sum()), ValueError, "beta1 is 1"),
        (lambda: optimizer.SGD().apply_gradients([(w, x)]), ValueError, "the gradient of 'w'"),
        (lambda: optimizer.SGD().apply_gradients([(x, x)]), ValueError, "cannot be trained"),
        (lambda: optimizer.SGD("fast"), TypeError, "a number for the learning rate"),
        (lambda: optimizer.SGD(grad_clip=1.0), TypeError, "ClipGradBy"),
        (lambda: optimizer.SGD().step(), RuntimeError, "call minimize"),
        (lambda: optimizer.SGD(lr.StepDecay(1, 1)).set_lr(1), RuntimeError, "schedule"),
        (lambda: lr.StepDecay(1, 1).set_state_dict({}), RuntimeError, "last_epoch"),
    ]:
        with pytest.raises(error, match=text):
            attempt()
    optimizer.SGD(1.0).minimize(w.sum())
    with pytest.raises(Exception, match="startup"):
        static.Executor().run()
    train()
    assert_allclose(stored("w"), [0, 1])


def test_the_shared_click_model(shared, python):
    folder = shared / "training"
    done = python(folder / "ctr.py", "--framework", "lode")
    got = json.loads(done.stdout.splitlines()[-1])
    expected = json.loads((folder / "ctr.expected.json").read_text())
    assert_allclose(got["losses"][0], expected["losses"][0], rtol=1e-5)
    assert_allclose(got["losses"], expected["losses"], rtol=2e-3)
    assert got["metric"]["auc"] == pytest.approx(expected["metric"]["auc"], abs=0.003)
    assert_allclose(got["metric"]["table_drift"], expected["metric"]["table_drift"], rtol=0.02)
