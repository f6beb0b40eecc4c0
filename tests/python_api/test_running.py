import json
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lode
from lode import inference, static

WORDS = [[3, 1, 4], [1, 5]]


@pytest.fixture
def saved(run, tmp_path):
    """The prefix of a guarded classifier, and its results for WORDS."""
    words = static.data("words", [-1, 1], "int64", lod_level=1)
    with static.device_guard("cpu"):
        pooled = static.nn.sequence_pool(static.nn.embedding(words, [6, 4]), "sum")
    probabilities = lode.nn.functional.softmax(static.nn.fc(pooled, 2))
    static.nn.fc(probabilities + static.data("label", [-1, 2]), 1, name="unused")
    expected = run(probabilities, words=WORDS)
    static.save_inference_model(
        tmp_path / "模型 1" / "m", [words], [probabilities], static.Executor()
    )
    return tmp_path / "模型 1" / "m", expected


def test_a_saved_model_loads_pruned_and_guarded(saved):
    prefix, expected = saved
    with static.scope_guard(static.Scope()):
        executor = static.Executor(lode.CUDAPlace(1))
        program, feeds, fetches = static.load_inference_model(str(prefix), executor)
        assert feeds == ["words"] and static.global_scope().find_var("unused.w_0") is None
        np.testing.assert_allclose(
            executor.run(program, {"words": WORDS}, fetches)[0], expected, atol=1e-6
        )
        assert "[cpu: device_guard]" in executor.plan(program, fetches)
        assert "pinned -> gpu:1" in executor.plan(program, fetches)


def test_saving_names_an_input_that_was_left_out(graph, tmp_path):
    x, y = static.data("x", [1]), static.data("y", [1])
    with pytest.raises(ValueError, match="need the input 'y'"):
        static.save_inference_model(tmp_path / "m", [x], [x + y], static.Executor())


def test_a_model_can_be_cut_at_a_computed_variable_and_hold_a_loop(graph, tmp_path):
    middle = lode.exp(static.data("x", [1]))
    static.nn.cond(middle > 0, lambda: middle, lambda: -middle)
    (out,) = static.nn.while_loop(lambda v: v < 100, lambda v: v * middle, [middle])
    static.save_inference_model(tmp_path / "m", [middle], [out], static.Executor())
    assert lode.load(tmp_path / "m")([3]).tolist() == [243]


def test_a_run_sees_what_is_set_in_the_scope(graph):
    out, executor = static.nn.fc(static.data("x", [1, 2]), 1), static.Executor()
    with pytest.raises(RuntimeError, match="'fc_0.w_0'.*run the startup program"):
        executor.run(feed={"x": [[1, 1]]}, fetch_list=[out])
    executor.run(static.default_startup_program())
    stored = static.global_scope().find_var("fc_0.w_0").get_tensor()
    for value in (1, 2):
        stored.set(np.full((2, 1), value, "f"), lode.CPUPlace())
        executor.run(fetch_list=["fc_0.w_0"])[0][:] = 0
        np.from_dlpack(stored)[:] = 0
        assert executor.run(feed={"x": [[1, 1]]}, fetch_list=[out])[0].item() == 2 * value


def test_feeds_are_checked(run):
    out = static.data("x", [None, 2], "int32") + 1
    for feed, message in [
        (np.zeros((1, 2)), "feed 'x': it is float64, but the program takes int32"),
        ([[0.5, 1]], "feed 'x'.*must be int32"),
        ([[1, 2], [3]], "feed 'x'"),
        ([[2**40, 1]], "feed 'x'"),
        ([1, 2, 3], "rank 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            run(out, x=feed)
    on_gpu = lode.from_dlpack(np.array([[1, 2]], "int32")).cuda()
    with pytest.warns(UserWarning, match="no feed 'y'"):
        assert run(out, x=on_gpu, y=1).tolist() == [[2, 3]]


def test_an_endless_run_lets_other_threads_work_and_answers_ctrl_c(run):
    step = static.data("step", [1])
    (out,) = static.nn.while_loop(lambda v: v < 1, lambda v: v + step, [lode.zeros([1])])
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    # A shell starts its background jobs with the signal ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        run(out, step=[0])
    signal.signal(signal.SIGINT, inherited)
    assert run(out, step=[0.5]).item() == 1


def test_load_gives_a_callable_that_threads_share(saved):
    prefix, expected = saved
    model = lode.load(prefix)
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda i: model([WORDS[i % 2]]), range(200)))
    np.testing.assert_allclose(np.concatenate(rows), np.tile(expected, (100, 1)), atol=1e-6)
    np.testing.assert_allclose(model(words=WORDS), model({"words": WORDS}))
    with pytest.raises(ValueError, match=r"takes \['words'\]"):
        model(word=WORDS)
    with pytest.raises(FileNotFoundError):
        lode.load(prefix.with_name("absent"))


