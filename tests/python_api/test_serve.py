"""`lode serve`, driven by the real tritonclient and by raw HTTP, on loopback."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import lode
from lode import static

LODE = Path(lode.__file__).parents[2] / "bin" / "lode"
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "LODE_TOKEN"}


def save(path, build, seed=1):
    programs = static.program_guard(static.Program(), static.Program())
    with programs, static.scope_guard(static.Scope()), lode.utils.unique_name.guard():
        lode.seed(seed)
        inputs, outputs = build()
        executor = static.Executor()
        executor.run(static.default_startup_program())
        static.save_inference_model(str(path / "inference"), inputs, outputs, executor)
    return path


def tagger():
    words = static.data("words", [-1, 1], "int64", lod_level=1)
    tags = static.nn.fc(static.nn.embedding(words, [100, 8]), 3)
    return [words], [tags, static.nn.sequence_pool(tags, "sum")]


def counter():
    end = static.data("end", [1], "int64")
    start = [lode.zeros([1], "int64")]
    return [end], static.nn.while_loop(lambda i: i < end, lambda i: [i + 1], start)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    save(folder / "tagger", tagger)
    save(folder / "counter", counter)
    return folder


def eventually(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.005)


def reply_on(connection):
    with connection:
        reply = http.client.HTTPResponse(connection)
        reply.begin()
        return reply.status, json.loads(reply.read())


class Server:
    def __init__(self, log, arguments):
        self._log = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                [LODE, "serve", *map(str, arguments), "--port", "0", "--threads", "1"],
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                env=ENVIRONMENT,
            )
        line = self.process.stdout.readline()
        assert line.startswith("listening on http://127.0.0.1:"), self.log()
        self.port = int(line.rsplit(":", 1)[1])

    def log(self):
        return self._log.read_text()

    def client(self):
        return triton.InferenceServerClient(f"127.0.0.1:{self.port}")

    def connect(self, first_bytes=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.sendall(first_bytes)
        return connection

    def send(self, path, body=None, **headers):
        """Gives the connection, without waiting for the reply."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode() if body else b""
        fields = {"Host": "localhost", "Content-Length": len(data)} | headers
        lines = [f"{'POST' if body else 'GET'} {path} HTTP/1.1"]
        lines += [f"{name.replace('_', '-')}: {value}" for name, value in fields.items()]
        return self.connect("\r\n".join([*lines, "", ""]).encode() + data)

    def ask(self, path, body=None, **headers):
        return reply_on(self.send(path, body, **headers))

    def run(self, model, **feeds):
        status, reply = self.ask(f"/models/{model}/run", {"feeds": feeds})
        assert status == 200, reply
        return reply["outputs"][0]["data"]

    def metrics(self):
        with self.send("/metrics") as connection:
            reply = http.client.HTTPResponse(connection)
            reply.begin()
            lines = re.findall(r"^([^#].*) (\S+)$", reply.read().decode(), re.M)
        return {name: float(value) for name, value in lines}

    def occupy_the_worker(self):
        """With a count that would never end, until its deadline."""
        end = {"name": "end", "datatype": "INT64", "shape": [1], "data": [2**60]}
        request = {"inputs": [end], "parameters": {"timeout": 800_000}}
        connection = self.send("/v2/models/counter/infer", request)
        eventually(lambda: 'lode_queue_seconds_count{model="counter"}' in self.metrics())
        return connection


@pytest.fixture
def serve(tmp_path):
    servers = []

    def serve(*arguments):
        servers.append(Server(tmp_path / f"log{len(servers)}", arguments))
        return servers[-1]

    yield serve
    for server in servers:
        server.process.terminate()
        server.process.stdout.close()
        assert server.process.wait(60) == 0, server.log()


@pytest.fixture
def serve_both(serve, models):
    both = [models / "tagger", models / "counter", "--workers", 1, "--max-trips", 2**62]
    return lambda *flags: serve(*both, *flags)


def tensors(binary=True, **arrays):
    inputs = []
    for name, values in arrays.items():
        array = np.asarray(values)
        datatype = np_to_triton_dtype(array.dtype)
        given = triton.InferInput(name.replace("_lod", ".lod"), list(array.shape), datatype)
        inputs.append(given.set_data_from_numpy(array, binary_data=binary))
    return inputs


def flat(tensor):
    return pytest.approx(np.asarray(tensor).ravel().tolist(), abs=1e-5)


