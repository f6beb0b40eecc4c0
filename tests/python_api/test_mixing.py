"""A job gives what one process does, however its ops mix the examples of a batch."""

import pickle
import sys

import mixing_job as job
import numpy as np
import pytest
from test_distributed import launch, plan_of

import lode
from lode import static


def run_job(ranks, name, folder):
    launch(ranks, sys.executable, "-B", job.__file__, name, folder)
    return [pickle.loads((folder / f"rank{r}").read_bytes()) for r in range(ranks)]


@pytest.fixture(scope="module")
def alone():
    return job.cases()


@pytest.fixture(scope="module", params=[2, 3])
def ranks(request, tmp_path_factory):
    return run_job(request.param, "cases", tmp_path_factory.mktemp("ranks"))


@pytest.mark.parametrize("case", job.CASES)
def test_ranks_equal_one_process(case, ranks, alone):
    value, loss = alone[case]
    values = [rank[case][0] for rank in ranks]
    for got in values if case in job.WHOLE else [np.concatenate(values)]:
        np.testing.assert_allclose(got, value, rtol=1e-4, atol=2e-5, strict=True)
    for rank in ranks:
        np.testing.assert_allclose(rank[case][1], loss, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("case", [*job.APART, "softmax"])
def test_only_ops_that_mix_examples_gather(case, tmp_path):
    assert ("all_gather" in str(plan_of(lambda: job.build(case), tmp_path))) == (case in job.MIXED)


def test_shares_that_are_not_parts_of_one_batch_are_refused(tmp_path):
    for setting, summed, gathered in run_job(2, "disagreements", tmp_path):
        assert "input 'rate' has a fixed shape, so it must be the same on every rank" in setting
        assert "has another shape on some rank" in summed
        assert "rank 1 has shape [1, 2] and an earlier one [1, 1]" in gathered


def test_a_maximum_over_a_sharded_table_is_refused(tmp_path):
    def build():
        job.build("dropout")
        lode.max(static.default_main_program().all_parameters()[0])

    assert "reduce_max needs all of 'embedding_0.w_0'" in plan_of(build, tmp_path, fails=True)


def test_lamb_is_refused_for_a_sharded_table(tmp_path):
    def build():
        rows = static.nn.embedding(static.data("ids", [-1], "int64"), [50, 2], is_sparse=True)
        lode.optimizer.Lamb().minimize(rows.mean())

    assert "Lamb needs the norm of all of 'embedding_0.w_0'" in plan_of(build, tmp_path, fails=True)


def test_mpi_may_be_the_applications(tmp_path, alone):
    for _, loss in run_job(2, "beside_the_applications_mpi", tmp_path):
        np.testing.assert_allclose(loss, alone["softmax"][1], rtol=1e-4)


def test_mpich_gives_what_open_mpi_does(tmp_path, alone):
    start = ["mpirun.mpich", "-launcher", "fork", "-n", "2"]
    launch(0, *start, sys.executable, "-B", job.__file__, "cases", tmp_path)
    for rank in range(2):
        for case, result in pickle.loads((tmp_path / f"rank{rank}").read_bytes()).items():
            np.testing.assert_allclose(result[1], alone[case][1], rtol=1e-4, atol=2e-5)


def test_an_unknown_launcher_is_refused(monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    join = "import lode; lode.distributed.init_parallel_env()"
    errors = launch(0, sys.executable, "-c", join, fails=True).stderr
    assert "SLURM_STEP_NUM_TASKS says that this is one of 4 processes" in errors
