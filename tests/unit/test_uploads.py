"""What `submit` makes of a folder of data with links and private files in it."""

import contextlib

import pytest
import yaml

from hyperagents.api.base import AGENT_PATH_ANNOTATION
from hyperagents.archive import layout
from hyperagents.archive.parts import get_file
from hyperagents.archive.store import Bucket
from hyperagents.client.cluster.kubectl import Kubectl
from hyperagents.client.cluster.submit import submit_manifest
from hyperagents.inputs.datasets import load_domain
from hyperagents.inputs.manifest import load_manifest
from hyperagents.inputs.sources import uploaded
from hyperagents.runtime.settings import SourceSettings
from support.container_tasks import domain, write_task
from support.manifests import run_document

LINKS = {"file": "n", "folder": "../solution", "nothing": "absent", "itself": "itself", "above": "..", "root": "/"}


@pytest.fixture
def cluster(monkeypatch):
    bucket, sent = Bucket("memory:///"), []
    monkeypatch.setattr(Kubectl, "home", lambda _: "home")
    monkeypatch.setattr(Kubectl, "store", lambda _: contextlib.nullcontext(lambda _: bucket))
    monkeypatch.setattr(Kubectl, "send", lambda _, verb, documents: sent.extend(documents) or "")
    return bucket, sent


@pytest.fixture
def submitted(tmp_path, cluster):
    (bucket, sent), said = cluster, []
    environment = write_task(tmp_path / "tasks/one", None) / "environment"
    for name in ("Dockerfile", ".env", "old.pyc", "../../../outside"):
        (environment / name).write_text("FROM a")
    for name, target in (LINKS | {"far": tmp_path / "outside"}).items():
        (environment / name).symlink_to(target)
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(run_document(domains=[domain("harbor", {"path": "tasks"})])))
    submit_manifest(load_manifest(tmp_path / "run.yaml"), None, said.append)
    (tmp_path / "sent.yaml").write_text(yaml.safe_dump_all(sent))
    return bucket, said


async def test_a_cluster_asks_for_the_image_that_was_built_here(submitted, tmp_path):
    here, there = (load_manifest(tmp_path / name).run.spec for name in ("run.yaml", "sent.yaml"))
    digest, builds = there.domains[0].data.upload, []
    with uploaded(digest, tmp_path).open("w+b") as file:
        assert await get_file(submitted[0], layout.upload, digest, file)
    for number, spec in enumerate((here, there)):
        (scratch := tmp_path / str(number)).mkdir()
        settings = SourceSettings(mounts=tmp_path, manifest_folder=tmp_path, uploads=tmp_path)
        builds += load_domain(spec, 0, settings, scratch).dataset.builds.items()
    (built, _), (asked_for, folder) = builds
    assert built == asked_for
    assert sorted(path.name for path in folder.rglob("*")) == ["Dockerfile", "far", "file", "folder", "n", "solve.sh"]


def test_the_user_is_told_what_stays_behind_and_what_comes_from_outside(submitted):
    assert submitted[1][:2] == [
        "Left out of spec.domains[0].data, as a credential file: 'one/environment/.env'.",
        "The upload of spec.domains[0].data has what links lead to outside it: 'one/environment/far'.",
    ]


def test_the_run_keeps_the_place_of_an_uploaded_agent_in_its_repository(cluster, tmp_path):
    for folder in (".git", "bots/router"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "bots/router/prompt.md").write_text("Route it.")
    (file := tmp_path / "bots/run.yaml").write_text(yaml.safe_dump(run_document(agent={"source": {"path": "router"}})))
    submit_manifest(load_manifest(file), None, lambda _: None)
    file.write_text(yaml.safe_dump_all(cluster[1]))
    assert load_manifest(file).run.metadata.annotations == {AGENT_PATH_ANNOTATION: "bots/router/"}