@pytest.mark.parametrize("binary", [True, False])
def test_tritonclient(serve, models, binary):
    model = lode.load(models / "tagger")
    tags, sums = model.output_names
    expected = model([[3, 1, 4], [], [1, 5]])
    with serve(models / "tagger").client() as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("tagger") and not client.is_model_ready("other")
        assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
        metadata = client.get_model_metadata("tagger", "1")
        assert metadata["inputs"] == [
            {"name": "words", "datatype": "INT64", "shape": [-1, 1]},
            {"name": "words.lod", "datatype": "INT64", "shape": [-1]},
        ]
        assert [each["name"] for each in metadata["outputs"]] == [tags, f"{tags}.lod", sums]

        inputs = tensors(binary, words=[[3], [1], [4], [1], [5]], words_lod=[0, 3, 3, 5])
        result = client.infer("tagger", inputs, request_id='a"\n')
        assert result.get_response()["id"] == 'a"\n'
        assert result.as_numpy(f"{tags}.lod").tolist() == [0, 3, 3, 5]
        np.testing.assert_array_equal(result.as_numpy(tags), np.asarray(expected[0]), strict=True)

        only = [triton.InferRequestedOutput(sums, binary_data=binary)]
        result = client.infer("tagger", inputs, outputs=only)
        assert result.as_numpy(tags) is None and ("data" in result.get_output(sums)) != binary
        np.testing.assert_array_equal(result.as_numpy(sums), expected[1], strict=True)
        with pytest.raises(InferenceServerException, match="offsets as the input 'words.lod'"):
            client.infer("tagger", inputs[:1])


@pytest.mark.parametrize("binary", [True, False])
def test_text_booleans_and_nested_sequences(serve, tmp_path, binary):
    def build():
        user = static.data("user", [-1, 1], hashed=True)
        flag, x = static.data("flag", [-1], "bool"), static.data("x", [-1, 1], lod_level=2)
        return [user, flag, x], [user + 0, lode.logical_not(flag), x * 2]

    keys, negated, doubled = lode.load(save(tmp_path / "kinds", build)).output_names
    offsets = [0, 0, 2, 0, 0, 3]
    texts = np.array([["Zoë"], [""]], object)
    flat_keys = np.asarray(lode.io.hash_ids(["Zoë", ""])).ravel()
    x = np.ones((3, 1), "float32")
    with serve(tmp_path / "kinds").client() as client:
        result = client.infer(
            "kinds", tensors(binary, user=texts, flag=[True, False], x=x, x_lod=offsets)
        )
    assert result.as_numpy(keys).ravel().tolist() == flat_keys.tolist()
    assert result.as_numpy(negated).tolist() == [False, True]
    assert result.as_numpy(f"{doubled}.lod").tolist() == offsets


def test_the_request_and_the_reply_of_the_command(serve, models):
    request = {"feeds": {"words": [[3, 1, 4], [1, 5]]}}
    command = [LODE, "run", models / "tagger", "--input", "-", "--json"]
    printed = subprocess.check_output(command, input=json.dumps(request), text=True)
    assert serve(models / "tagger").ask("/models/tagger/run", request) == (200, json.loads(printed))


def test_bad_requests_say_what_is_wrong(serve, models, tmp_path):
    server, infer = serve(models / "tagger"), "/v2/models/tagger/infer"
    np.save(tmp_path / "words.npy", np.array([[1]]))
    file = {"file": str(tmp_path / "words.npy"), "lod": [0, 1]}
    lod = {"name": "words.lod", "datatype": "INT64", "shape": [2], "data": [0, 1]}

    def words(**changes):
        given = {"name": "words", "datatype": "INT64", "shape": [1, 1], "data": [1]}
        return {"inputs": [given | changes, lod]}

    for path, body, status, message in [
        ("/models/tagger/run", {"feeds": {"words": file}}, 400, "cannot name a file"),
        ("/models/tagger/run", {"feeds": {"words": [[100]]}}, 400, "100"),
        (infer, b"{", 400, "not valid JSON"),
        (infer, {"feeds": {}}, 400, "goes to /models/tagger/run"),
        (infer, {"inputs": []}, 400, "input 'words' .* is missing"),
        (infer, words(datatype="FP32"), 400, "it is FP32, but the model takes INT64"),
        (infer, words(shape=[2, 1]), 400, "takes 2 values"),
        (infer, words(shape=[2, 1], data=[1, 2]), 400, "words.lod"),
        (infer, words(name='"\n\x1b'), 400, "'\"\n\x1b'.* no such input"),
        (infer, words(data=None, parameters={"binary_data_size": 8}), 400, "only 0 bytes"),
        (infer, words() | {"outputs": [{"name": "x"}]}, 400, "no output 'x'"),
        (infer, None, 405, "POST"),
        ("/v2/models/%ff%0a/infer", words(), 404, "no model 'ÿ\n'; the server has 'tagger'"),
        ("/v2/models/tagger/versions/2", None, 404, "version"),
        ("/etc/passwd", None, 404, "no such route"),
    ]:
        got, reply = server.ask(path, body)
        assert got == status and re.search(message, reply["error"]), reply
    assert server.ask(infer, words(), Inference_Header_Content_Length=999)[0] == 400
    assert server.ask(infer, words(), Content_Encoding="gzip")[0] == 415
    assert server.ask("/v2", Padding="x" * 20_000)[0] == 431
    assert reply_on(server.connect(b"\x16\x03\x01 hello\r\n\r\n"))[0] == 400
    assert server.ask(infer, words())[0] == 200
    assert set(re.findall(r'model="(.*?)"', str(server.metrics()))) == {"tagger"}


