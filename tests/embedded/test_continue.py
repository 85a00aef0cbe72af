"""`continue` and `evolve(run, ...)`, on real runs of a text agent."""

import contextlib
import csv
import os
import shutil
from pathlib import Path

import pytest
import yaml

import hyperagents
from support.command import Workplace, until
from support.manifests import BUDGET, OFFLINE, run_document, secret

pytestmark = pytest.mark.in_process


def tickets(week):
    return [
        {"text": f"{word} w{week}{split}", "label": label, "split": split}
        for split in ("train", "validation", "test")
        for word, label in (("invoice", "billing"), ("parcel", "shipping"))
    ]


def write_table(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def texts(run):
    return "\n".join(path.read_text() for path in Path(run.location.location).glob("data/*/*/*.jsonl"))


def first_run(workplace, *others, **spec):
    (workplace.folder / "agent").mkdir()
    (workplace.folder / "agent/prompt.md").write_text("Route the ticket.")
    write_table(workplace.folder / "table.csv", tickets(1))
    spec |= {"agent": {"source": {"path": "agent"}}, "search": {"metaAgent": {"method": "Reflection"}}}
    workplace.run([run_document(domain={"data": {"path": "table.csv"}}, **spec), *others], out="runs/desk")
    return workplace.folder / "runs"


def test_a_schedule_spends_once_for_each_change_and_resumes_what_stalled(workplace, provider):
    models = {"meta": OFFLINE, "task": provider.model("lookup", apiKeyFrom={"name": "keys", "key": "own"})}
    runs = first_run(workplace, secret("keys", own="a-key-of-the-test"), models=models, budget=BUDGET, generations=0)
    weekly, table = ("continue", "runs/desk", "--newest"), workplace.folder / "table.csv"
    before = contents(runs / "desk")
    assert "Nothing has changed" in workplace.command(*weekly, code=4)
    table.unlink()
    assert "data is not read again" in workplace.command(*weekly, code=4)
    write_table(table, tickets(1)[::-1])
    assert "Nothing has changed" in workplace.command(*weekly, code=4)

    table.write_text("words\nno label\n")
    assert "Set OPENAI_API_KEY" in workplace.command(*weekly, code=2)
    assert os.readlink(runs / "desk-newest") == "desk"

    # The provider holds its first answer, so the process that wins is under way for as long as the other needs.
    write_table(table, tickets(2))
    real = Workplace(workplace.folder)
    with contextlib.ExitStack() as processes:
        with provider.lock:
            one, other = (processes.enter_context(real.start(*weekly)) for _ in range(2))
            loser = until(lambda: next((each for each in (one, other) if each.poll() is not None), None), "an exit")
            assert (loser.returncode, "Another process" in loser.communicate()[0]) == (4, True)
        winner = other if loser is one else one
        said = winner.communicate()[0]
        assert winner.returncode == 0, said
    assert "Nothing has changed" in workplace.command(*weekly, code=4)
    assert sorted(each.name for each in runs.glob("desk*")) == ["desk", "desk-2", "desk-newest"]
    second = hyperagents.load(runs / "desk-newest")
    assert (second.name, second.spec.budget.tokens, "w2test" in texts(second)) == ("desk-2", BUDGET["tokens"], True)
    assert contents(runs / "desk") == before
    assert not any(b"a-key-of-the-test" in each for each in contents(runs).values())
    assert "Continues trial" in workplace.command("get", "runs/desk-2")

    shutil.rmtree(runs / "desk")
    provider.lasting_fault = {"status": 401}
    workplace.command(*weekly, "--force", code=3)
    provider.lasting_fault = None
    workplace.command(*weekly)
    assert sorted(each.name for each in runs.glob("desk*")) == ["desk-2", "desk-3", "desk-newest"]
    assert os.readlink(runs / "desk-newest") == "desk-3"


def test_a_successor_whose_data_is_refused_leaves_no_folder(workplace):
    runs = first_run(workplace, generations=0)
    (workplace.folder / "new.csv").write_text("text,team\nparcel,shipping\n")
    said = workplace.command("continue", "runs/desk", "--out", "runs/next", "--data", "new.csv", code=2)
    assert "new.csv has no column 'label'" in said
    assert "give the data the earlier run's columns" in " ".join(said.split())
    (workplace.folder / "new.csv").write_text("")
    said = workplace.command("continue", "runs/desk", "--out", "runs/next", "--data", "new.csv", code=2)
    assert "error: --data: new.csv is empty" in said
    assert [each.name for each in runs.iterdir()] == ["desk"]


def metric(row, answer):
    return float(row["label"] in answer)


def test_a_run_of_evolve_goes_on_after_it_was_moved_and_its_successor_outlives_it(workplace):
    folder, usual = workplace.folder, {"generations": 1, "progress": False}
    hyperagents.evolve("Route it.", tickets(1), "label", ["text"], metric, model="offline", out=folder / "x", **usual)
    (folder / "x").rename(folder / "a")
    first = hyperagents.load(folder / "a")
    first.hint("Be brief.")
    second = hyperagents.evolve(first, tickets(2), out=folder / "b", budget=5, generations=0, progress=False)
    assert (second.prompt, second.spec.budget.usd, second.spec.steering.hints) == (first.prompt, 5, ["Be brief."])
    assert ("w1train" in texts(second), "w2test" in texts(second), second.verdict.seed_score) == (True, True, 1)
    assert hyperagents.evolve(first, tickets(2), out=folder / "b", progress=False).status == second.status
    with pytest.raises(hyperagents.BadInput, match=r"out: .* holds a successor with other data"):
        hyperagents.evolve(first, tickets(3), out=folder / "b")

    shutil.rmtree(folder / "a")
    shutil.rmtree(folder / "b/project")  # with the metric's code, as for an archive in a bucket
    workplace.command("continue", "b", "--out", "c")
    third = hyperagents.load(folder / "c")
    assert ("w2test" in texts(third), third.verdict.seed_score, third.spec.budget.usd) == (True, 1, 5)
    assert yaml.safe_load((folder / "c/project/run.yaml").read_text())["spec"]["continues"] == {"archive": "../../b"}
    shutil.rmtree(folder / "b")
    workplace.command("continue", "b", "--out", "c", "--generations", 1)
    assert hyperagents.load(folder / "c").status.finished == 1
    assert "there is no folder" in workplace.command("continue", "./typo", "--out", "c", code=2)
