import functools
import hashlib
import shutil
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.source import Source
from hyperagents.inputs.sources import fetch
from hyperagents.runtime.settings import SourceSettings
from support.command import git


@pytest.fixture
def files(tmp_path):
    (tmp_path / "files/project/data").mkdir(parents=True)
    (tmp_path / "files/project/data/table.csv").write_text("first")
    return tmp_path / "files"


@pytest.fixture
def get(tmp_path, files):
    def get(secret=None, embedded=True, **source):
        scratch = tmp_path / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        (scratch / "mounts/data-secret").mkdir(parents=True)
        for name, value in (secret or {}).items():
            (scratch / "mounts/data-secret" / name).write_text(value)
        settings = SourceSettings(mounts=scratch / "mounts", manifest_folder=files if embedded else None)
        return fetch(Source.model_validate(source), "spec.data", settings, scratch)

    return get


@pytest.fixture
def server(files):
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            server.authorizations.append(self.headers.get("Authorization"))

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=files)) as server:
        server.authorizations, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_is_checked_and_may_be_private(get, server):
    url, digest = f"{server.url}/project/data/table.csv", hashlib.sha256(b"first").hexdigest()
    fetched = get(url=url, sha256=digest, secretRef={"name": "s"}, secret={"token": "t0ken\n"})
    assert (fetched.path.read_text(), fetched.identity) == ("first", f"sha256:{digest}")
    assert server.authorizations == ["Bearer t0ken"]
    with pytest.raises(Blocked, match=f"has sha256 {digest}"):
        get(url=url, sha256="0" * 64)
    with pytest.raises(Blocked, match=r"404.*check the url"):
        get(url=f"{server.url}/absent")


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_packed_files_are_unpacked_without_their_wrapping_folder(get, files, kind):
    packed = shutil.make_archive(str(files / "packed"), kind, files, "project")
    assert get(path=packed, subPath="data/table.csv").path.read_text() == "first"
    assert get(path=packed, subPath="project/data/table.csv").path.read_text() == "first"


def test_a_packed_file_cannot_write_or_link_outside(get, files):
    with zipfile.ZipFile(files / "escape.zip", "w") as packed:
        packed.writestr("../outside", "x")
    with pytest.raises(Blocked, match="leads out"):
        get(path="escape.zip")
    (files / "project/link").symlink_to(__file__)
    with tarfile.open(files / "linked.tar", "w") as packed:
        packed.add(files / "project", "project")
    assert [entry.name for entry in get(path="linked.tar").path.iterdir()] == ["data"]


def test_git_gives_the_ref_records_its_commit_and_follows_no_link(get, files, server):
    project, identity = files / "project", ("-c", "user.name=test", "-c", "user.email=test@example.org")
    (project / "link").symlink_to(__file__)
    git(project, "init", "-q")
    git(project, "add", ".")
    git(project, *identity, "commit", "-qm", "first")
    git(project, "tag", "v1")
    (project / "data/table.csv").write_text("second")
    git(project, *identity, "commit", "-qam", "second")
    source = {"url": project.as_uri()}
    assert get(git=source, subPath="data/table.csv").path.read_text() == "second"
    fetched = get(git=source | {"ref": "v1"})
    assert (fetched.identity, (fetched.path / "link").is_symlink()) == (git(project, "rev-parse", "v1").strip(), False)
    with pytest.raises(Blocked, match="not allowed"):
        get(git=source, embedded=False)
    with pytest.raises(Blocked):
        get(git={"url": f"{server.url}/absent"}, secretRef={"name": "s"}, secret={"token": "t"})
    assert server.authorizations[0] == "Basic Z2l0OnQ="


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ({"path": "absent"}, "relative to the manifest"),
        ({"path": "project", "embedded": False}, "hyperagents submit"),
        ({"path": "project", "subPath": "../.."}, "leads out"),
        ({"path": "project", "subPath": "dta"}, "which has data"),
        ({"configMap": {"name": "absent"}}, "ConfigMap 'absent' is missing"),
        ({"persistentVolumeClaim": {"claimName": "c"}}, "only on a cluster"),
        ({"path": "project", "secretRef": {"name": "absent"}}, "Secret 'absent' is missing"),
    ],
)
def test_an_unreadable_source_names_its_field_and_the_mend(get, source, said):
    with pytest.raises(Blocked, match=f"^spec.data: .*{said}") as raised:
        get(**source)
    assert raised.value.problem.reason == Reason.SOURCE_UNREADABLE
