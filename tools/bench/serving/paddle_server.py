"""paddle_server.py MODEL: Paddle Inference behind Python's own HTTP server, as a peer to time.

It takes just the requests that serve_bench.py sends, and runs each alone.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from paddle import inference

config = inference.Config(sys.argv[1])
config.disable_glog_info()
config.set_cpu_math_library_num_threads(1)
predictor = inference.create_predictor(config)
words = predictor.get_input_handle(predictor.get_input_names()[0])
output_name = predictor.get_output_names()[0]
lock = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        start = int(self.headers["Inference-Header-Content-Length"])
        count = json.loads(body[:start])["inputs"][0]["shape"][0]
        numbers = np.frombuffer(body[start:], "int64")
        with lock:
            words.copy_from_cpu(numbers[:count, None].copy())
            words.set_lod([numbers[count:].tolist()])
            predictor.run()
            result = predictor.get_output_handle(output_name).copy_to_cpu()
        output = {"name": output_name, "datatype": "FP32", "shape": result.shape}
        output["parameters"] = {"binary_data_size": result.nbytes}
        text = json.dumps({"outputs": [output]}).encode() + b"\n"
        head = (
            f"HTTP/1.1 200 OK\r\nContent-Length: {len(text) + result.nbytes}\r\n"
            f"Inference-Header-Content-Length: {len(text)}\r\n\r\n"
        )
        self.wfile.write(head.encode() + text + result.tobytes())


ThreadingHTTPServer.request_queue_size = 128
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
