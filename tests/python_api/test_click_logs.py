"""Metrics, and `lode train` and `lode run` on data files."""

import gzip
import json
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from test_distributed import LODE, launch

import lode
from lode import static
from lode.io import FileDataset, hash_ids


def exact_auc(scores, labels):
    above = scores[labels == 1][:, None] - scores[labels == 0]
    return np.mean((above > 0) + (above == 0) / 2)


def test_metrics_add_up_until_their_state_is_cleared(graph):
    score, label = static.data("score", [-1, 1]), static.data("label", [-1, 1], "int64")
    overall, latest, counts = static.auc(score, label, slide_steps=2)
    sums = static.ctr_metric_bundle(score, label.astype("float32"))
    assert [count.name for count in counts] == [f"_generated_var_{i}" for i in range(4)]
    executor, random = static.Executor(), np.random.default_rng(1)
    executor.run(static.default_startup_program())
    scores = random.integers(0, 65, (4, 50, 1)).astype("float32") / 64
    labels = (random.random(scores.shape) < scores).astype("int64")

    def step(i):
        feed = {"score": scores[i], "label": labels[i]}
        return executor.run(feed=feed, fetch_list=[overall, latest, *sums])

    for i in range(4):
        if i == 2:  # A step that fails counts nothing.
            with pytest.raises(ValueError, match="must be a probability"):
                executor.run(feed={"score": [0.5, 2], "label": [0, 1]}, fetch_list=[overall])
        results = step(i)
    assert results[0] == pytest.approx(exact_auc(scores, labels))
    assert results[1] == pytest.approx(exact_auc(scores[2:], labels[2:]))
    error, sigmoid = scores - labels, 1 / (1 + np.exp(-scores))
    terms = [error**2, abs(error), scores, sigmoid, labels, np.ones(200)]
    np.testing.assert_allclose(np.ravel(results[2:]), [term.sum() for term in terms], rtol=1e-5)

    for i in range(10):
        state = static.global_scope().find_var(f"_generated_var_{i}").get_tensor()
        state.set(np.zeros(state._get_dims(), "int64"))
    again = step(0)
    assert again[0] == again[1] == pytest.approx(exact_auc(scores[0], labels[0]))
    assert again[-1] == 50


@pytest.fixture
def folder(graph, tmp_path, monkeypatch):
    """A model `m`, and the same 203 examples as log.csv, log.gz and log.jsonl."""
    monkeypatch.chdir(tmp_path)
    lode.seed(0)
    user = static.data("user", [-1, 1], hashed=True)
    tags = static.data("tags", [-1, 1], "int64", 1)
    label = static.data("label", [-1, 1], "int64")
    vectors = [
        static.nn.embedding(user % 31, [31, 4], is_sparse=True).reshape([-1, 4]),
        static.nn.sequence_pool(static.nn.fc(tags.astype("float32"), 4), "sum"),
    ]
    score = lode.nn.functional.sigmoid(static.nn.fc(lode.concat(vectors, 1), 1) / 10)
    static.auc(score, label)
    count = static.ctr_metric_bundle(score, label.astype("float32"))[-1]
    loss = lode.nn.functional.log_loss(score, label.astype("float32")).mean()
    lode.optimizer.SGD(0.5).minimize(loss)
    static.Executor().run(static.default_startup_program())
    static.save(static.default_main_program(), "m")
    random = np.random.default_rng(2)
    users = random.integers(0, 9, 203).tolist()
    rows = [
        (f"u{u}", random.integers(0, 9, u % 3).tolist(), int(random.random() < u / 9))
        for u in users
    ]
    text = "user,tags,label\n" + "".join(f"{u},{' '.join(map(str, t))},{y}\n" for u, t, y in rows)
    (tmp_path / "log.csv").write_text(text)
    (tmp_path / "log.gz").write_bytes(gzip.compress(text.encode()))
    feeds = [{"feeds": {"user": [u], "tags": [t], "label": [y]}} for u, t, y in rows]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, feeds)))
    return {"score": score.name, "loss": loss.name, "count": count.name, "text": text}


