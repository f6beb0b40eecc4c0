import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import distributed_job as job
import numpy as np
import pytest

import lode
from lode import static

LODE = Path(lode.__file__).parents[2] / "bin" / "lode"
# Shared memory and loopback alone, on however few cores.
MPIRUN = shlex.split(
    "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --stdin none --mca pml ob1 "
    "--mca btl self,vader --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo "
    "--mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0"
)


def launch(ranks, *command, fails=False):
    """With no ranks, runs the command without MPI."""
    start = [*MPIRUN, "-n", str(ranks)] if ranks else []
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [*start, *map(str, command)], capture_output=True, text=True, timeout=120, env=environment
    )
    assert (done.returncode != 0) == fails, done.stderr
    return done


def run_job(ranks, name, folder, fails=False):
    done = launch(ranks, sys.executable, "-B", job.__file__, name, folder, fails=fails)
    if fails:
        return done.stderr
    return [json.loads((folder / f"rank{r}.json").read_text()) for r in range(ranks or 1)]


def assert_same_state(prefix, other):
    got, expected = static.load_program_state(prefix), static.load_program_state(other)
    assert got.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(got[name], value, rtol=1e-4, atol=2e-5, err_msg=name)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    return folder, run_job(0, "train", folder)[0]


@pytest.mark.parametrize("ranks", [2, 3])
def test_uneven_and_empty_shares_train_as_one_process_does(ranks, alone, tmp_path):
    folder, expected = alone
    reports = run_job(ranks, "train", tmp_path)
    for name in [*job.MODELS, "emulated"]:
        for report in reports:
            np.testing.assert_allclose(report[name], expected[name], rtol=2e-5, err_msg=name)
        assert_same_state(tmp_path / name, folder / name)
    assert [report["rows"] for report in reports] == {2: [12, 11], 3: [8, 8, 7]}[ranks]


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="a sanitizer keeps freed memory")
def test_no_rank_holds_a_whole_table_or_sends_more_than_its_ids_need(tmp_path):
    shards, table = 3 * 32e6 / 3, 32e6
    (whole := tmp_path / "whole").mkdir()
    first, second = run_job(0, "large", whole), run_job(0, "large", whole)
    for report in run_job(3, "large", tmp_path):
        assert report["loss"] == pytest.approx(first[0]["loss"], rel=1e-5)
        assert shards * 0.9 < report["peak"] < shards + table * 2 / 3
        assert 0 < report["sent"] < 5000
    for report in run_job(2, "large", tmp_path):
        assert report["loss"] == pytest.approx(second[0]["loss"], rel=1e-5)
        assert report["peak"] < shards * 3 / 2 + table * 2 / 3


def test_a_checkpoint_that_one_rank_cannot_write_never_appears(tmp_path):
    job.Trainer(job.click).save(tmp_path / "initial")
    for error in run_job(3, "full_disk", tmp_path):
        assert re.search("rank 1: .*File too large", error)
    assert_same_state(tmp_path / "model", tmp_path / "initial")
    assert len(list(tmp_path.glob("model.*"))) == 1 + 3


def test_a_rank_that_is_killed_ends_the_job_and_spoils_no_checkpoint(tmp_path):
    job.Trainer(job.click).save(tmp_path / "initial")
    assert re.search("rank 1 .* signal 9", run_job(3, "dies", tmp_path, fails=True))
    assert_same_state(tmp_path / "model", tmp_path / "initial")


def test_an_exception_on_one_rank_ends_the_job(tmp_path):
    assert "this rank's data is unreadable" in run_job(2, "raises", tmp_path, fails=True)


