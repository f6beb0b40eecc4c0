"""Feeds and fetches on the emulated GPU, and a limit on its memory."""

import numpy as np
import pytest

import lode
from lode import static

GPU = lode.CUDAPlace(0)


def test_a_result_stays_on_the_gpu_and_is_fed_from_there(graph, tmp_path):
    x = static.data("x", [-1], "float32")
    y, z = lode.tanh(x), lode.exp(x)
    executor, values = static.Executor(GPU), np.array([0.5, -1], np.float32)
    left, fetched = executor.run(feed={"x": values}, fetch_list=[y, z], leave_on_gpu=[y])
    assert left.place == GPU
    np.testing.assert_allclose(fetched, np.exp(values), rtol=1e-6)

    static.save_inference_model(str(tmp_path / "m"), [x], [y], executor)
    again = lode.load(tmp_path / "m", place="gpu", leave_on_gpu=True)(left)
    assert again.place == GPU
    last = lode.load(tmp_path / "m")(again)
    np.testing.assert_allclose(last, np.tanh(np.tanh(np.tanh(values))), rtol=1e-6)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_table_that_does_not_fit_trains_on_the_host(graph, sparse):
    ids = static.data("ids", [-1, 1], "int64", lod_level=1)
    rows = static.nn.embedding(ids, [20000, 8], is_sparse=sparse)
    scores = static.nn.fc(static.nn.sequence_pool(rows, "sum"), 1)
    loss = lode.mean(lode.square(scores - 1))
    clip = lode.nn.ClipGradByGlobalNorm(1)
    lode.optimizer.Adam(0.01, lazy_mode=sparse, grad_clip=clip).minimize(loss)

    def losses(executor):
        executor.run(static.default_startup_program())
        return [executor.run(feed={"ids": [[1, 7], [7]]}, fetch_list=loss)[0] for _ in range(4)]

    small = static.Executor(GPU, gpu_memory=100_000)
    assert "with the table 'embedding_0.w_0' of 640.0 kB" in small.plan(fetch_list=loss)
    np.testing.assert_allclose(losses(small), losses(static.Executor()), rtol=1e-4)
    with pytest.raises(MemoryError, match="but may take 10 B"):
        losses(static.Executor(GPU, gpu_memory=10))
