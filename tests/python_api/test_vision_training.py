"""A convolutional network, trained to the losses that Paddle 2.6.2 gives from the same start."""

import numpy as np
import pytest

import lode
from lode import static
from lode.nn import functional

LOSSES = [1.220371, 1.155281, 1.042217, 0.901281, 0.753567]
TEST_LOSS = 1.123919


def weights(random, *shape):
    values = random.uniform(-0.5, 0.5, shape).astype("float32")
    return lode.ParamAttr(initializer=lode.nn.initializer.Assign(values))


def conv(random, x, channels, size, groups=1, **options):
    filters = weights(random, channels, x.shape[1] // groups, size, size)
    return static.nn.conv2d(
        x, channels, size, padding=size // 2, groups=groups, param_attr=filters, **options
    )


def network(random):
    images = static.data("images", [-1, 3, 12, 12])
    x = functional.max_pool2d(conv(random, images, 16, 3, act="relu"), 2)
    y = static.nn.batch_norm(conv(random, x, 16, 3, bias_attr=False), act="relu", momentum=0.5)
    y = static.nn.batch_norm(conv(random, y, 16, 3, groups=16), use_global_stats=True)
    x = static.nn.batch_norm(conv(random, x + y, 8, 1, stride=2), act="tanh")
    x = functional.adaptive_avg_pool2d(x, 2)
    logits = static.nn.fc(x, 4, weight_attr=weights(random, 32, 4))
    return images, logits, functional.cross_entropy(logits, static.data("labels", [-1, 1], "int64"))


def train(place):
    random = np.random.default_rng(0)
    images, logits, loss = network(random)
    test = static.default_main_program().clone(for_test=True)
    lode.optimizer.Momentum(0.05, 0.9).minimize(loss)
    executor = static.Executor(place)
    executor.run(static.default_startup_program())
    feed = {
        "images": random.normal(size=(6, 3, 12, 12)).astype("float32"),
        "labels": random.integers(0, 4, (6, 1)),
    }
    losses = [float(executor.run(feed=feed, fetch_list=[loss])[0]) for _ in range(5)]
    return losses, executor, test, feed, (images, logits, loss)


@pytest.mark.parametrize("place", [lode.CPUPlace(), lode.CUDAPlace(0)], ids=["cpu", "gpu"])
def test_losses_are_paddles_and_evaluation_changes_nothing(graph, place):
    losses, executor, test, feed, (_, _, loss) = train(place)
    np.testing.assert_allclose(losses, LOSSES, rtol=1e-4)
    for _ in range(2):
        np.testing.assert_allclose(executor.run(test, feed, [loss])[0], TEST_LOSS, rtol=1e-4)


def test_an_exported_model_keeps_to_the_running_statistics(graph, tmp_path):
    _, executor, test, feed, (images, logits, _) = train(lode.CPUPlace())
    (expected,) = executor.run(test, feed, [logits])
    static.save_inference_model(str(tmp_path / "net"), [images], [logits], executor)
    with static.scope_guard(static.Scope()):
        program, _, fetches = static.load_inference_model(str(tmp_path / "net"), executor)
        for _ in range(2):
            (got,) = executor.run(program, {"images": feed["images"]}, fetches)
            np.testing.assert_allclose(got, expected, atol=1e-5)


def test_the_functional_batch_norm_updates_the_statistics_that_it_is_given(run):
    x = static.data("x", [-1, 1])
    mean, variance = (
        static.create_parameter(
            [1],
            "float32",
            attr=lode.ParamAttr(trainable=False),
            default_initializer=lode.nn.initializer.Constant(start),
        )
        for start in (1.0, 8.0)
    )
    y = functional.batch_norm(x, mean, variance, training=True, momentum=0.75, epsilon=0)
    results = run(y, mean, variance, x=np.array([[3], [7]], "float32"))
    assert [result.ravel().tolist() for result in results] == [[-1, 1], [2], [7]]
