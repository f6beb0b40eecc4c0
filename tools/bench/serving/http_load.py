"""Clients that cost far less than the servers that they load: one thread, on raw sockets."""

import json
import re
import select
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

Tag = TypeVar("Tag")
LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.I)


class Server(NamedTuple):
    port: int
    pid: int

    def cpu_seconds(self) -> float:
        return time.clock_gettime((~self.pid << 3) | 2)  # As clock_getcpuclockid gives it.

    def metric(self, name: str) -> float:
        """The sum of the series whose name and labels start so."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.port}/metrics") as reply:
            lines = reply.read().decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


@contextmanager
def started(command: Sequence[str | Path]) -> Iterator[Server]:
    """The command must print a line that ends in its port."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            yield Server(int(process.stdout.readline().rsplit(":", 1)[1]), process.pid)
        finally:
            process.terminate()


def post(path: str, body: bytes, json_length: int | None = None) -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    if json_length is not None:
        head += f"Inference-Header-Content-Length: {json_length}\r\n"
    return f"{head}\r\n".encode() + body


def infer_request(model: str, words: Sequence[int], offsets: Sequence[int]) -> bytes:
    """With binary tensors both ways, as tritonclient sends by default."""
    arrays = {"words": np.array(words, "int64")[:, None], "words.lod": np.array(offsets, "int64")}
    inputs = [
        {
            "name": name,
            "datatype": "INT64",
            "shape": array.shape,
            "parameters": {"binary_data_size": array.nbytes},
        }
        for name, array in arrays.items()
    ]
    text = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    body = text + b"".join(array.tobytes() for array in arrays.values())
    return post(f"/v2/models/{model}/infer", body, len(text))


def drive(
    port: int,
    clients: int,
    requests: Iterator[tuple[bytes, Tag]],
    on_reply: Callable[[Tag, int, bytes, float], None],
) -> None:
    """Each client sends its next request once it has a reply. Raises if a reply never comes."""
    waiting: dict[int, tuple[socket.socket, Tag, float, bytearray]] = {}
    poller = select.epoll()

    def send_next(connection: socket.socket | None) -> None:
        request = next(requests, None)
        if request is None:
            if connection is not None:
                connection.close()
            return
        if connection is None:
            connection = socket.create_connection(("127.0.0.1", port))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            poller.register(connection, select.EPOLLIN)
        waiting[connection.fileno()] = connection, request[1], time.perf_counter(), bytearray()
        connection.sendall(request[0])

    with poller:
        for _ in range(clients):
            send_next(None)
        while waiting:
            events = poller.poll(60)
            if not events:
                raise TimeoutError(f"{len(waiting)} requests got no reply")
            for descriptor, _ in events:
                connection, tag, sent, reply = waiting[descriptor]
                received = connection.recv(65536)
                if not received:
                    raise ConnectionError("the server closed a connection that awaited a reply")
                reply += received
                head, whole_head, body = bytes(reply).partition(b"\r\n\r\n")
                length = LENGTH.search(head)
                if not whole_head or length is None or len(body) < int(length[1]):
                    continue
                del waiting[descriptor]
                on_reply(tag, int(head[9:12]), body, time.perf_counter() - sent)
                closes = b"Connection: close" in head
                if closes:
                    connection.close()
                send_next(None if closes else connection)
