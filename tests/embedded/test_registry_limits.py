"""A registry's limit on pulls is an outage, and costs no work that was done before it."""

import base64
import json

import pytest

from hyperagents.api.progress import Blocked, Reason
from hyperagents.archive.containers import read_containers
from hyperagents.archive.store import Bucket
from hyperagents.domain import Container, Dataset, Task, TaskContainers
from hyperagents.inputs.task_images import save_pinned
from hyperagents.runtime.settings import SourceSettings
from hyperagents.sandbox.images import lookup
from hyperagents.sandbox.images.registry import parts_of
from support.container_tasks import DOUBLE, domain, obedient, records_in, write_task
from support.limited_registry import limited_registry
from support.manifests import run_document

TAGS = [f"v{n}" for n in range(6)]


@pytest.mark.parametrize(
    ("image", "parts"),
    [
        ("ubuntu", ("docker.io", "library/ubuntu", "latest")),
        (
            "swebench/sweb.eval.x86_64.a_1776_b-1:latest",
            ("docker.io", "swebench/sweb.eval.x86_64.a_1776_b-1", "latest"),
        ),
        ("index.docker.io/python:3.13", ("docker.io", "library/python", "3.13")),
        ("localhost:5000/a/b:v1@sha256:00", ("localhost:5000", "a/b", "sha256:00")),
    ],
)
def test_a_name_is_read_as_docker_reads_it(image, parts):
    assert parts_of(image) == parts


@pytest.mark.parametrize("login", [None, "me:secret"])
async def test_a_lookup_uses_up_no_pull(plain_image, tmp_path, monkeypatch, login):
    with limited_registry({"v1": plain_image}, 0, login=login) as site:
        logins = {site.address: {"auth": base64.b64encode(login.encode()).decode()}} if login else {}
        (tmp_path / "auth.json").write_text(json.dumps({"auths": logins}))
        monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "auth.json"))
        assert await lookup.pinned(f"{site.address}/plain:v1") == f"{site.address}/plain@{plain_image.digest}"


@pytest.mark.usefixtures("containers")
@pytest.mark.parametrize("refusal", [429, 503])
async def test_lookups_that_count_go_on_where_the_limit_stopped_them(plain_image, tmp_path, refusal):
    (tmp_path / "archive").mkdir()
    store, settings = Bucket(tmp_path / "archive"), SourceSettings(mounts=tmp_path)
    with limited_registry(dict.fromkeys(TAGS, plain_image), 4, answers_head=False, refusal=refusal) as site:
        agents = {tag: Container(image=f"{site.address}/plain:{tag}") for tag in TAGS}
        dataset = Dataset({"train": [Task(tag, {}, containers=TaskContainers(agent=agents[tag])) for tag in TAGS]})
        with pytest.raises(Blocked, match="cannot be looked up for now") as raised:
            await save_pinned(store, dataset, "d", settings)
        assert raised.value.problem.reason is Reason.PROVIDER_UNAVAILABLE
        site.pulls_left = 4
        await save_pinned(store, dataset, "d", settings)
    assert sorted(site.pulled) == TAGS
    pinned = [each.agent.image for each in (await read_containers(store, "d"))["train"]]
    assert pinned == [f"{site.address}/plain@{plain_image.digest}"] * 6


@pytest.mark.in_process
def test_a_throttled_check_blames_no_task_and_goes_on_later(containers, plain_image, repository_image):
    containers.environment |= {"HYPERAGENTS_CACHE": str(containers.folder / "cache"), "HYPERAGENTS_CACHE_GIB": "0"}
    check = ("domain", "check", "run.yaml", "--write", "sound.txt")
    with limited_registry({"a": plain_image, "b": repository_image}, 1) as site:
        for name in "ab":
            write_task(containers.folder / "tasks" / name, f"{site.address}/own:{name}", environment='workdir = "/app"')
        containers.write([run_document(domains=[domain("harbor", {"path": "tasks"}, concurrency=1)])])
        said = " ".join(containers.command(*check, code=3).split())
        assert "not sound" not in said
        assert "run this command again, which skips the 1 tasks found sound so far" in said
        assert not (containers.folder / "sound.txt").exists()
        site.pulls_left = 1
        assert "1 of 2" not in containers.command(*check)
    assert sorted((containers.folder / "sound.txt").read_text().split()) == ["a", "b"]


@pytest.mark.thorough  # skopeo waits 14 s before it gives up
def test_a_throttled_pull_is_an_outage(containers, plain_image):
    containers.environment["HYPERAGENTS_CACHE"] = str(containers.folder / "cache")
    with limited_registry({"v1": plain_image}, 0) as site:
        write_task(containers.folder / "tasks/t", f"{site.address}/plain:v1", DOUBLE)
        documents = obedient("pull", [domain("harbor", {"path": "tasks"})])
        assert containers.run(documents, code=3).stall == "ProviderUnavailable"
        assert not records_in(containers.out)
        site.pulls_left = 1
        assert containers.run(documents).scores == [1]