def test_chunks_pipelining_and_continue(serve, models):
    server, body = serve(models / "counter"), b'{"feeds": {"end": [7]}}'
    head = b"POST /models/counter/run HTTP/1.1\r\n"
    chunked = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    with server.connect(head + chunked + head + b"Connection: close\r\n" + chunked) as connection:
        assert connection.makefile("rb").read().count(b'"data": [7]') == 2
    large = body + b" " * 300_000
    waiting = server.connect(head + b"Expect: 100-continue\r\nContent-Length: 300023\r\n\r\n")
    assert waiting.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    waiting.sendall(large)
    assert reply_on(waiting)[1]["outputs"][0]["data"] == [7]


@pytest.mark.parametrize("place", ["cpu", "gpu"])
def test_requests_that_wait_are_joined_and_a_bad_one_fails_alone(serve_both, models, place):
    server, model = serve_both("--place", place), lode.load(models / "tagger")
    texts = [[list(range(i, 2 * i)), [i]] for i in range(8)]
    texts[5] = [[100]]
    busy = server.occupy_the_worker()
    waiting = [server.send("/models/tagger/run", {"feeds": {"words": each}}) for each in texts]
    assert reply_on(busy)[0] == 504
    for i, (status, reply) in enumerate(map(reply_on, waiting)):
        assert status == (400 if i == 5 else 200)
        if status == 200:
            assert [each["data"] for each in reply["outputs"]] == list(map(flat, model(texts[i])))
            assert reply["outputs"][0]["lod"] == [[0, i, i + 1]]
    metrics = server.metrics()
    assert metrics['lode_batch_size_sum{model="tagger"}'] == 7
    assert metrics['lode_batch_size_count{model="tagger"}'] < 7
    assert metrics['lode_queue_seconds_bucket{model="tagger",le="+Inf"}'] == 8
    assert metrics['lode_requests_total{model="tagger",code="400"}'] == 1
    assert "tagger: requests are joined\n" in server.log()
    assert "counter: requests cannot be joined: no input has room for a batch" in server.log()


def test_a_full_queue_refuses_and_sigterm_finishes_the_rest(serve_both):
    server = serve_both("--max-queue", 2)
    idle, busy = server.connect(), server.occupy_the_worker()
    request = "/models/tagger/run", {"feeds": {"words": [[1]]}}
    waiting = [server.send(*request) for _ in range(2)]
    eventually(lambda: server.metrics()['lode_queue_length{model="tagger"}'] == 2)
    assert server.ask(*request)[0] == 429
    half_sent = server.connect(b"GET /v2 HTTP/1.1\r\n")
    server.process.send_signal(signal.SIGTERM)
    with idle:
        assert idle.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        server.connect()
    half_sent.sendall(b"\r\n")
    assert [reply_on(each)[0] for each in (half_sent, busy, *waiting)] == [200, 504, 200, 200]
    assert server.process.wait(60) == 0


def test_bounds_on_size_time_and_connections(serve_both):
    server = serve_both("--max-request-size", "1kB", "--client-timeout", 0.3, "--timeout", 0.1)
    assert server.ask("/models/tagger/run", b" " * 3_000_000)[0] == 413
    slow = [server.connect(start) for start in (b"", b"GET /v2 HT")]
    slow.append(server.send("/models/tagger/run", b"{", **{"Content-Length": 9}))
    assert server.ask("/models/counter/run", {"feeds": {"end": [2**60]}})[0] == 504
    assert [reply_on(each)[0] for each in slow] == [408] * 3

    server = serve_both("--max-connections", 2)
    with server.connect(), server.connect():
        assert server.ask("/v2")[0] == 429
    eventually(lambda: server.ask("/v2")[0] == 200)


