"""Paddle Inference's settings, and models in memory."""

import numpy as np
import pytest

import lode
from lode import inference, static
from lode.inference import Config, DataType, PrecisionType, create_predictor

ROWS = np.array([[1, -2, 3], [0, 1, 0.5]], "float32")


@pytest.fixture
def expected(run, tmp_path):
    """The results for ROWS of the model "m", which has an input that it does not need."""
    x, unused = static.data("x", [-1, 3]), static.data("unused", [1], "int64")
    y = static.nn.fc(x, 2, activation="relu") + 1
    results = run(y, x=ROWS)
    static.save_inference_model(tmp_path / "m", [x, unused], [y], static.Executor())
    return results


def result_of(predictor):
    predictor.get_input_handle("x").copy_from_cpu(ROWS)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def files_of(tmp_path):
    return (tmp_path / "m.pdmodel").read_bytes(), (tmp_path / "m.pdiparams").read_bytes()


def test_a_model_loads_from_memory(expected, tmp_path):
    program, weights = files_of(tmp_path)
    np.testing.assert_allclose(lode.load(program, weights=weights)(x=ROWS), expected, 1e-6)
    config = Config()
    config.set_model_buffer(program + b"more", len(program), weights, len(weights))
    assert config.model_from_memory()
    np.testing.assert_allclose(result_of(create_predictor(Config(config))), expected, 1e-6)
    with pytest.raises(ValueError, match="params buffer has"):
        config.set_model_buffer(program, len(program), weights, len(weights) + 1)


def test_bad_bytes_are_named(expected, tmp_path):
    program, weights = files_of(tmp_path)
    for given, message in [
        ((weights, program), "the program in memory: expected a Paddle program"),
        ((b"", weights), "the program in memory: .*empty"),
        ((program, None), "the weights in memory: there are none"),
        ((program, weights[:-1]), "the weights in memory: .*truncated"),
        ((program, tmp_path / "m.pdiparams"), "both as bytes"),
    ]:
        with pytest.raises((ValueError, RuntimeError), match=message):
            lode.load(given[0], weights=given[1])
    with pytest.raises(MemoryError):
        lode.load(program, weights=weights, max_weights_size=8)


def test_handles_have_types_before_they_have_values(expected, tmp_path):
    pool = inference.PredictorPool(Config(tmp_path, "m"), 2)
    predictor = pool.retrieve(1)
    assert predictor.get_input_names() == ["x", "unused"]
    assert predictor.get_input_handle("unused").type() == DataType.INT64
    assert predictor.get_output_handle(predictor.get_output_names()[0]).type() == DataType.FLOAT32
    np.testing.assert_allclose(result_of(predictor), expected, 1e-6)
    np.testing.assert_allclose(predictor.run([ROWS, np.zeros(1, "int64")])[0], expected, 1e-6)
    sizes = {each.name: inference.get_num_bytes_of_data_type(each) for each in DataType}
    assert (sizes["BOOL"], sizes["BFLOAT16"], sizes["INT64"]) == (1, 2, 8)
    with pytest.raises(IndexError, match="pool of 2"):
        pool.retrieve(-1)


def test_turning_paddles_passes_off_leaves_lodes_on(expected, tmp_path):
    config = Config(tmp_path / "m")
    config.switch_ir_optim(False)
    copy = Config(config)
    copy.switch_ir_optim()
    assert copy.ir_optim() and not config.ir_optim()
    assert "fuse_linear" in create_predictor(config)._model.plan()


@pytest.mark.parametrize(
    "setting",
    [
        lambda config: config.enable_use_gpu(100, 0, PrecisionType.Half),
        lambda config: config.enable_tensorrt_engine(precision_mode=PrecisionType.Int8),
        lambda config: config.enable_custom_device("npu"),
        lambda config: config.enable_quantizer(),
        lambda config: config.set_bfloat16_op({"conv2d"}),
        lambda config: config.pass_builder().append_pass("auto_mixed_precision_pass"),
    ],
)
def test_a_setting_that_would_change_results_is_refused(setting):
    config = Config()
    before = config.summary()
    with pytest.raises(NotImplementedError, match="Lode does not implement"):
        setting(config)
    assert config.summary() == before and not config.pass_builder().all_passes()