class TestCommand:
    @pytest.fixture(autouse=True)
    def files(self, tmp_path):
        self.folder, self.initial = tmp_path, tmp_path / "initial"
        job.Trainer(job.click).save(self.initial)
        # Batches of 5 leave one example over.
        self.examples = [each for step in range(4) for each in job.examples(step)]

    def train(self, ranks, checkpoint, *flags, fails=False):
        data = self.folder / "data.jsonl"
        lines = [{"feeds": {k: [v] for k, v in each.items()}} for each in self.examples]
        data.write_text("".join(json.dumps(line) + "\n" for line in lines))
        command = [LODE, "train", self.initial, "--input", data, "--eval", data, "--batch", 5]
        command += ["--json", "--threads", 1, "--checkpoint", self.folder / checkpoint, *flags]
        done = launch(ranks, *command, *["--distributed"] * (ranks > 0), fails=fails)
        self.errors = done.stderr
        steps = [json.loads(line) for line in done.stdout.splitlines()]
        return [[step["step"], step["loss"], step.get("eval", step)["loss"]] for step in steps]

    def test_any_number_of_ranks_resumes_what_any_other_saved(self):
        expected = self.train(0, "alone", "--epochs", 4)
        got = []
        for epochs, ranks in enumerate([3, 2, 0, 2], start=1):
            got += self.train(ranks, "shared", "--epochs", epochs, "--resume")
        np.testing.assert_allclose(got, expected, rtol=2e-5)
        assert_same_state(self.folder / "shared", self.folder / "alone")

    @pytest.mark.parametrize(
        ("bad", "cause"),
        [({"a": [99]}, "line.* 14.*id 99 .* table's 23 rows"), ({"x": ["?"]}, "line 14.*'x'")],
    )
    def test_a_bad_example_ends_the_job_with_its_line(self, bad, cause):
        self.train(0, "alone", "--no-shuffle", "--steps", 2)
        self.examples[13].update(bad)
        self.train(3, "shared", "--no-shuffle", "--checkpoint-every", 1, fails=True)
        assert re.search(cause, self.errors)
        assert_same_state(self.folder / "shared", self.folder / "alone")

    def test_a_job_saves_by_time_and_on_a_signal(self):
        self.train(0, "alone", "--steps", 1)
        command = [LODE, "train", self.initial, "--input", self.folder / "data.jsonl", "--json"]
        command += ["--epochs", 10**9, "--distributed", "--checkpoint-seconds", 0.001]
        script = 'echo $$ >&2; exec "$@"'
        start = [*MPIRUN, "-n", "2", "sh", "-c", script, "sh", *map(str, command)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(start, **pipes) as launcher:
            rank = int(launcher.stderr.readline())
            while not (self.folder / "initial-trained.lodeckpt").exists():
                assert launcher.stdout.readline()
            os.kill(rank, signal.SIGTERM)
            launcher.stdout.read()
            steps = int(re.search(r"saved step (\d+)", launcher.stderr.read())[1])
        resumed = self.train(0, "initial-trained", "--resume", "--steps", steps + 1)
        assert [step for step, *_ in resumed] == [steps + 1]

    def test_a_sharded_table_is_not_exported(self):
        self.train(2, "shared", "--export", self.folder / "out", "--export-fetch", "x", fails=True)
        assert "give the checkpoint to `lode export`" in self.errors


def plan_of(build, tmp_path, fails=False):
    job.Trainer(build).save(tmp_path / "model")
    done = launch(0, LODE, "plan", tmp_path / "model", "--ranks", 4, "--json", fails=fails)
    return done.stderr if fails else json.loads(done.stdout)


def test_the_plan_shows_one_exchange_for_a_table_and_buckets_amid_the_backward_pass(tmp_path):
    plan = plan_of(lambda: job.click(hidden=600), tmp_path)
    kernels = [step.get("kernel") for step in plan["steps"]]
    sent = [(s["kernel"], s["bytes"]) for s in plan["steps"] if s["kind"] == "communicate"]
    # Counts, two ids, their rows, and the gradients of those.
    assert [size for kernel, size in sent if kernel == "all_to_all"] == [32, 16, 32, 32]
    buckets = [size for kernel, size in sent if kernel == "start_all_reduce"]
    assert len(buckets) == 2
    assert sum(buckets) == 4 * (12 * 600 + 601 * 600 + 601 * 2)
    overlapped = kernels[kernels.index("start_all_reduce") : kernels.index("finish_all_reduce")]
    assert "tanh_backward" in overlapped


def test_a_sparse_table_that_cannot_be_sharded_is_named(tmp_path):
    def build():
        found = job.lookup(static.data("ids", [-1, 1], "int64"))
        (table,) = static.default_main_program().all_parameters()
        lode.optimizer.SGD(0.1).minimize(lode.mean(found) + lode.sum(table))

    job.Trainer(build).save(tmp_path / "model")
    done = launch(0, LODE, "plan", tmp_path / "model", "--ranks", 2)
    assert "every rank keeps all of the table 'table'" in done.stderr