def command(line, stdin=None, status=0):
    done = subprocess.run(
        [LODE, *line.split()], input=stdin, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == status, done.stderr
    return done


def lines(line, stdin=None, status=0):
    return list(map(json.loads, command(f"{line} --json", stdin, status).stdout.splitlines()))


@pytest.mark.parametrize("order", ["", "--no-shuffle"])
def test_rows_train_as_the_same_requests_do(folder, order):
    steps = lines(f"train m --input log.jsonl --epochs 2 {order}")
    assert len(steps) == 14
    assert lines(f"train m --input log.csv --epochs 2 {order}") == steps


def test_a_pipe_and_gzip_train_alike_for_several_epochs(folder):
    steps = lines("train m --input log.csv --epochs 3 --shuffle-buffer 50")
    assert [step["epoch"] for step in steps] == [1] * 7 + [2] * 7 + [3] * 7
    assert lines("train m --input log.gz --steps 21 --shuffle-buffer 50") == steps
    assert lines("train m --input - --epochs 3 --shuffle-buffer 50", folder["text"]) == steps


def test_a_pipe_is_copied_to_the_folder_that_tmpdir_names(folder, monkeypatch):
    monkeypatch.setenv("TMPDIR", "absent")
    assert "set TMPDIR" in command("train m --input - --epochs 2", folder["text"], 1).stderr


@pytest.mark.parametrize("file", ["log.csv", "log.gz"])
def test_a_run_resumes_in_the_middle_of_a_file(folder, file):
    whole = lines(f"train m --input {file} --epochs 2 --checkpoint whole")
    parts = lines(f"train m --input {file} --steps 10")
    assert parts + lines(f"train m --input {file} --epochs 2 --resume") == whole


def test_resuming_on_other_files_passes_over_none_of_them(folder):
    lines("train m --input log.gz --steps 3 --no-shuffle")
    done = command("train m --input log.csv --no-shuffle --resume")
    assert "starts again" in done.stderr
    assert "saved step 10" in done.stdout


def test_a_finished_run_does_not_seem_to_train_on_other_data(folder):
    header, *rows = folder["text"].splitlines(keepends=True)
    other, line = "".join([header, *rows[::-1]]), "train m --resume --no-shuffle --input"
    command(f"{line} log.csv")
    for same in "log.gz", "log.jsonl", "- --batch 5":
        assert "the last" in command(f"{line} {same}", folder["text"]).stdout
    assert "on other data" in command(f"{line} -", other, status=1).stderr
    assert "saved step 14" in command(f"{line} - --epochs 2", other).stdout
    assert "on other data" in command(f"{line} log.csv --epochs 2", status=1).stderr
    export = f"--export e --export-fetch {folder['score']}"
    assert command(f"train m --resume --epochs 0 {export}").stdout == "exported e\n"


def test_a_checkpoint_is_evaluated_without_its_training_counts(folder):
    trained = lines("train m --input log.csv --eval log.gz --epochs 3")[-1]["eval"]
    assert lines("train m-trained --epochs 0 --eval log.gz") == [{"eval": trained}]
    (result,) = lines("run m-trained --input log.gz --batch 500 --fetch auc_1.tmp_0")
    assert result["outputs"][0]["data"] == [pytest.approx(trained["auc"], abs=1e-4)]
    assert "--input is required" in command("train m --eval log.gz", status=2).stderr


def test_one_class_has_no_auc(folder):
    done = command("train m --epochs 0 --eval - --json", "user,tags,label\na,1,1\nb,2,-1\n")
    assert "auc" not in json.loads(done.stdout)["eval"]
    assert "has no AUC" in done.stderr


@pytest.mark.parametrize("pin", [False, True])
def test_a_loader_cannot_pass_ids_off_as_keys(folder, pin):
    model = lode.load("m", fetch=["user"])
    (ids,) = lode.io.DataLoader([7, 8], batch_size=2, pin_memory=pin)
    with pytest.raises(ValueError, match="give it feed_list"):
        model(user=ids)
    (keys,) = lode.io.DataLoader([hash_ids([7]), hash_ids([8])], batch_size=2, pin_memory=pin)
    assert model(user=keys).tolist() == model(user=[7, 8]).tolist()


def test_eval_gives_the_auc_of_the_whole_file(folder):
    fetch = f"--fetch {folder['loss']} --fetch {folder['count']}"
    result = lines(f"train m --input log.csv --eval log.gz --epochs 2 {fetch}")[-1]["eval"]
    model = lode.load("m-trained", fetch=[folder["score"]])
    (batch,) = FileDataset("log.csv", static.default_main_program(), 1000)
    bins = (np.asarray(model(batch)) * np.float32(4095)).astype(int)
    assert result["auc"] == pytest.approx(exact_auc(bins, batch["label"].numpy()), abs=1e-4)
    assert result["metrics"] == {folder["count"]: 203}


def test_ranks_give_the_losses_and_the_auc_of_one_process(folder):
    # The last batch has one example, so two of the ranks have none.
    line = "train m --input log.gz --eval log.csv --batch 101 --json"
    alone = lines(line.removesuffix(" --json"))
    job = list(map(json.loads, launch(3, LODE, *line.split(), "--distributed").stdout.splitlines()))
    assert [step["loss"] for step in job] == pytest.approx([step["loss"] for step in alone], 1e-4)
    assert job[-1]["eval"] == pytest.approx(alone[-1]["eval"], abs=1e-3)


SHARES = """
import sys, lode
x = lode.static.data("label", [-1, 1], "int64")
datasets = [lode.io.FileDataset("log.csv", [x], 203, split_batches=on) for on in (True, False)]
lode.distributed.fleet.init(is_collective=True)
sizes = [batch["label"].shape[0] for dataset in datasets for batch in dataset]
assert sizes == [101 + lode.distributed.get_rank(), 203], sizes
assert lode.distributed.fleet.util.get_file_shard("abc") == [["a", "b"], ["c"]][sizes[0] - 101]
"""


def test_ranks_split_a_batch_unless_they_have_their_own_files(folder):
    launch(2, sys.executable, "-B", "-c", SHARES)


def test_inferring_from_a_dataset_counts_but_does_not_train(folder):
    program, scope = static.default_main_program(), static.global_scope()
    before = [parameter.get_value().numpy() for parameter in program.all_parameters()]
    static.Executor().infer_from_dataset(dataset=FileDataset("log.csv", program))
    assert scope.find_var(folder["count"]).get_tensor().tolist() == [203]
    for parameter, value in zip(program.all_parameters(), before, strict=True):
        np.testing.assert_array_equal(parameter.get_value().numpy(), value)


def test_a_gpu_trains_on_rows_as_the_cpu_does(folder):
    line = "train m --input log.csv --eval log.gz"
    on_cpu, on_gpu = lines(line), lines(f"{line} --place gpu")
    assert on_gpu[-1]["eval"] == pytest.approx(on_cpu[-1]["eval"], abs=1e-3)


def test_a_bad_row_stops_training_where_it_can_go_on(folder, tmp_path):
    whole = lines("train m --input log.csv --no-shuffle --checkpoint whole")
    rows = folder["text"].splitlines(keepends=True)
    (tmp_path / "log.csv").write_text("".join([*rows[:70], "u1,2,yes\n", *rows[71:]]))
    failed = command("train m --input log.csv --no-shuffle", status=1)
    assert "log.csv, line 71, column 3 ('label')" in failed.stderr
    (tmp_path / "log.csv").write_text(folder["text"])
    assert lines("train m --input log.csv --no-shuffle --resume") == whole[2:]


def test_several_files_are_one_epoch(folder):
    steps = lines("train m --input log.csv log.gz --eval log.gz log.csv --batch 100")
    assert len(steps) == 5
    again = "--input log.csv --input log.gz --eval log.gz --eval log.csv m --batch 100"
    assert lines(f"train {again}") == steps


def test_an_auc_that_is_fetched_is_of_the_whole_file_too(folder):
    fetch = f"--fetch {folder['loss']} --fetch auc_1.tmp_0"
    result = lines(f"train m --input log.csv --eval log.csv {fetch}")[-1]["eval"]
    assert result["metrics"]["auc_1.tmp_0"] == result["auc"] > 0.5


def test_no_output_may_replace_one_of_several_inputs(folder):
    failed = command("train m --input log.gz --input *.csv --log log.csv", status=1)
    assert "would overwrite the examples" in failed.stderr


def test_run_answers_each_row_and_goes_on_after_a_bad_one(folder):
    serve = f"run m --fetch {folder['score']} --input"
    expected = lines(f"{serve} log.jsonl")
    assert lines(f"{serve} log.gz") == expected
    results = lines(f"{serve} - --batch 3", "tags;user\n1;a\nx;b\n2;c\n;d\n", status=1)
    assert [len(result.get("outputs", [{}])[0].get("data", ())) for result in results] == [
        1,
        0,
        1,
        1,
    ]
    assert results[1]["error"].startswith("standard input, line 3, column 1")


def test_requests_hash_as_python_does(folder):
    request = '{"feeds": {"user": ["zoë", 12, null]}}'
    (result,) = lines("run m --fetch user --input -", request)
    assert result["outputs"][0]["data"] == hash_ids(["zoë", "12", ""]).tolist()


def test_unsigned_ids_are_the_same_keys_from_every_source(graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = static.data("ids", [-1, 1], "int64")
    rows = static.nn.sparse_embedding(ids, [10, 2])
    executor = static.Executor()
    executor.run(static.default_startup_program())
    static.save_inference_model("m", [ids], [ids + 0, rows], executor)
    given, keys = [2**64 - 2, 3], [-2, 3]
    for feed in given, np.array(given, np.uint64), pa.array(given, pa.uint64()):
        assert lode.load("m")(feed)[0].ravel().tolist() == keys
    for text in json.dumps({"feeds": {"ids": given}}), f"ids\n{given[0]}\n3":
        results = lines("run m --input -", text)
        assert [key for result in results for key in result["outputs"][0]["data"]] == keys


def test_the_names_that_paddlerec_uses(python):
    python("""
import lode.compat; lode.compat.install()
import numpy as np, paddle, paddle.distributed.fleet.base.role_maker as role_maker
from paddle.distributed import fleet
assert role_maker.PaddleCloudRoleMaker is fleet.PaddleCloudRoleMaker
assert fleet.util.get_file_shard(["a", "b"]) == ["a", "b"]
assert paddle.framework.ParamAttr is paddle.ParamAttr
x = paddle.static.data("x", [-1, 2])
fetches = [paddle.einsum("ij,kj->ik", x, x).unsqueeze_(0), paddle.multinomial(x, 2, True)]
products, drawn = paddle.static.Executor().run(feed={"x": [[0, 3], [2, 0]]}, fetch_list=fetches)
assert products.tolist() == [[[9, 0], [0, 4]]] and drawn.tolist() == [[1, 1], [0, 0]]
""")


def test_a_silent_pipe_holds_back_neither_a_result_nor_a_signal(folder):
    def started(line, text):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen([LODE, *line.split(), "--input", "-", "--json"], **pipes)
        print(text, file=process.stdin, flush=True)
        return process

    with started("run m --fetch user", "user\nann") as server:
        assert "outputs" in json.loads(server.stdout.readline())
    with started("train m --no-shuffle --batch 1", "user,tags,label\na,1,0\nb,2,1") as trainer:
        assert json.loads(trainer.stdout.readline())["step"] == 1
        trainer.send_signal(signal.SIGINT)
        assert trainer.wait(60) == 130