def test_large_bodies_share_one_bound(serve_both):
    server, request = serve_both("--max-request-size", "200kB"), b'{"feeds": {"end": [1]}}'
    unfinished = [
        server.send("/models/counter/run", b" " * 199_999, **{"Content-Length": 200_000})
        for _ in range(16)
    ]
    eventually(lambda: 'lode_requests_total{model="counter",code="429"}' in server.metrics())
    assert server.ask("/models/counter/run", request)[0] == 200
    for connection in unfinished:
        connection.close()
    eventually(lambda: server.metrics()["lode_connections"] == 1)
    assert server.ask("/models/counter/run", request.ljust(200_000))[0] == 200


def test_tokens(serve, models, tmp_path):
    def refusal(*flags):
        command = [LODE, "serve", models / "tagger", "--port", "0", *flags]
        done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, timeout=60)
        assert done.returncode == 1 and not done.stdout
        return done.stderr

    token = tmp_path / "token"
    assert "give a token with --token-file or LODE_TOKEN" in refusal("--host", "0.0.0.0")
    token.write_text("\n")
    assert "must hold a token" in refusal("--token-file", token)
    assert "two models are named 'tagger'" in refusal(f"tagger={models / 'counter'}")

    token.write_text("s3cret\n")
    server = serve(models / "tagger", "--token-file", token)
    assert server.ask("/v2/health/ready")[0] == 200
    for path in ("/v2/models/tagger", "/metrics", "/models/tagger/run"):
        assert server.ask(path)[0] == 401
    for wrong in ("Bearer s3cre", "Bearer s3crets3cret", "Bearer", "s3cret"):
        assert server.ask("/v2", Authorization=wrong)[0] == 401
    with server.client() as client:
        assert client.is_model_ready("tagger", headers={"Authorization": "Bearer s3cret"})
    assert "s3cret" not in server.log()

    assert serve(models / "tagger").ask("/v2", Host="page.example")[0] == 403
    assert serve(models / "tagger", "--no-token").ask("/v2", Host="page.example")[0] == 200


def test_a_name_stays_text(serve, models):
    name = 'a"b\\c\nd é'
    server = serve(f"{name}={models / 'counter'}")
    assert server.ask(f"/v2/models/{quote(name)}")[1]["name"] == name
    assert server.run(quote(name), end=[2]) == [2]
    assert server.metrics()[r'lode_requests_total{model="a\"b\\c\nd é",code="200"}'] == 1
    assert server.log().count("\n") == 1


def test_changed_files_are_swapped_in_unless_they_are_broken(serve, tmp_path):
    folder = save(tmp_path / "tagger", tagger)
    server = serve(folder, "--poll", 0.01)
    old = server.run("tagger", words=[[1]])
    (folder / "inference.pdiparams").write_bytes(b"broken")
    eventually(lambda: "the old model goes on serving" in server.log())
    assert server.run("tagger", words=[[1]]) == old
    assert server.metrics()['lode_reloads_total{model="tagger",result="failed"}'] >= 1

    save(folder, tagger, seed=2)
    eventually(lambda: server.run("tagger", words=[[1]]) != old)
    assert server.run("tagger", words=[[1]]) == flat(lode.load(folder)([[1]])[0])


@pytest.mark.parametrize("keyed", [True, False])
def test_deltas_are_applied_in_the_order_that_fits(serve, graph, tmp_path, keyed):
    ids = static.data("ids", [-1, 1], "int64", lod_level=1)
    embed = static.nn.sparse_embedding if keyed else static.nn.embedding
    score = static.nn.sequence_pool(embed(ids, [10, 2]), "sum")
    lode.optimizer.SGD(0.5).minimize(score.sum())
    executor, folder = static.Executor(), tmp_path / "ranker"
    executor.run(static.default_startup_program())
    executor.run(feed={"ids": [[7]]})
    static.save_inference_model(str(folder / "inference"), [ids], [score], executor)
    server = serve(folder, "--poll", 0.01)
    expected = flat(np.array(server.run("ranker", ids=[[7]])) - 1)

    for name, base in [("b.delta", folder), ("a.delta", tmp_path / "b.delta")]:
        executor.run(feed={"ids": [[7]]})
        lode.tables.save_delta(tmp_path / name, since=base)
    (tmp_path / "a.delta").rename(folder / "a.delta")
    eventually(lambda: "did not apply" in server.log())
    (tmp_path / "b.delta").rename(folder / "b.delta")
    eventually(lambda: server.run("ranker", ids=[[7]]) == expected)
    assert serve(folder).run("ranker", ids=[[7]]) == expected
