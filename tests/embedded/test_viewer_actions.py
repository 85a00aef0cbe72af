"""What the page's forms answer, in each state of a folder. tests/browser checks that the page shows it."""

import json
import re
import shlex
import shutil

import pytest

import hyperagents
from hyperagents.api.base import BadInput
from hyperagents.api.steering import MOST_HINTS
from hyperagents.archive import layout
from hyperagents.client.locate import locate
from hyperagents.client.restart import restart
from hyperagents.embedded.engine import claim
from hyperagents.viewer.data.open_run import OpenRun
from hyperagents.viewer.served_run import ServedRun
from hyperagents.viewer.steering_state import steering_state
from support.shown_run import shown_run


@pytest.fixture(scope="module")
def shown(tmp_path_factory, sandboxed):
    return shown_run(tmp_path_factory)


@pytest.fixture
def out(shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hyperagents.load(shown.out).save(tmp_path / "mine", 1)
    return shutil.copytree(shown.out, tmp_path / "my run")


def send(out, kind, **fields):
    return ServedRun("run", OpenRun(locate(out, None))).act(json.dumps({"kind": kind, **fields}).encode())


def set_status(out, **fields):
    run = hyperagents.load(out).objects.run
    (out / layout.RUN).write_bytes(run.but(status=run.status.but(**fields)).encode())


@pytest.mark.parametrize(
    ("phase", "words"),
    [("Succeeded", "has finished"), ("Running", "is stopped"), ("Stalled", "is stalled"), ("Failed", "has failed")],
)
def test_every_action_on_a_folder_at_rest_gives_the_command(shown, out, phase, words):
    set_status(out, phase=phase)
    for action in (
        {"kind": "hint", "text": "Count."},
        {"kind": "unhint", "text": "Count."},
        {"kind": "quarantine", "agent": 2},
        {"kind": "release", "agent": 2},
        {"kind": "add", "agent": 1, "folder": "mine"},
        {"kind": "patience", "patience": 7},
    ):
        first, retry = send(out, **action), send(out, **action)
        assert first["words"].startswith(f"Saved. This run {words}, and must be started again")
        assert retry["words"].startswith(f"The run already has this, so nothing was changed. This run {words}")
        assert shlex.split(first["command"]) == [
            "hyperagents",
            "run",
            str(shown.folder / "run.yaml"),
            "--out",
            str(out),
        ]
    assert len(hyperagents.load(out).status.steered) == 6


@pytest.mark.parametrize(
    ("phase", "words"),
    [("Stalled", "<code>project/run.yaml</code> in this run's folder"), ("Running", "call of <code>evolve</code>")],
)
def test_the_page_of_a_run_that_evolve_made_speaks_of_that_call(out, phase, words):
    def top_of_page():
        return ServedRun("run", OpenRun(locate(out, None))).state()["parts"]["verdict"]

    set_status(out, phase=phase, message="spec.models.task has no key")
    assert words not in top_of_page()
    (out / "project").mkdir()
    (out / "project/run.yaml").touch()
    assert words in top_of_page()


def test_a_folder_with_an_engine_needs_no_command(out):
    set_status(out, phase="Running")
    with claim(out):
        run = hyperagents.load(out)
        assert steering_state(run, run.has_engine())["wait"] is None


def test_the_command_suits_how_the_run_began(out):
    def command(*arguments):
        set_status(out, local_arguments=list(arguments) or None)
        run = hyperagents.load(out)
        return restart(run.status, run.location).command

    assert command() == f"hyperagents run MANIFEST --out '{out}'"
    assert command("/gone/run.yaml", "--no-sandbox") == f"hyperagents run MANIFEST --out '{out}' --no-sandbox"
    assert command("/home/<manifest>") == f"hyperagents.run(..., out='{out}')"
    (out / "project").mkdir()
    (out / "project/run.yaml").touch()
    assert command("/moved/project/run.yaml") == f"hyperagents run '{out}/project/run.yaml' --out '{out}'"


def test_the_cost_of_a_look_is_told_until_it_is_paid(out):
    def told():
        return steering_state(hyperagents.load(out), False)["lookCost"]

    assert re.search(r"look 2 .* its 99.17% interval above zero, in place of its 98.33%", told())
    assert send(out, "look")["command"] is None
    assert "costs the verdict nothing more" in told()


def test_an_edit_is_new_if_its_files_or_its_parent_differ(out):
    for parent, name in ((1, ""), (1, "mine"), (0, ""), (0, "")):
        send(out, "add", agent=parent, folder="mine", name=name)
    (out.parent / "mine/prompt.md").write_text("Other.")
    send(out, "add", agent=1, folder="mine")
    added = hyperagents.load(out).spec.steering.add
    assert [(each.name, each.parent) for each in added] == [("mine", 1), ("mine-2", 0), ("mine-3", 1)]


def test_what_is_left_out_of_an_edit_is_named(out):
    (out.parent / "mine/.npmrc").write_text("_authToken=made-up")
    assert ".npmrc" in send(out, "add", agent=1, folder="mine")["words"]


def test_errors_name_the_pages_controls_and_no_flag_or_field(out):
    run = hyperagents.load(out)
    for number in range(MOST_HINTS):
        run.hint(f"Hint {number}.")
    run.add("mine", 1, "taken")
    (out.parent / "empty").mkdir()
    with (run.save("large", 1) / "weights.bin").open("wb") as file:
        file.truncate(2**30)
    for action, words in (
        ({"kind": "hint", "text": " "}, "“A hint for later edits”: it is empty"),
        ({"kind": "hint", "text": "x" * 2001}, "shorten it to 2,000"),
        ({"kind": "hint", "text": "One more."}, "press Withdraw"),
        ({"kind": "add", "agent": 1}, "“The folder of your own edit”: there is no folder"),
        ({"kind": "add", "agent": 1, "folder": "~nobody-at-all/\0"}, "“The folder of your own edit”: there is no"),
        ({"kind": "add", "agent": 1, "folder": "empty"}, "has no task_agent.py"),
        ({"kind": "add", "agent": 1, "folder": "large"}, "remove that from the agent's folder"),
        ({"kind": "add", "folder": "mine"}, "“Its parent”: enter the number"),
        ({"kind": "add", "agent": 1.5, "folder": "mine"}, "“Its parent”: enter a whole number"),
        ({"kind": "add", "agent": -1, "folder": "mine"}, "“Its parent”: there is no agent -1"),
        ({"kind": "add", "agent": 0, "folder": "mine", "name": "My Edit"}, "“Its name”: 'My Edit' cannot be used"),
        ({"kind": "add", "agent": 0, "folder": "mine", "name": "x" * 41}, "up to 40"),
        ({"kind": "add", "agent": 0, "folder": "mine", "name": "taken"}, "“Its name”: the run already has another"),
        ({"kind": "patience", "patience": 0}, "without a new best”: leave it empty for no limit, or enter a number"),
    ):
        with pytest.raises(BadInput, match=re.escape(words)) as raised:
            send(out, **action)
        assert not re.search(r"spec\.|steering\.| --\w", str(raised.value))
