"""Ensembles, transfer and comparison: runs that draw on stored agents."""

import json
import re

import pytest

from support.command import git
from support.manifests import BY_SKILL, TABLE, agent_files, documents, skilled

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]
# Right whenever any member is. It also tells what it was shown.
POOLING = """
import csv, pathlib
def ensemble(domain, task, generate_output_dir, split="train"):
    root = pathlib.Path(generate_output_dir)
    print("SHOWN", task, [path.read_text() for path in root.rglob("*.*")])
    tables = root.glob(f"*/{domain}_eval{'' if split == 'train' else '_' + split}/predictions.csv")
    rows = [row for table in tables for row in csv.DictReader(table.open())]
    assert rows and all(list(row) == ["question_id", "prediction"] for row in rows)
    return min(row["prediction"] for row in rows if row["question_id"] == task["question_id"])
"""
# The seed knows the even numbers, and its child the odd ones.
HALVES = (
    'n = int(inputs["text"][-3:]); return (("even", "odd")[n % 2] if n % 2 == Path("odd").exists() else "wrong"), []'
)


def test_an_ensemble_beside_the_task_agent_counts_when_it_is_better(workplace):
    agent = agent_files(HALVES, 'Path("odd").touch()') | {"ensemble.py": POOLING}
    objects = workplace.run(documents(agent=agent, search={"ensemble": {}}))
    child = objects.generations[1]["status"]
    assert (objects.scores, child["members"], child["domains"]["parity"]["validation"]["score"]) == (
        [0.5, 1],
        [1, 0],
        0.5,
    )
    verdict = objects.status["verdict"]
    assert (verdict["seedScore"], verdict["bestScore"], verdict["domains"][0]["byEnsemble"]) == (0.5, 1, True)
    assert "test" not in json.loads(workplace.command("scores", "out", 1, "-o", "json"))["domains"]["parity"]

    # A labelled row is an input followed by its label. Only train has them, and only while another split is scored.
    for task, labelled in (("1", []), ("5", ["000", "001", "002", "003"]), ("9", ["000", "001", "002", "003"])):
        shown = workplace.command("logs", "out", 1, "--task", task).partition("SHOWN")[2].partition("## result")[0]
        assert sorted(set(re.findall(r"number (\d+),", shown))) == labelled
        assert (f"'question_id': '{task}'" in shown) == (task == "1")


def test_an_ensemble_can_replace_the_task_agent_on_another_runs_predictions(workplace):
    workplace.run(documents(agent=agent_files(HALVES, 'Path("odd").touch()')), out="first")
    meta = 'assert Path(eval_path, "members/gen_1/parity_eval/predictions.csv").exists()\n'
    meta += f'Path("ensemble.py").write_text({POOLING!r})'
    agent, search = agent_files("os._exit(1)", meta), {"ensemble": {"fromRun": {"archive": "first"}}}
    objects = workplace.run(documents(agent=agent, search=search))
    assert objects.scores == [0.5, 1]  # the built-in ensemble repeats one member
    assert (objects.status["verdict"]["seedScore"], objects.status["verdict"]["bestScore"]) == (0.5, 1)
    assert all(evaluation["spec"]["ensemble"] for evaluation in objects.evaluations.values())

    workplace.run(documents(agent=agent, search=search, table=TABLE.replace("015", "017")), out="other", code=2)
    assert "that run did not have the domain parity" in workplace.output


def test_a_run_starts_from_another_runs_agent_chosen_by_index_score_or_growth(workplace):
    # The first run lists `tips` in its editorPaths, and only the later runs list `memo`.
    agent, edited = (
        skilled(3, 0, 4, 2, 2) | {"tips": "", "memo": ""},
        ["memo", "meta_agent.py", "task_agent.py", "tips"],
    )
    agent["meta_agent.py"] += f"""        for name in {edited}: open(name, "a").write("# evolved\\n")\n"""
    spec = {"agent_spec": {"editorPaths": ["tips"]}, "search": {"parentSelection": {"type": "Latest"}}}
    source = workplace.run(documents(agent=agent, generations=4, **spec), out="a")
    commits = [generation["status"]["commit"] for generation in source.generations]

    def transfer(out, code=0, **choice):
        run = documents(generations=0)
        run[0]["spec"]["agent"] = {"fromRun": {"archive": "a", **choice}, "editorPaths": ["memo"]}
        objects = workplace.run(run, out=out, code=code)
        assert code or objects.status["prepared"]["editorPaths"] == ["memo", "tips"]
        return objects and (commits.index(objects.status["prepared"]["agentSource"]), objects.scores[0])

    def evolved():
        return git(workplace.export(), "grep", "-l", "^# evolved").split()

    assert (transfer("index", generation=3), evolved()) == ((3, 0.5), edited)
    assert (transfer("best", reset="TaskAgent"), evolved()) == ((2, 1), ["memo", "meta_agent.py", "tips"])
    assert (transfer("growth", choose="Growth", reset="MetaAgent"), evolved()) == ((1, 0), ["task_agent.py"])
    transfer("missing", code=2, generation=9)
    assert "spec.agent.fromRun.generation: the run trial has no scored agent 9" in workplace.output


def test_compare_groups_runs_by_a_label(workplace):
    # One real run, copied with the verdicts that repeats of it might reach.
    workplace.run(documents(agent=agent_files(BY_SKILL) | {"skill": "1"}, generations=0))
    stored, folders = json.loads((workplace.out / "objects/run.json").read_text()), []
    for group, scores in {
        "full": [0.7, 0.9, 0.8, 1, 0.6],
        "[ablated]": [0.5, 0.4, 0.3, 0.2, 0.1],
        "few": [0.3],
    }.items():
        for seed, score in enumerate(scores):
            stored["metadata"] |= {"uid": f"{group}-{seed}", "labels": {"method": group}}
            stored["spec"]["randomSeed"], stored["status"]["spend"] = seed, {"tokens": 1000 * seed, "usd": seed}
            stored["status"]["verdict"]["domains"][0] |= {"bestScore": score, "difference": score - 0.25}
            folders.append(workplace.folder / str(len(folders)))
            (folders[-1] / "objects").mkdir(parents=True)
            (folders[-1] / "objects/run.json").write_text(json.dumps(stored))
            (folders[-1] / "format.json").write_bytes((workplace.out / "format.json").read_bytes())
    rows = [re.split(r"\s*\|\s*", line.strip("| ")) for line in workplace.command("compare", *folders).splitlines()]
    assert [row for row in rows if len(row) == 8][2:] == [
        ["full", "5", "0.250", "0.800 (0.600 to 1.000)", "+0.550", "", "2,000", "2.00"],
        ["[ablated]", "5", "0.250", "0.300 (0.100 to 0.500)", "+0.050", "0.031 (Wilcoxon)", "2,000", "2.00"],
        ["few", "1", "0.250", "0.300 (0.300 to 0.300)", "+0.050", "0.167 (Mann-Whitney)", "0", "0.00"],
    ]
    assert "has no label 'method'" in workplace.command("compare", "out", *folders, code=2)
