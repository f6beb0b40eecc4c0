"""What a run keeps in the scope, and what an executor keeps between runs."""

import gc
import weakref

import numpy as np
import pytest

import lode
from lode import optimizer, static
from lode.nn import functional as F
from lode.nn.initializer import Constant

pytestmark = pytest.mark.usefixtures("graph")


def ones(name, shape):
    return static.create_parameter(shape, "float32", name, default_initializer=Constant(1))


def stored(name):
    return np.array(static.global_scope().find_var(name).get_tensor())


def started():
    executor = static.Executor()
    executor.run(static.default_startup_program())
    return executor


def test_a_test_clone_keeps_the_programs_own_writes_and_no_others():
    total, calls, step = (static.create_global_var([1], 0, "float32", name=n) for n in "tcs")
    x = static.data("x", [-1, 1])
    lode.assign(total + x.sum(), total)
    loss = (static.nn.batch_norm(x, moving_mean_name="mean") * ones("w", [1])).mean()
    optimizer.Adam(1 / (step + 1)).minimize(loss)
    optimizer.SGD(0.1).apply_gradients([(ones("by_hand", [1]), x.mean(0))])
    static.nn.cond(x.sum() > 0, lambda: lode.increment(calls), lambda: calls)
    lode.increment(step)
    executor, main = started(), static.default_main_program()
    before = {var.name: stored(var.name) for var in main.list_vars() if var.persistable}
    for _ in range(3):
        executor.run(main.clone(for_test=True), {"x": [[1], [4]]})
    changed = {name: stored(name) for name, old in before.items() if stored(name) != old}
    assert changed == {"t": 15, "c": 3}


def test_feeding_a_parameter_sets_it_unless_the_run_fails():
    y = (static.data("x", [1]) * ones("w", [1])).sum()
    optimizer.SGD(1.0).minimize(y)
    executor = started()
    assert executor.run(feed={"x": [2], "w": [5]}, fetch_list=[y]) == [10]
    assert stored("w") == 3
    for feed in ({"x": [1], "w": [1, 2]}, {"w": [9]}):
        with pytest.raises(ValueError):
            executor.run(feed=feed)
    assert stored("w") == 3


def test_a_variable_that_is_made_persistable_is_left_in_the_scope(tmp_path):
    x, w = static.data("x", [-1, 1], lod_level=1), ones("w", [1])
    hidden = x * w
    x.persistable = hidden.persistable = True
    out = hidden * 3
    (gradient,) = static.gradients([out], [hidden])
    executor = started()
    static.save_inference_model(tmp_path / "m", [x], [out], executor)
    assert lode.load(tmp_path / "m")([[2]]).tolist() == [[6]]
    assert executor.run(feed={"x": [[4, 5]]}, fetch_list=[gradient])[0].tolist() == [[3], [3]]
    assert stored(hidden.name).tolist() == stored("x").tolist() == [[4], [5]]
    static.save(static.default_main_program(), tmp_path / "run")
    static.load(static.default_main_program(), tmp_path / "run")
    with pytest.raises(ValueError, match="must stay persistable"):
        w.persistable = False
    with pytest.raises(ValueError, match="belongs to a loop or a branch"):
        static.nn.cond(w > 0, lambda: setattr(w + 1, "persistable", True))


def test_use_prune_is_refused_only_where_it_would_change_something():
    y = F.dropout(ones("w", [1]), 0).sum()
    optimizer.SGD(1.0).minimize(y)
    started().run(fetch_list=[y], use_prune=True)
    assert stored("w") == 0
    lode.increment(static.create_global_var([1], 0, "float32", name="calls"))
    with pytest.raises(NotImplementedError, match="use_prune.*'calls'"):
        started().run(fetch_list=[y], use_prune=True)


def in_a_loop(look):
    start = [lode.zeros([]), lode.zeros([1, 2])]
    return static.nn.while_loop(lambda i, _: i < 2, lambda i, s: [i + 1, s + look() / 2], start)[1]


