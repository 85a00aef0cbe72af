"""Runs that Python starts, and that a person steers while they go on."""

import pytest
import yaml

import hyperagents
from support.manifests import ROWS, SOLVE, agent_files, config_map, documents

pytestmark = [pytest.mark.in_process, pytest.mark.usefixtures("sandboxed")]
# Keeps the README that it was given, so that the test can see which hints it had.
KEEP_README = 'Path(repo_path, f"seen-{iterations_left}").write_text(Path(eval_path, "README.md").read_text())'


class Enough(Exception):
    pass


def test_a_run_is_steered_from_python_the_command_line_and_its_manifest(workplace):
    run = documents(agent=agent_files(meta=KEEP_README), generations=3, search={"parentSelection": {"type": "Latest"}})
    workplace.write(run)
    events = []

    def steer(event):
        events.append(event)
        if (event.kind, event.agent) == ("agent", 0):
            event.run.hint("From Python.")
            run[0]["spec"]["steering"] = {"hints": ["From the manifest."]}
            workplace.write(run)
        if (event.kind, event.agent) == ("agent", 1):
            folder = event.run.save(workplace.folder / "My edit", 0)
            (folder / "task_agent.py").write_text(agent_files(SOLVE)["task_agent.py"])
            workplace.command("steer", "out", "--quarantine", "1", "--add", folder, "--parent", "seed")

    ended = hyperagents.run(workplace.folder / "run.yaml", workplace.out, on_event=steer, progress=False)
    agents = ended.objects.generations
    (added,) = (each for each in agents if each.spec.added)
    assert (len(agents), added.spec.added, added.spec.parent, added.status.score) == (5, "my-edit", 0, 1)
    assert (ended.best.generation, ended.verdict.result) == (added.spec.index, "Inconclusive")
    assert "by hand" in ended.verdict.cautions[0]
    assert sorted(act.kind for act in ended.status.steered) == ["Add", "Hint", "Hint", "Quarantine"]
    assert [event.kind for event in events].count("steered") == 4
    last = max(each.spec.index for each in agents if not each.spec.added)
    told = (ended.save(workplace.folder / "last", last) / "seen-0").read_text()
    assert ("- From Python." in told, "- From the manifest." in told) == (True, True)

    # With no engine at work an act is recorded at once. The manifest takes back only what it gave.
    assert "when you run the manifest again" in workplace.command("steer", "out", "--patience", "5")
    ended.note_look()
    assert ended.verdict.test_looks == 2
    baseline = {"name": "from-a-file", "parent": 0, "source": {"configMap": {"name": "edit"}}}
    run[0]["spec"]["steering"] = {"add": [baseline]}
    objects = workplace.run(
        [*run, config_map("edit", agent_files("import missing", KEEP_README) | {"meta_agent.py": "("})]
    )
    assert (objects.run["spec"]["steering"]["hints"], objects.status["quarantined"]) == (["From Python."], [1])
    assert (objects.run["spec"]["search"]["patience"], objects.outcomes[-1]) == (5, "Broken")
    workplace.command("verify", "out")
    for arguments, said in (
        (["--quarantine", "0"], "descends from the seed"),
        (["--quarantine", "99"], "no agent 99"),
        (["--release", "2"], "not named in the quarantine"),
        (["--add", "."], "--add needs --parent"),
        (["--add", "out/objects", "--parent", "1"], "no task_agent.py"),
        (["--hint", "x" * 2001], "2000"),
    ):
        assert said in workplace.command("steer", "out", *arguments, code=2)


def test_a_dict_runs_and_an_error_in_the_callback_leaves_a_run_that_resumes(tmp_path, capsys):
    def stop(event):
        if event.kind == "agent":
            raise Enough

    run = documents(agent=agent_files())
    with pytest.raises(Enough):
        hyperagents.run(run, tmp_path / "out", on_event=stop)
    assert hyperagents.load(tmp_path / "out").has_engine() is False
    ended = hyperagents.run(run, tmp_path / "out")
    assert (ended.status.phase, ended.status.finished) == ("Succeeded", 1)
    assert "The seed: 0.500" in capsys.readouterr().out


def broken(row, answer):
    return "good"


def by_parity(row, answer):
    return float(answer.strip() == ("even", "odd")[row["number"] % 2]), f"It is {row['number']}"


def test_a_metric_sees_whole_rows_and_the_agent_only_its_inputs(tmp_path, workplace):
    (agent := tmp_path / "agent").mkdir()
    (agent / "task_agent.py").write_text(
        agent_files('return "even" if list(inputs) == ["domain", "text"] else "", []')["task_agent.py"]
    )
    rows = [{"text": text, "number": int(text[-3:]), "split": split} for text, _, split in ROWS]
    arguments = {"label": None, "inputs": ["text"], "model": "offline", "generations": 0, "out": tmp_path / "out"}
    with pytest.raises(hyperagents.RunStopped, match="must return a score"):
        hyperagents.evolve(agent, rows, metric=broken, **arguments)
    run = hyperagents.evolve(agent, rows, metric=by_parity, **arguments)
    assert (run.verdict.seed_score, run.trials().to_pylist()[0]["feedback"][:5]) == (0.5, "It is")
    with pytest.raises(hyperagents.BadInput, match="other rows"):
        hyperagents.evolve(agent, rows[1:], metric=by_parity, **arguments)
    assert "is valid" in workplace.command("validate", "out/project/run.yaml")

    hyperagents.evolve(agent, rows, metric=lambda row, answer: 1, **arguments)
    assert yaml.safe_load((tmp_path / "out/project/run.yaml").read_text())["metadata"]["labels"]
    assert "cannot travel" in workplace.command("submit", "out/project/run.yaml", code=2)
