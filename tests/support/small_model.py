"""A real, small language model on loopback, behind a proxy that keeps the server's own counts."""

import contextlib
import json
import os
import socket
import subprocess
import threading
import urllib.error
import urllib.request
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.command import until
from support.manifests import ROOT

# hack/model.mk makes both.
LLAMA_SERVER = ROOT / ".tools/llama.cpp/bin/llama-server"
MODEL_FILE = ROOT / ".tools/models/SmolLM2-360M-Instruct-Q8_0.gguf"
# A proxy named in the environment must not carry loopback traffic.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Call:
    messages: list[dict]
    usage: dict
    """As the server reported it."""


class Meter(ThreadingHTTPServer):
    """Passes requests on unchanged, and keeps each one that the server answered.

    If it `remembers`, a request that it has seen is counted again but not computed again. That is for temperature 0.
    """

    def __init__(self, upstream, remembers):
        super().__init__(("127.0.0.1", 0), MeterHandler)
        self.upstream, self.remembers, self.replies = upstream, remembers, {}
        self.api_base = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls: list[Call] = []

    @property
    def total_tokens(self):
        return sum(call.usage["total_tokens"] for call in self.calls)


class MeterHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        messages = json.loads(body)["messages"]
        key = json.dumps(messages, sort_keys=True)
        status, content = self.server.replies.get(key) or self.ask(body)
        if status == 200:
            self.server.calls.append(Call(messages, json.loads(content)["usage"]))
            self.server.replies |= {key: (status, content)} if self.server.remembers else {}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def ask(self, body):
        request = urllib.request.Request(self.server.upstream + self.path, body, {"Content-Type": "application/json"})
        try:
            response = DIRECT.open(request)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def model_server(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, log_file = f"http://127.0.0.1:{port}", folder / "server.log"
    # Half the cores, since llama.cpp's threads slow to a crawl when they must share one.
    threads = max(1, (os.cpu_count() or 1) // 2)
    command = [LLAMA_SERVER, "--model", MODEL_FILE, "--host", "127.0.0.1", "--port", str(port), "--offline"]
    command += ["--ctx-size", "2048", "--parallel", "1", "--threads", str(min(threads, 4))]

    def is_up():
        assert server.poll() is None, log_file.read_text()
        try:
            with DIRECT.open(f"{address}/health"):
                return True
        except OSError:
            return False

    with log_file.open("w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        until(is_up, "the model server")
        yield address
    finally:
        server.terminate()
        server.wait()


@contextlib.contextmanager
def metered(folder, remembers=False):
    with model_server(folder) as address, Meter(address, remembers) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy
        proxy.shutdown()
