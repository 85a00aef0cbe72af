"""A run against a real, small language model on loopback. It checks the plumbing, not the method."""

import json
import os
import socket
import subprocess
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.command import until
from support.manifests import ROOT, documents

MODEL = os.environ.get("TEST_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
REVIEWS = {
    "positive": ["I loved it", "A wonderful film", "Great fun"],
    "negative": ["I hated it", "An awful film", "So dull"],
}
pytestmark = pytest.mark.timeout(3600)


@pytest.fixture
def model_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [ROOT / ".venv-model/bin/transformers", "serve", MODEL, "--host", "127.0.0.1", "--port", str(port)]

    def is_up():
        assert server.poll() is None, (tmp_path / "server.log").read_text()
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").status == 200
        except OSError:
            return False

    with (tmp_path / "server.log").open("w") as log:
        server = subprocess.Popen(
            [*command, "--device", "cpu", "--dtype", "float32"],
            stdout=log,
            stderr=log,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
    try:
        until(is_up, "the model server", 1200)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


@pytest.fixture
def meter(model_server):
    """Passes requests on unchanged, and adds up the server's own counts."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            try:
                response = urllib.request.urlopen(
                    urllib.request.Request(model_server + self.path, body, {"Content-Type": "application/json"})
                )
            except urllib.error.HTTPError as error:
                response = error
            content = response.read()
            if response.status == 200:
                meter.counts.append(json.loads(content)["usage"]["total_tokens"])
            self.send_response(response.status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as meter:
        meter.counts = []
        threading.Thread(target=meter.serve_forever, daemon=True).start()
        yield meter
        meter.shutdown()


@pytest.mark.usefixtures("sandboxed")
def test_a_run_completes_and_counts_tokens_as_the_server_does(workplace, meter):
    model = {"name": f"openai/{MODEL}", "apiBase": f"http://127.0.0.1:{meter.server_port}/v1", "maxConcurrent": 1}
    models = {"meta": model | {"maxOutputTokens": 64}, "task": model | {"maxOutputTokens": 24}}
    rows = [f"Is this review positive or negative? {text},{label}\n" for label in REVIEWS for text in REVIEWS[label]]
    search = {"metaAgent": {"limits": {"calls": 3}}}  # every reply is cut off, so the tool loop would go on and on
    objects = workplace.run(
        documents(table="text,label\n" + "".join(rows), budget={"tokens": 200_000}, models=models, search=search)
    )
    print(f"\n{workplace.output}\nThe server counted {sum(meter.counts)} tokens in {len(meter.counts)} calls.")
    assert (objects.status["phase"], len(objects.generations)) == ("Succeeded", 2)
    assert len(meter.counts) >= 7
    assert objects.status["spend"]["tokens"] == sum(meter.counts)
