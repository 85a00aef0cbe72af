"""manifests/harbor-codex.yaml runs to a verdict, with Codex as its makers ship it and on tasks of our own."""

import json
import socketserver
import threading

import pytest
import yaml

from agents.cases import PROVIDER_KEY, TOOLS
from agents.script import SHELL, call, lesson, with_custom_calls
from support.command import git
from support.container_tasks import CHECK, DOUBLE, REWARD, records_in, write_task
from support.manifests import ROOT
from support.provider import is_probe, replying

LESSON = lesson("AGENTS.md")
INSTALLING = f"wget -Y on -qO /tmp/tool http://pypi.org/tool && sh /tmp/tool || echo 0 >{REWARD}"


class EveryMirror(socketserver.StreamRequestHandler):
    """A proxy that answers in place of whatever host it is asked for, so that the sample's are never reached."""

    def handle(self):
        for reply in (b"", CHECK.encode()):  # to CONNECT, and to the request within it
            while self.rfile.readline().strip():
                pass
            self.request.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + reply)


@pytest.fixture
def mirrors(containers):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), EveryMirror) as proxy:
        proxy.daemon_threads, proxy.handle_error = True, lambda *_: None  # probes hang up at once
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        containers.environment |= {"https_proxy": f"http://127.0.0.1:{proxy.server_address[1]}"}
        containers.environment |= {"no_proxy": "127.0.0.1"}
        yield
        proxy.shutdown()


@pytest.mark.thorough
@pytest.mark.usefixtures("mirrors")
def test_the_sample_runs_to_a_verdict(containers, provider, plain_image):
    assert (TOOLS / "codex/.ready").exists(), "run these tests with `make test-agents`"
    (containers.folder / "cli").symlink_to(TOOLS / "codex")
    for name in "abc":
        write_task(containers.folder / "tasks" / name, plain_image.name, f"Double n, for {name}.", INSTALLING)
    write_task(containers.folder / "tasks/unsound", plain_image.name, solve="true")
    documents = list(yaml.safe_load_all((ROOT / "manifests/harbor-codex.yaml").read_text()))
    spec = documents[0]["spec"]
    spec["generations"] = 1
    for model in spec["models"].values():
        model["apiBase"] = provider.url

    def reply_to(request):
        if is_probe(request):
            return None
        if any(message["role"] == "tool" for message in request["messages"]):
            return replying("stop", "Done.")
        if spec["models"]["meta"]["name"].endswith(request["model"]):
            return call(request, SHELL, f"echo '{LESSON}' >>AGENTS.md; echo exit >codex.sh")
        return call(request, SHELL, DOUBLE if LESSON in json.dumps(request["messages"]) else "true")

    provider.fault_for, provider.amend, provider.key = reply_to, with_custom_calls, PROVIDER_KEY
    containers.environment["OPENAI_API_KEY"] = PROVIDER_KEY
    containers.write(documents)

    containers.command("domain", "build", "run.yaml")
    containers.command("domain", "check", "run.yaml", "--write", "sound.txt", code=1)
    objects = containers.run(documents)

    assert [trial["fault_message"] for trial in containers.trials() if trial["fault"]] == []
    assert (objects.outcomes[1], objects.scores) == ("Scored", [0, 1]), objects.messages
    assert (objects.status["verdict"]["seedScore"], objects.status["verdict"]["bestScore"]) == (0, 1)
    assert git(containers.export(), "diff", "--name-only", "gen-0", "best").split() == ["AGENTS.md"]
    assert objects.status["spend"]["tokens"] == provider.tokens
    reached = {
        name: [(each.phase, each.host, each.outcome) for each in record.trace.connections]
        for name, record in records_in(containers.out).items()
    }
    assert reached == {name: [("verify", "pypi.org", "Connected")] for name in "abc"}
