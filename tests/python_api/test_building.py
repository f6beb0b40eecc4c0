import inspect
import threading

import numpy as np
import pytest

import lode
from lode import static


def devices(program):
    return [op.attr("op_device") for op in program.global_block().ops]


def test_guards_nest_cancel_and_unwind(graph):
    x = static.data("x", [2])
    with static.device_guard("gpu:1"):
        x = lode.abs(x)
        with static.device_guard(None):
            x = lode.abs(x)
        with pytest.raises(KeyError), static.device_guard("cpu"):
            x = lode.abs(x)
            raise KeyError
        lode.add(x, lode.create_parameter([2], "float32"))
    lode.abs(x)
    assert devices(static.default_main_program()) == ["gpu:1", "", "cpu", "gpu:1", ""]
    assert devices(static.default_startup_program()) == ["gpu:1"]


@pytest.mark.parametrize("device", ["cuda", "GPU", "cpu:0", "gpu:x", "pinned", 0])
def test_other_guards_are_value_errors(device):
    with pytest.raises(ValueError), static.device_guard(device):
        pass


def test_default_programs_and_guards_are_per_thread(graph):
    seen = []

    def build():
        lode.abs(static.data("x", [1]))
        seen.append(devices(static.default_main_program()))

    with static.device_guard("cpu"):
        thread = threading.Thread(target=build)
        thread.start()
        thread.join()
    assert seen == [[""]]
    assert static.default_main_program().global_block().ops == []


def test_an_error_names_the_users_line_and_leaves_the_program_usable(run):
    x = static.data("x", [None, 3])
    with pytest.raises(ValueError) as error:
        line = inspect.currentframe().f_lineno + 1
        lode.nn.functional.linear(x, static.data("w", [4, 2]))
    assert str(error.value).startswith(f"{__file__}:{line}: matmul_v2 of X 'x'")
    with pytest.raises(TypeError, match="'axis' is 'one', but must be an integer"):
        lode.concat([x, x], "one")
    with pytest.raises(ZeroDivisionError):
        static.nn.while_loop(lambda v: lode.sum(v) < 1, lambda v: v + 1 / 0, [x])
    assert run(x + 1, x=[[1, 2, 3]]).tolist() == [[2, 3, 4]]


def test_variables_of_two_programs_do_not_mix(graph):
    x = static.data("x", [1])
    with static.program_guard(static.Program()):
        with pytest.raises(ValueError, match="another Program"):
            x + static.data("x", [1])
        with pytest.raises(ValueError, match="another Program"):
            static.Executor().run(fetch_list=[x])


def test_a_variable_has_no_value_while_building(graph):
    x = static.data("x", [1])
    with pytest.raises(RuntimeError, match="static.nn.cond"):
        bool(x > 0)
    with pytest.raises(RuntimeError, match="no eager execution"):
        x.numpy()


def test_ops_can_be_inspected(graph):
    out = static.nn.fc(static.data("x", [None, 2, 3]), 4, activation="relu")
    ops = static.default_main_program().global_block().ops
    assert [op.type for op in ops] == [
        "flatten_contiguous_range",
        "matmul_v2",
        "elementwise_add",
        "relu",
    ]
    assert (ops[1].input("Y"), ops[1].attr("trans_x")) == (["fc_0.w_0"], False)
    assert ops[-1].output_arg_names == [out.name]
    assert (out.shape, out.dtype, out.lod_level) == ((-1, 4), lode.float32, 0)
    assert [p.name for p in static.default_main_program().all_parameters()] == [
        "fc_0.w_0",
        "fc_0.b_0",
    ]


def test_a_clone_is_independent_and_for_test_turns_training_off(graph):
    x = static.data("x", [None, 1, 1, 1])
    out = static.nn.batch_norm(lode.nn.functional.dropout(x), epsilon=0)
    main, executor, feed = (
        static.default_main_program(),
        static.Executor(),
        {"x": np.ones((50, 1, 1, 1), "f")},
    )
    clone = main.clone(for_test=True)
    with static.program_guard(clone):
        doubled = out * 2
    assert [op.type for op in main.global_block().ops] == ["next_seed", "dropout", "batch_norm"]
    executor.run(static.default_startup_program())
    assert (executor.run(clone, feed, [doubled])[0] == 2).all()
    assert abs(executor.run(main, feed, [out])[0].mean()) < 1e-5


def test_listed_sizes_stay_known_beside_a_variable(run):
    x = static.data("x", [None, 6])
    y = lode.reshape(x, [lode.shape(x)[0], 2, 3])
    assert y.shape == (-1, 2, 3)
    assert run(y, x=np.zeros((5, 6), "f")).shape == (5, 2, 3)


@pytest.mark.parametrize(
    ("initializer", "mean", "deviation"),
    [
        (lode.nn.initializer.Constant(3), 3, 0),
        (lode.nn.initializer.Uniform(0, 12**0.5), 3**0.5, 1),
        (lode.nn.initializer.Normal(1, 2), 1, 2),
        (lode.nn.initializer.TruncatedNormal(0, 1), 0, 0.88),
        (None, 0, (2 / 500) ** 0.5),
        (lode.nn.initializer.XavierNormal(fan_out=100), 0, (2 / 300) ** 0.5),
        (lode.nn.initializer.KaimingUniform(), 0, (2 / 200) ** 0.5),
    ],
)
def test_initializers(run, initializer, mean, deviation):
    lode.seed(1)
    values = run(lode.create_parameter([200, 300], "float32", default_initializer=initializer))
    assert values.std() == pytest.approx(deviation, rel=0.02)
    assert values.mean() == pytest.approx(mean, abs=0.02 * deviation)


def test_the_seed_fixes_parameters_and_each_differs(run):
    weights = []
    for seed in (5, None, 5):
        if seed:
            lode.seed(seed)
        weights.append(lode.create_parameter([8], "float32"))
    first, second, again = run(*weights)
    assert (first == again).all() and (first != second).all()
