"""A scripted provider of all three protocols. Standard library only, so that it also runs in a Pod.

The request's model name picks the script:
  shell    calls the bash tool once, with the text between <<< and >>> in its prompt; without tools, states a problem
  lookup   with USE ANSWERS in its system prompt, gives the answer whose key the task mentions
  judge    marks an answer as correct if it has QED, or stands in the prompt above it too
  numbered gives the call's serial number
  others   say "ok"

The gateway's probes are counted apart, and meet the list `faults` only with `faults_hit_probes`.
"""

import bisect
import contextlib
import json
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support import wire


def replying(finish, content=None, **more):
    """A fault that replaces the reply's choice."""
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish}
    return {"choices": [choice | more]}


def is_probe(request):
    return request.get("messages") == [{"role": "user", "content": "Say OK."}] or request.get("input") == ["OK"]


def reply_to(request, answers):
    messages = request["messages"]
    if is_probe(request):
        return {"content": "OK"}
    if request["model"] == "shell" and "tools" not in request:
        return {"content": "My own thoughts.\nPROBLEM:\n" + answers["problem"]}
    if request["model"] == "shell" and len(messages) == 1:
        # An editor's briefing quotes tasks, which may hold commands that are meant for the task agent.
        text = messages[0]["content"]
        own = text.rpartition("## From the person running this")[2]
        command = re.search(r"<<<(.*)>>>", own if "<<<" in own else text, re.DOTALL)[1]
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        return {"content": None, "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
    if request["model"] == "lookup" and "USE ANSWERS" in messages[0]["content"]:
        answer = next((answer for key, answer in answers.items() if key in messages[-1]["content"]), "no idea")
        return {"content": json.dumps({"response": answer})}
    if request["model"] == "judge":
        answer = re.search(r"^(=== \w+ ===)$(.*)^\1", messages[0]["content"], re.DOTALL | re.MULTILINE)
        is_right = answer[2].strip() in messages[0]["content"][: answer.start()] or "QED" in answer[2]
        return {"content": f"Some reasons.\n**{'Correct' if is_right else 'Incorrect'}**"}
    return {"content": "ok"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        seen = {"calls": self.server.calls, "probes": self.server.probes, "requests": len(self.server.requests)}
        self.answer(200, json.dumps(seen).encode())

    def do_PUT(self):
        vars(self.server).update(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.answer(200, b"{}")

    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers.get("x-api-key") or self.headers.get("Authorization", "").removeprefix("Bearer ")
        protocol = wire.protocol_of(self.path)
        server.last = {"path": self.path, "headers": {k.lower(): v for k, v in self.headers.items()}, "body": request}
        request = wire.as_chat(protocol, request)
        with server.lock:
            server.serial = serial = server.serial + 1
            probing = is_probe(request)
            (server.probe_requests if probing else server.requests).append(request)
            takes_fault = server.faults and (server.faults_hit_probes or not probing)
            fault = server.faults.pop(0) if takes_fault else server.lasting_fault or server.fault_for(request)
        answered = server.probes if probing else server.calls
        if server.key and key != server.key:
            fault = {"status": 401, "message": f"Incorrect API key provided: {key}"}
        time.sleep(0 if probing else server.seconds)
        if fault and "silent" in fault:
            self.close_connection = True
            return time.sleep(fault["silent"])
        if fault and "trickle" in fault:
            return self.trickle()
        if self.path.endswith("/embeddings") and not fault:
            data = [
                {"object": "embedding", "index": n, "embedding": [len(t), 1.0]} for n, t in enumerate(request["input"])
            ]
            usage = {"prompt_tokens": 11, "total_tokens": 11}
            answered.append({"model": request["model"], "key": key, "usage": usage})
            return self.answer(200, json.dumps({"object": "list", "data": data, "model": "e", "usage": usage}).encode())
        if fault and "status" in fault:
            error = json.dumps(
                {"error": {"message": fault.get("message", "scripted fault"), "code": fault.get("code")}}
            )
            return self.answer(fault["status"], fault.get("body", error).encode(), fault.get("headers", {}))
        message = {"role": "assistant"} | reply_to(request, server.answers)
        message |= {"content": str(serial)} if request["model"] == "numbered" else {}
        used = (3, 1) if probing else server.usage or (len(json.dumps(request["messages"])) // 5, 7)
        usage = {"prompt_tokens": used[0], "completion_tokens": used[1], "total_tokens": sum(used)}
        call = {
            "serial": serial,
            "model": request["model"],
            "key": key,
            "usage": usage,
            "last": request["messages"][-1],
        }
        with server.lock:
            bisect.insort(answered, call, key=lambda each: each.get("serial", 0))
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        reply = {
            "id": str(serial),
            "object": "chat.completion",
            "created": 1,
            "model": request["model"],
            "choices": choices,
        }
        changes = {name: value for name, value in (fault or {}).items() if name not in ("events", "ends")}
        reply = server.amend(wire.whole(protocol, reply | {"usage": usage} | changes))
        if request.get("stream"):
            return self.stream(wire.events(protocol, reply), fault or {})
        return self.answer(200, json.dumps(reply).encode())

    def stream(self, events, fault):
        """A fault may say after how many `events` it `ends`: with those bytes, or without them by hanging up."""
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in [*events[: fault.get("events")], *filter(None, [fault.get("ends")])]:
            self.server.before_event(event)
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
        self.server.before_hanging_up()
        self.close_connection = "events" in fault and "ends" not in fault
        self.wfile.write(b"" if self.close_connection else b"0\r\n\r\n")

    def answer(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def trickle(self):
        self.send_response(200)
        self.send_header("Content-Length", str(10**6))
        self.end_headers()
        while True:  # until the client hangs up
            self.wfile.write(b" ")
            time.sleep(0.1)

    def log_message(self, *_):
        pass


class Provider(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, address=("127.0.0.1", 0)):
        super().__init__(address, Handler)
        self.lock = threading.Lock()
        self.requests, self.calls, self.answers = [], [], {}
        # A fault with a status replaces the reply; any other changes its fields.
        self.faults, self.lasting_fault = [], None
        self.probe_requests, self.probes, self.faults_hit_probes, self.serial = [], [], False, 0
        self.fault_for = lambda request: None
        self.key, self.usage, self.seconds = None, None, 0
        self.last, self.amend, self.before_event = None, lambda reply: reply, lambda event: None
        self.before_hanging_up = lambda: None

    def handle_error(self, *_):
        pass  # clients are killed on purpose

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_port}/v1"

    @property
    def tokens(self):
        return sum(call["usage"]["total_tokens"] for call in self.calls + self.probes)

    def model(self, script, **fields):
        return {"name": f"openai/{script}", "apiBase": self.url, **fields}


@contextlib.contextmanager
def serving():
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


if __name__ == "__main__":
    provider = Provider(("", 8000))
    vars(provider).update(json.loads(Path(sys.argv[1]).read_text()))
    provider.serve_forever()