def test_a_predictor_and_its_clone_need_no_files(saved):
    prefix, expected = saved
    weights = prefix.with_suffix(".pdiparams").rename(prefix.with_name("any name"))
    config = inference.Config(f"{prefix}.pdmodel", str(weights))
    config.enable_mkldnn()
    original = inference.create_predictor(config)
    shutil.rmtree(prefix.parent)
    predictor = original.clone()
    words, output = (
        predictor.get_input_handle("words"),
        predictor.get_output_handle(predictor.get_output_names()[0]),
    )
    words.set_lod([[0, 3, 9]])
    words.copy_from_cpu(np.array([[3], [1], [4], [1], [5]]))
    with pytest.raises(ValueError, match="feed 'words'.*5 rows"):
        predictor.run()
    words.set_lod([[0, 3, 5]])
    assert predictor.run() and output.shape() == [2, 2]
    np.testing.assert_allclose(output.copy_to_cpu(), expected, atol=1e-6)
    with pytest.raises(RuntimeError, match="'words' has no value yet"):
        original.run()


def test_int8_composes_with_unpadding_and_keeps_chosen_layers(run, tmp_path):
    ids = static.data("ids", [-1, -1], "int64")
    mask = lode.unsqueeze((ids == 0).astype("float32") * -1e4, [1, 2])
    layer = lode.nn.TransformerEncoderLayer(64, 2, 128, dropout=0.0)
    y = layer(lode.nn.Embedding(9, 64)(ids), mask)[:, 0]
    texts = np.array([[1, 2, 3, 0, 0], [4, 5, 6, 7, 8]])
    expected = run(y, ids=texts)
    static.save_inference_model(tmp_path / "m", [ids], [y], static.Executor())
    model = lode.load(tmp_path / "m", precision="int8")
    if "in int8" not in str(model._plan):
        pytest.skip("this CPU has no int8 kernels")
    assert "unpad_encoders" in str(model._plan)
    assert 1e-4 < np.abs(model(texts) - expected).max() < 0.1
    np.testing.assert_array_equal(model(texts)[:1], model(texts[:1, :3]))
    kept = lode.load(tmp_path / "m", precision="int8", keep_fp32=["matmul*"])
    np.testing.assert_allclose(kept(texts), expected, atol=1e-5)
    with pytest.raises(TypeError):
        lode.load(tmp_path / "m", precision="int8", keep_fp32="matmul*")


def test_bf16_is_asked_for_by_load_or_by_config(run, tmp_path):
    x = static.data("x", [-1, 32])
    y = static.nn.fc(x, 32)
    rows = np.random.default_rng(0).uniform(-1, 1, (3, 32)).astype("float32")
    expected = run(y, x=rows)
    static.save_inference_model(tmp_path / "m", [x], [y], static.Executor())
    with pytest.raises(ValueError, match="use one of fp32, bf16, int8"):
        lode.load(tmp_path / "m", precision="fp8")
    model = lode.load(tmp_path / "m", precision="bf16")
    if "in bf16" not in str(model._plan):
        pytest.skip("this CPU has no bfloat16 products")
    assert 1e-5 < np.abs(model(rows) - expected).max() < 0.05
    config = inference.Config(tmp_path / "m")
    config.enable_mkldnn_bfloat16()
    assert config.mkldnn_bfloat16_enabled()
    (got,) = inference.create_predictor(config).run([rows])
    np.testing.assert_array_equal(np.asarray(got), model(rows))


def test_compat_makes_old_paddle_code_run(saved, python):
    prefix, expected = saved
    script = """
import sys, lode, numpy as np
lode.compat.install()
import paddle, paddle.fluid as fluid, paddle.nn.functional
from paddle import inference
from paddle.fluid.core import AnalysisConfig, PaddleTensor, create_paddle_predictor
assert inference is lode.inference and not fluid.is_compiled_with_cuda()
words = fluid.core.PaddleTensor(np.array([3, 1, 4, 1, 5]))
words.lod, words.shape = [[0, 3, 5]], [5, 1]
print(create_paddle_predictor(AnalysisConfig(sys.argv[1])).run([words])[0].data.float_data())
"""
    np.testing.assert_allclose(
        json.loads(python(script, prefix).stdout), expected.ravel(), atol=1e-6
    )


def test_the_command_comes_with_the_package(saved, python):
    done = python("from lode.__main__ import main; main()", "inspect", saved[0])
    assert "words" in done.stdout


def test_a_paddle_script_gives_paddles_results(shared, python):
    got = json.loads(python(shared / "training/small_ops.py", "--framework", "lode").stdout)
    expected = json.loads((shared / "training/small_ops.expected.json").read_text())
    assert got["losses"] == pytest.approx(expected["losses"], rel=1e-4)
    assert got["metric"] == pytest.approx(expected["metric"], rel=1e-4)
