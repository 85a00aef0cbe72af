"""An agent from a git server on loopback that asks for a token."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.command import git
from support.manifests import SOLVE, TRAIN_ONLY, agent_files, documents, secret


class PrivateGit(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != f"Basic {base64.b64encode(b'git:right-token').decode()}":
            return self.send_error(403)
        path, _, query = self.path.partition("?")
        request = {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query}
        request |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "GIT_PROJECT_ROOT": str(self.server.root)}
        environment = os.environ | request | {"GIT_HTTP_EXPORT_ALL": "1"}
        reply = subprocess.check_output(["git", "http-backend"], input=body, env=environment)
        return self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

    do_POST = do_GET


@pytest.mark.in_process
@pytest.mark.usefixtures("sandboxed")
def test_a_private_repository_with_only_a_task_agent_is_enough(workplace):
    (repository := workplace.folder / "mine").mkdir()
    (repository / "task_agent.py").write_text(agent_files(SOLVE)["task_agent.py"])
    for command in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b.invalid", "commit", "-m", "a"]):
        git(repository, *command)
    with ThreadingHTTPServer(("127.0.0.1", 0), PrivateGit) as server:
        server.root = workplace.folder
        threading.Thread(target=server.serve_forever, daemon=True).start()
        run, url = documents(table=TRAIN_ONLY), f"http://127.0.0.1:{server.server_port}/mine"
        run[0]["spec"]["agent"] = {"source": {"git": {"url": url}, "secretRef": {"name": "git"}}}
        try:
            workplace.run([*run, secret("git", token="wrong-token")], code=2)
            assert "secretRef if it is private" in workplace.output
            objects = workplace.run([*run, secret("git", token="right-token")])
        finally:
            server.shutdown()
    assert objects.scores == [1, 1]
    assert objects.status["prepared"]["agentSource"] == git(repository, "rev-parse", "HEAD").strip()
