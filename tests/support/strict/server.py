"""What the strict providers share: the server, the model's script, and the classes of errors."""

import contextlib
import hashlib
import json
import re
import threading
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

KEY = "fake-key-for-tests"
WAIT, STALL, AGENT, FULL = "wait", "stall", "agent", "full"
DECLINED, CUT_OFF = "declined", "cut off"  # replies that the user must be told of
DONE, THOUGHT = "All done.", "Let me think."
INPUT_TOKENS, OUTPUT_TOKENS, THINKING_TOKENS = 40, 7, 5


@dataclass
class Reply(Exception):
    """`body` is JSON, or a list of a stream's events as bytes."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    reply: Reply = None

    @property
    def route(self):
        return unquote(self.path.partition("?")[0])

    @property
    def bearer(self):
        return self.headers.get("authorization", "").removeprefix("Bearer ")

    @property
    def is_probe(self):
        return "Say OK." in json.dumps(self.body)


def sign(*parts):
    """Valid base64, as real signatures are."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"])).decode()
        body = json.loads(sent) if sent.startswith("{") else {"form": sent}
        reply = self.server.serve(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        is_stream = isinstance(reply.body, list) and isinstance(reply.body[0], bytes)
        content = b"".join(reply.body) if is_stream else json.dumps(reply.body).encode()
        kind = "text/event-stream" if is_stream else "application/json"
        self.send_response(reply.status)
        for name, value in ({"Content-Type": kind, "Content-Length": len(content)} | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class StrictProvider(ThreadingHTTPServer):
    """Given a bash tool, its model takes `steps` steps with it, the second with two calls at once. Then it says DONE.

    A subclass has `answer`, which returns or raises a Reply, and `ERRORS`: a class and a Reply for each name.
    """

    base = ""
    credentials = {"api_key": KEY}

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.bugs, self.tokens = [], [], 0
        self.steps, self.results_that_fit, self.overflows = 0, 1000, 0
        self.error_for = lambda request: None
        self.issued = {}
        """The reasoning that went out with each tool call, by the call's id."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_port}{self.base}"

    @property
    def refusals(self):
        return [request.reply.body for request in self.requests if request.reply.status != 200]

    def serve(self, request):
        try:
            request.reply = self.error_for(request) or self.answer(request)
        except Reply as refusal:
            request.reply = refusal
        except Exception:  # a request of a shape that no provider takes
            self.bugs.append(traceback.format_exc())
            request.reply = Reply(400, {"error": {"message": self.bugs[-1]}})
        self.requests.append(request)
        return request.reply

    def next_calls(self, request, too_long):
        """The ids and arguments of the model's calls. Raises `too_long` if the context is full."""
        text = json.dumps(request.body)
        finished = [int(step) for step in re.findall(r"finished-(\d+)", text)]
        if len(finished) > self.results_that_fit:
            self.overflows += 1
            raise too_long
        self.tokens += INPUT_TOKENS + OUTPUT_TOKENS
        step = max(finished, default=0) + 1
        if step > self.steps or '"bash"' not in text:
            return []
        commands = [f"printf finished-%s {step}", *(["true"] if step == 2 else [])]
        return [(f"call_{len(self.requests)}_{n}", {"command": command}) for n, command in enumerate(commands)]


@contextlib.contextmanager
def serving(kind):
    with kind() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
