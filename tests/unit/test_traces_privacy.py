"""No credential in an export reaches an upload, a task or a message."""

import contextlib
import shutil

import pytest
import yaml

from hyperagents.api.base import BadInput
from hyperagents.archive import layout
from hyperagents.archive.parts import get_file
from hyperagents.archive.store import Bucket
from hyperagents.client.cluster.kubectl import Kubectl
from hyperagents.client.cluster.submit import submit_manifest
from hyperagents.inputs.datasets import load_domain
from hyperagents.inputs.manifest import load_manifest
from hyperagents.inputs.sources import uploaded
from hyperagents.runtime.settings import SourceSettings
from hyperagents_domains.traces.domain import Traces
from hyperagents_domains.traces.options import TracesOptions
from support.chat_logs import chat, used, write
from support.manifests import OFFLINE, run_document

KEY, PASSWORD = "ghp_" + "aB3dE6gH9" * 4, "swordfish"


def lines(count, password=PASSWORD, **fields):
    steps = used("log_in", {"password": password}, f"Your token is {KEY}")
    found = [chat(n, steps=steps, thumbs=n % 2, comment=f"It showed {KEY}", **fields) for n in range(count)]
    for number, line in enumerate(found):
        line["messages"][1]["content"] = f"Please log me in to account {number}, with {password}"
    return found


@pytest.fixture
def submit(tmp_path, monkeypatch):
    """Submits a project whose agent holds the traces, and whose mount holds a copy and a part of them."""
    project, sent = tmp_path / "project", []
    for folder in (project / "docs", tmp_path / "bucket"):
        folder.mkdir(parents=True)
    monkeypatch.setattr(Kubectl, "home", lambda _: "home")
    monkeypatch.setattr(Kubectl, "store", lambda _: contextlib.nullcontext(lambda _: Bucket(tmp_path / "bucket")))
    monkeypatch.setattr(Kubectl, "send", lambda _, verb, documents: sent.extend(documents) or "")
    shutil.copy(write(project / "traces.jsonl", lines(300)), project / "docs/copy.txt")
    write(project / "docs/part.json", lines(300)[-5:])
    for name in ("prompt.md", "docs/manual.md"):
        (project / name).write_text("Help the customer.")

    def submit(roles=("meta", "task", "judge"), fields=None, **options):
        domain = {"name": "traces", "data": {"path": "project/traces.jsonl"}, "options": {"sample": 12} | options}
        mounts = [{"name": "docs", "source": {"path": "project/docs"}}]
        (project / "task_agent.py").write_text("")
        agent = {"source": {"path": "project"}, "mounts": mounts}
        document = run_document(domains=[domain | (fields or {})], agent=agent, models=dict.fromkeys(roles, OFFLINE))
        (tmp_path / "run.yaml").write_text(yaml.safe_dump(document))
        submit_manifest(load_manifest(tmp_path / "run.yaml"), None, (said := []).append)
        (tmp_path / "sent.yaml").write_text(yaml.safe_dump_all(sent))
        return said

    return submit


def uploads_in(tmp_path):
    return b"".join(path.read_bytes() for path in (tmp_path / "bucket").rglob("*") if path.is_file())


async def test_a_cluster_gets_the_same_tasks_from_a_small_upload_without_credentials(submit, tmp_path):
    submit()
    here, there = (load_manifest(tmp_path / name).run.spec for name in ("run.yaml", "sent.yaml"))
    digest, loaded = there.domains[0].data.upload, []
    with uploaded(digest, tmp_path).open("w+b") as file:
        assert await get_file(Bucket(tmp_path / "bucket"), layout.upload, digest, file)
        assert file.tell() < (tmp_path / "project/traces.jsonl").stat().st_size / 5
    settings = SourceSettings(mounts=tmp_path, manifest_folder=tmp_path, uploads=tmp_path)
    for number, spec in enumerate((here, there)):
        (scratch := tmp_path / str(number)).mkdir()
        loaded.append(load_domain(spec, 0, settings, scratch))
    assert loaded[0].dataset == loaded[1].dataset
    assert loaded[0].prepared.digest == loaded[1].prepared.digest
    uploads = uploads_in(tmp_path)
    assert [text.encode() in uploads for text in ("log me in", "Help the", KEY, PASSWORD)] == [True, True, False, False]


def test_a_fault_in_the_manifest_does_not_send_the_export_instead(submit, tmp_path):
    with pytest.raises(BadInput, match=r"domains\[0\]\.options\.feedback"):
        submit(feedback="stars")
    assert not uploads_in(tmp_path)
    submit(roles=("meta", "task"))  # the cluster will ask for the judge
    assert [text.encode() in uploads_in(tmp_path) for text in ("log me in", KEY, PASSWORD)] == [True, False, False]


def test_a_masked_sample_is_refused_under_options_that_would_draw_another(tmp_path):
    (tmp_path / "masked").write_bytes(Traces(TracesOptions()).masked_copy(write(tmp_path / "a.jsonl", lines(6)), 0))
    assert Traces(TracesOptions(rubric="Is kind.")).load(tmp_path / "masked", 0).splits["train"]
    with pytest.raises(BadInput, match=r"drawn with another options\.sample; give the export itself"):
        Traces(TracesOptions(sample=5)).load(tmp_path / "masked", 0)


def test_nothing_that_is_stored_depends_on_a_password(tmp_path):
    """Otherwise a guess could be checked, for example against a task's id."""
    exports = (write(tmp_path / "a.jsonl", lines(6, word, conversation_id=None)) for word in (PASSWORD, "tigerlily"))
    one, other = (Traces(TracesOptions()).masked_copy(path, 0) for path in exports)
    assert one == other


def test_a_message_about_a_rating_masks_its_values(tmp_path):
    path = write(tmp_path / "a.jsonl", [chat(n, rating=f"{KEY} {n}") for n in range(6)])
    with pytest.raises(BadInput, match="has the values") as raised:
        Traces(TracesOptions(feedback="rating")).load(path, 0)
    assert "secret" in str(raised.value)
    assert "ghp" not in str(raised.value)


def test_a_password_is_masked_though_only_a_turn_outside_the_sample_names_it_as_one(tmp_path):
    found = [chat(n, 2, steps=used("log_in", {"password": PASSWORD}, "Done.")) for n in range(30)]
    for line in found:
        line["messages"][1]["content"] = f"Log me in with {PASSWORD}"
    copy = Traces(TracesOptions(sample=12)).masked_copy(write(tmp_path / "a.jsonl", found), 0)
    assert (b"Log me in with [secret]" in copy, PASSWORD.encode() in copy) == (True, False)


@pytest.mark.parametrize(
    "fields",
    [{"type": "trace"}, {"code": {"path": "masks.py"}, "data": {"path": "own.log"}}],
    ids=["traces", "a domain that masks"],
)
def test_data_that_cannot_be_masked_here_is_not_uploaded(submit, tmp_path, fields):
    (tmp_path / "masks.py").write_text("import only_in_the_image\n\nclass Own:\n    def masked_copy(self): ...")
    (tmp_path / "own.log").write_text(KEY)
    with pytest.raises(
        BadInput, match=r"data is not uploaded, since its domain cannot mask it here \(.*(only_in|'trace')"
    ):
        submit(fields=fields)
    assert not uploads_in(tmp_path)


def test_submit_says_when_it_cannot_ask_a_domain_whether_it_masks(submit, tmp_path):
    (tmp_path / "own.log").write_text("A row.")
    said = submit(fields={"type": "only_in_the_image", "data": {"path": "own.log"}})
    assert "The data of traces is uploaded as it is, since its domain cannot run here to mask it." in said
