"""A run that continues an earlier one."""

import contextlib
import json
import shutil

import pytest
import yaml

import hyperagents
from hyperagents.archive import succession
from hyperagents.archive.store import Bucket
from hyperagents.client.cluster.kubectl import Kubectl
from hyperagents.inputs.manifest import load_manifest
from hyperagents.inputs.validate import validate
from support.manifests import BUDGET, ROOT, TABLE, documents
from support.provider import replying, serving
from support.shipping import finished_run

pytestmark = pytest.mark.in_process
SEARCH = {"metaAgent": {"method": "Reflection"}, "editorSelection": "Gain"}
PROMPT = "Say whether the number is even or odd."


def files_in(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def origins(objects):
    return [(each["spec"].get("inherited") or {}).get("index") for each in objects.generations]


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_run_of_any_format_is_continued_and_never_changed(workplace, version):
    shutil.unpack_archive(ROOT / f"tests/archives/{version}.tar.gz", workplace.folder)
    (workplace.folder / "out").rename(earlier := workplace.folder / "a")
    before = files_in(earlier)
    run, *others = yaml.safe_load_all((workplace.folder / "run.yaml").read_text())
    run["spec"] |= {"continues": {"archive": "a"}, "generations": 0, "search": {}}

    objects = workplace.run([run, *others], out="b")
    assert "It is the baseline Production" in " ".join(workplace.command("validate", "run.yaml").split())
    found = validate(load_manifest(workplace.folder / "run.yaml"), fetch=False)
    assert (found.inherited, 2 * found.verdict.controls["Production"].tokens) == (1, found.verdict.tests.tokens)
    assert (objects.scores, origins(objects)) == ([0.5, 0.25], [1, 0])
    assert (objects.status["children"], objects.status["finished"], objects.status["outcomes"]) == (0, 0, {})
    assert "inherited: agent 0 of" in workplace.command("get", "b")
    # The manifest still names the folder that the earlier run began with.
    assert "differs from the earlier run's best agent in" in workplace.output
    assert {c["name"]: c.get("score") for c in objects.status["verdict"]["controls"]}["Production"] == 0.25
    assert any("no paid control ran" in each for each in objects.status["verdict"]["cautions"])
    assert files_in(earlier) == before

    assert "agent 1 was inherited, and is agent 0 of" in workplace.command("logs", "b", 1, code=2)
    patch = workplace.command("export", "b", "--patch", "-")  # the user's folder has the first seed
    assert ("against spec.agent.source" in patch, "\n-1\n" in patch, "\n+2\n" in patch) == (True, True, True)

    shutil.rmtree(earlier)
    if version == 3:  # the baseline stays as it was when the seed was scored
        others[-1]["data"]["skill"] = "2"
        again = workplace.run([run, *others], out="b").status
        assert again["verdict"] == objects.status["verdict"]
        assert "spec.agent.source has changed since the seed was scored" in again["notices"][0]
    assert "is whole" in workplace.command("verify", "b")
    (line,) = json.loads((workplace.out / "line.json").read_text())["runs"]
    (workplace.out / f"commits/{line['seed']}.bundle").unlink()
    assert "the seed of the earlier run" in workplace.command("verify", "b", code=1)


def with_stored_run(workplace, archive="3"):
    """A successor's documents, beside the stored run in `out`."""
    shutil.unpack_archive(ROOT / f"tests/archives/{archive}.tar.gz", workplace.folder)
    run, *others = yaml.safe_load_all((workplace.folder / "run.yaml").read_text())
    run["spec"]["continues"] = {"archive": "out"}
    return [run, *others]


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize(
    ("archive", "out", "said"),
    [("3", "out", "which never changes; name a new folder"), ("1-halfway", "b", "let it finish")],
)
def test_a_successor_that_cannot_begin_writes_nothing(workplace, archive, out, said):
    workplace.write(with_stored_run(workplace, archive))
    before = files_in(workplace.folder)
    assert said in " ".join(workplace.command("run", "run.yaml", "--out", out, code=2).split())
    assert files_in(workplace.folder) == before


def test_submit_uploads_the_earlier_run_once(workplace, monkeypatch):
    sent, home = [], workplace.folder / "home"

    def bucket(location):
        (workplace.folder / location).mkdir(parents=True, exist_ok=True)
        return Bucket(workplace.folder / location)

    monkeypatch.setattr(Kubectl, "home", lambda _: "home")
    monkeypatch.setattr(Kubectl, "store", lambda _: contextlib.nullcontext(bucket))
    monkeypatch.setattr(Kubectl, "send", lambda _, verb, documents: sent.append(documents[0]["spec"]) or "")
    run, *others = with_stored_run(workplace)
    run["spec"]["agent"] = {"source": {"path": "gone"}}
    workplace.write([run, *others])
    first, second = (workplace.command("submit", "run.yaml") for _ in range(2))
    assert ("Copying" in first, "Copying" in second, "no longer exists" in first) == (True, False, True)
    (copy,) = home.iterdir()
    assert [(each["continues"], each["agent"]) for each in sent] == [({"archive": f"home/{copy.name}"}, {})] * 2
    assert "is whole" in workplace.command("verify", copy)


def last_weeks_manifest(workplace, **changes):
    """Its run is `a`, with three agents that differ, and it still names the first of them."""
    edits = [{"prompt.md": f"{PROMPT} {mark}"} for mark in ("ONE", "TWO")]
    finished_run(workplace.folder / "a", {"prompt.md": PROMPT}, *edits, **changes)
    (workplace.folder / "agent").mkdir()
    (workplace.folder / "agent/prompt.md").write_text(PROMPT)
    manifest = documents(continues={"archive": "a"}, search=SEARCH, **changes)
    manifest[0]["spec"]["agent"] = {"source": {"path": "agent"}}
    return manifest


@pytest.mark.parametrize(
    ("steering", "said"),
    [
        ({"quarantine": [2]}, "spec.steering.quarantine: remove 2, which named agents of tickets"),
        ({"add": [{"name": "mine", "parent": 1, "source": {"path": "agent"}}]}, "spec.steering.add: remove mine"),
    ],
)
def test_steering_that_names_the_earlier_runs_agents_is_refused_before_anything_is_written(workplace, steering, said):
    (workplace.folder / "run.yaml").write_text(yaml.safe_dump_all(last_weeks_manifest(workplace, steering=steering)))
    for command in (["validate", "run.yaml"], ["run", "run.yaml", "--out", "b"]):
        assert said in " ".join(workplace.command(*command, code=2).split())
    assert not (workplace.folder / "b").exists()


def test_editors_remember_along_the_line_but_not_what_left_train(workplace, monkeypatch):
    def week(out, replies, table=TABLE, **spec):
        models = {"meta": provider.model("plain"), "task": {"name": "offline"}}
        run = documents(out, table=table, generations=len(replies), models=models, budget=BUDGET, search=SEARCH, **spec)
        run[0]["spec"]["agent"] = {"source": {"path": "agent"}, "editorPaths": ["editor.md"]}
        provider.faults = [replying("stop", each) for each in replies]
        return workplace.run(run, out=out)

    def edit(mark, notes):
        return f'I add {mark}.\n\n<notes>{notes}</notes>\n<file name="prompt.md">\n{PROMPT} {mark}\n</file>'

    (workplace.folder / ".git").mkdir()
    (workplace.folder / "agent").mkdir()
    (workplace.folder / "agent/prompt.md").write_text(PROMPT)
    with serving() as provider:
        first = week("a", [edit("ONE", "Be terse."), edit("TWO", "Mind number 001."), edit("THREE", "A bad idea.")])
        assert first.outcomes == ["Scored"] * 4
        workplace.command("steer", "a", "--quarantine", 3)
        without = TABLE.replace("number 001,odd,train", "number 101,odd,train")
        second = week("b", [edit("FOUR", "Second week.")], table=without, continues={"archive": "a"})
        asked = json.dumps(provider.last["body"])
        assert origins(second) == [0, 1, 2, None]
        assert all(each in asked for each in ("Be terse.", "I add ONE.", "in the last run, which your agent lacks"))
        assert not any(each in asked for each in ("number 001", "A bad idea.", "THREE"))
        assert second.status["notices"] == [
            "spec.continues: 1 of the earlier notes and summaries quote a task that is not in train, "
            "so editors do not see them"
        ]
        assert hyperagents.load(workplace.out).editors()["children"].to_pylist() == [1]

        shutil.rmtree(workplace.folder / "a")
        shutil.rmtree(workplace.folder / "agent")
        monkeypatch.setattr(succession, "load_objects", None)  # b's own summary is enough
        third = week("c", [edit("FIVE", "")], table=without, continues={"archive": "b"})
        asked = json.dumps(provider.last["body"])
        assert 'Written 2 runs ago: \\"Be terse.' in asked
        assert "Second week." in asked
    prepared = third.status["prepared"]
    assert (prepared["added"], prepared["agentFolder"], "controls" in prepared) == (["editor.md"], "agent", False)
    assert prepared["inheritance"]["seed"]["credit"]["children"] == 4
    assert "spec.agent.source no longer exists" in third.status["notices"][0]
    assert [each["name"] for each in json.loads((workplace.out / "line.json").read_text())["runs"]] == ["a", "b"]
