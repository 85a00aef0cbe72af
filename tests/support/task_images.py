"""Tiny images of our own making, from this machine's programs. Neither has Python, and `plain` has no libc."""

import contextlib
import gzip
import hashlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import tarfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import pytest

from hyperagents.api.progress import Blocked
from hyperagents.sandbox.host import bubblewrap
from hyperagents.sandbox.host.containers import require_tools
from support.command import git

FUTURE = "the-later-fix"
BROKEN, FIXED = "echo $(($1 - $2))\n", "echo $(($1 + $2))\n"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"


@dataclass(frozen=True)
class Image:
    layout: Path
    digest: str

    @property
    def name(self):
        return f"oci:{self.layout}:v1"

    @property
    def on_node(self):
        return f"localhost/hyperagents-test/{self.layout.name}@{self.digest}"

    def archive(self):
        return Path(shutil.make_archive(str(self.layout), "tar", self.layout))


@pytest.fixture(scope="session")
def plain_image(tmp_path_factory):
    root = _with_busybox(tmp_path_factory.mktemp("plain"))
    (root / "tests/of-the-image").mkdir(parents=True)  # an overlay cannot move such a folder
    return write_image(root, "plain", "/app")


@pytest.fixture(scope="session")
def repository_image(tmp_path_factory):
    """/testbed has a bug. Its fix is in a branch, a tag, the reflog and a loose object."""
    root = _with_busybox(tmp_path_factory.mktemp("repository"))
    for program in map(shutil.which, ("bash", "git")):
        linked = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
        for library in re.findall(r"(/\S+) \(0x", linked):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
        shutil.copy(program, root / "bin")
    (repository := root / "testbed").mkdir()

    def commit(message, text):
        (repository / "add.sh").write_text(text)
        git(repository, "add", "-A")
        git(repository, "-c", "user.name=a", "-c", "user.email=a@localhost", "commit", "-qm", message)

    git(repository, "init", "-q")
    commit("the first draft", "exit 1\n")
    git(repository, "tag", "v1")
    commit("the bug", BROKEN)
    commit(FUTURE, f"# {FUTURE}\n{FIXED}")
    git(repository, "tag", "v2")
    git(repository, "branch", "later")
    git(repository, "reset", "-q", "--hard", "HEAD~")
    (repository / "built-by-the-image").write_text("not committed\n")
    return write_image(root, "repository", "/")


@pytest.fixture
def containers(workplace, tmp_path_factory):
    """A workplace whose runs can have containers, with the session's own cache of images."""
    if obstacle := bubblewrap.obstacle():
        _cannot_run(obstacle)
    workplace.environment["HYPERAGENTS_CACHE"] = str(tmp_path_factory.getbasetemp() / "cache")
    try:
        with mock.patch.dict(os.environ, workplace.environment):
            require_tools()
    except Blocked as blocked:
        _cannot_run(str(blocked))
    return workplace


def _cannot_run(why):
    (pytest.fail if os.environ.get("REQUIRE_CONTAINERS") else pytest.skip)(why)


def _with_busybox(folder):
    busybox = shutil.which("busybox")
    if not busybox or subprocess.run(["ldd", busybox], capture_output=True, check=False).returncode == 0:
        _cannot_run("busybox-static is not installed; run hack/test-tools")
    for name in ("bin", "tmp", "root", "etc", "app"):
        (folder / "root" / name).mkdir(parents=True)
    shutil.copy(busybox, folder / "root/bin/busybox")
    for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
        (folder / "root/bin" / applet).symlink_to("busybox")
    return folder / "root"


def write_image(root, name, workdir):
    """An OCI layout beside `root`."""
    (blobs := root.with_name(name) / "blobs/sha256").mkdir(parents=True)

    def blob(kind, data):
        (blobs / (digest := hashlib.sha256(data).hexdigest())).write_bytes(data)
        return {"mediaType": kind, "digest": f"sha256:{digest}", "size": len(data)}

    def as_roots(member):
        member.uid = member.gid = 0
        return member

    with tarfile.open(fileobj=(layer := io.BytesIO()), mode="w") as tar:
        tar.add(root, ".", filter=as_roots)
    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "config": {"WorkingDir": workdir, "Env": ["PATH=/bin", "FROM_THE_IMAGE=yes"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": blob("application/vnd.oci.image.config.v1+json", json.dumps(config).encode()),
        "layers": [blob("application/vnd.oci.image.layer.v1.tar+gzip", gzip.compress(layer.getvalue(), 1))],
    }
    listed = blob(MANIFEST, json.dumps(manifest).encode())
    image = Image(root.with_name(name), listed["digest"])
    names = {"org.opencontainers.image.ref.name": "v1", "io.containerd.image.name": image.on_node}
    index = {"schemaVersion": 2, "manifests": [listed | {"annotations": names}]}
    (image.layout / "index.json").write_text(json.dumps(index))
    (image.layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return image


class Site:
    """An HTTP server on loopback that notes its requests. `answer` takes a path and gives a body, or None for 404."""

    def __init__(self, answer=lambda path: b"hello", host="127.0.0.2"):
        self.answer, self.host, self.port, self.paths, self._server = answer, host, 0, [], None

    @property
    def address(self):
        return f"{self.host}:{self.port}"

    def __enter__(self):
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site.paths.append(self.path)
                body = site.answer(self.path)
                self.send_response(404 if body is None else 200)
                self.send_header("Content-Type", MANIFEST if "/manifests/" in self.path else "application/octet-stream")
                self.send_header("Content-Length", str(len(body or b"")))
                self.end_headers()
                self.wfile.write(body or b"")

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((self.host, self.port), Handler)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


@contextlib.contextmanager
def registry(tags):
    """Serves images by the entries of `tags`, which may change, and by digest."""
    layouts = [image.layout for image in tags.values()]

    def answer(path):
        last = path.rpartition("/")[2]
        digest = (tags[last].digest if last in tags else last).removeprefix("sha256:")
        found = [file for layout in layouts if os.path.isfile(file := layout / "blobs/sha256" / digest)]
        return b"{}" if path == "/v2/" else found[0].read_bytes() if found else None

    with Site(answer, "127.0.0.1") as site:
        yield site