def lookup(ids, table):
    return F.embedding(ids, table, sparse=True)


LAZY = {
    "scaled": (lookup, lambda g: (2 * g / lode.full([1], 4)).scale(2)),
    "clipped": (lookup, lambda g: g.clip(-9, 9)),
    "branch": (lambda i, t: static.nn.cond(i[0] >= 0, lambda: lookup(i, t), lambda: t[:1]), None),
    "loop": (lambda i, t: in_a_loop(lambda: lookup(i, t)), None),
    "derived": (lambda i, t: lookup(i, t * 2) / 2, None),
    "shared": (lambda i, t: (lookup(i, t) + t[i]) / 2, None),
}


@pytest.mark.parametrize(("read", "change"), LAZY.values(), ids=LAZY)
def test_lazy_adam_steps_as_with_a_plain_sparse_lookup(read, change):
    ids = static.data("ids", [1], "int64")
    for name, reader in (("plain", lookup), ("other", read)):
        adam = optimizer.Adam(0.1, lazy_mode=True)
        ((table, gradient),) = adam.backward(reader(ids, ones(name, [4, 2])).square().sum())
        adam.apply_gradients(
            [(table, change(gradient) if change and name == "other" else gradient)]
        )
    executor = started()
    for row in (0, 1, 1, 2):
        executor.run(feed={"ids": [row]})
    assert stored("other")[0] == pytest.approx(0.9)
    for suffix in ("", "_moment1_0", "_moment2_0"):
        np.testing.assert_allclose(stored("other" + suffix), stored("plain" + suffix), rtol=1e-6)


def test_a_lazy_table_in_a_branch_that_is_not_taken_stays_as_it_is():
    ids, table = static.data("ids", [1], "int64"), ones("table", [2, 1])
    loss = static.nn.cond(ids == 0, lambda: lookup(ids, table).sum(), lambda: lode.zeros([]))
    optimizer.AdamW(0.1, weight_decay=1, lazy_mode=True).minimize(loss)
    executor = started()
    for row in (0, 1):
        executor.run(feed={"ids": [row]})
    assert stored("table").ravel() == pytest.approx([0.8, 1])


def test_only_the_plans_used_last_are_kept_until_the_executor_is_closed():
    outs, executor = [lode.full([], i) for i in range(20)], static.Executor()
    plans = static.default_main_program()._plans
    executor.run(fetch_list=[outs[0]])
    (first,) = plans.values()
    for i, out in enumerate(outs):
        assert executor.run(fetch_list=[out]) + executor.run(fetch_list=[outs[0]]) == [i, 0]
    assert len(plans) == 8 and any(each is first for each in plans.values())
    executor.close()
    assert not plans


def test_a_dropped_program_is_freed_and_its_parameters_are_still_filled():
    with static.program_guard(static.Program()):
        ones("w", [1])
        program = weakref.ref(static.default_main_program())
    gc.collect()
    started()
    assert program() is None and stored("w") == 1


BUSY_AT_EXIT = """
import threading, time, numpy, lode
from lode import static
lode.enable_static()
x, executor = static.data("x", [1]), static.Executor(max_trips=10**12)
(end,) = static.nn.while_loop(lambda v: v < 1, lambda v: v + x, [x])
main, tensor = static.default_main_program(), lode.from_dlpack(numpy.ones(9))
def forever(work):
    while True:
        work()
for work in (
    lambda: executor.run(main, {"x": [1]}, [end]),
    lambda: executor.run(main, {"x": [0]}, [end]),
    tensor.cpu,
    lambda: static.nn.cond(lode.ones([]) > 0, lambda: time.sleep(0.001)),
):
    threading.Thread(target=forever, args=[work], daemon=True).start()
class SlowToEnd:
    def __del__(self, sleep=time.sleep):
        sleep(0.15)
slow = time.slow = SlowToEnd()
time.sleep(0.1)
"""


def test_a_process_exits_quietly_beside_busy_daemon_threads(python):
    assert python(BUSY_AT_EXIT).stderr == ""
