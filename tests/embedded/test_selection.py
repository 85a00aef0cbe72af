"""Parent selection and several domains, in whole runs."""

import json

import pytest

from hyperagents.search.selection import Candidate, draw_parent
from support.command import git
from support.manifests import (
    ASK_THE_MODEL,
    OFFLINE,
    SOLVE,
    TRAIN_ONLY,
    agent_files,
    config_map,
    documents,
    skilled,
)

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]
RULES = ["ScoreChildProportional", "ScoreChildCubic", "ScoreProportional", "Random", "Best", "Latest"]


def parents_under(rule, seed, skills):
    parents = [None]
    for child in range(1, len(skills)):
        candidates = [Candidate(index, skill / 4, parents.count(index)) for index, skill in enumerate(skills[:child])]
        parents.append(draw_parent(candidates, rule, seed, child))
    return parents


@pytest.mark.parametrize("rule", RULES[1:])
def test_each_rule_draws_its_own_parents(workplace, rule):
    # A seed under which this rule and the default part ways. The rules' own arithmetic has its own tests.
    skills = (3, 2, 2)
    seed = next(s for s in range(100) if parents_under(rule, s, skills) != parents_under(RULES[0], s, skills))
    search = {"parentSelection": {"type": rule}}
    run = documents(agent=skilled(*skills), table=TRAIN_ONLY, generations=2, randomSeed=seed, search=search)
    assert workplace.run(run).parents == parents_under(rule, seed, skills)


def test_racing_and_clade_score_fewer_tasks(workplace):
    def tasks_met(out, *skills, **search):
        table = "text,label,split\n" + "".join(f"number {n:03},{('even', 'odd')[n % 2]},train\n" for n in range(40))
        objects = workplace.run(
            documents(agent=skilled(*skills), table=table, generations=3, parallelism=1, search=search), out=out
        )
        return [generation["status"]["domains"]["parity"]["train"]["scored"] for generation in objects.generations]

    assert tasks_met("racing", 4, 4, 4, 1, racing={}) == [40, 40, 40, 10]
    assert tasks_met("clade", 1, 2, 3, 4, parentSelection={"type": "Clade"}) == [10] * 4


def test_a_child_with_an_earlier_agents_files_is_not_paid_for_again(workplace, provider):
    agent = agent_files(ASK_THE_MODEL + SOLVE, 'os.remove("x") if os.path.exists("x") else Path("x").touch()')
    models, search = {"meta": OFFLINE, "task": provider.model("plain")}, {"parentSelection": {"type": "Latest"}}
    run = documents(
        agent=agent, table=TRAIN_ONLY, generations=2, models=models, budget={"tokens": 10**7}, search=search
    )
    assert (workplace.run(run).scores, len(provider.calls)) == ([1, 1, 1], 8)
    assert "number 000" in workplace.command("logs", "out", 2, "--task", 1)


def test_without_an_archive_the_meta_agent_sees_only_its_parent(workplace):
    meta = 'Path(repo_path, "seen").write_text(" ".join(sorted(p.name for p in Path(eval_path).glob("gen_*"))))'
    search = {"parentSelection": {"type": "Latest"}}
    workplace.run(documents(agent=agent_files(meta=meta), table=TRAIN_ONLY, generations=2, search=search))
    assert git(workplace.export(), "show", "gen-2:seen") == "gen_1"


def test_the_newest_selector_that_works_chooses_and_sees_totals_alone(workplace):
    worst = """
import json, pathlib
def select_next_parent(archive, output_dir, domains):
    texts = "".join(path.read_text() for path in pathlib.Path(output_dir).rglob("*.*"))
    assert "number 0" not in texts and "odd" not in texts and "_eval_test" not in texts
    def score(id):
        return json.load(open(f"{output_dir}/gen_{id}/{domains[0]}_eval_val/report.json"))["overall_accuracy"]
    return min(archive, key=score)
"""
    selectors = [
        worst,
        *(f"def select_next_parent(*_): {body}" for body in ("return 99", "__import__('time').sleep(600)", "1 / 0")),
    ]
    agent = skilled(3, 1, 4, 4, 4)
    agent["meta_agent.py"] += f'        Path("select_next_parent.py").write_text({selectors!r}[3 - iterations_left])\n'
    search = {"parentSelection": {"type": "Agent", "timeoutSeconds": 15}}
    objects = workplace.run(documents(agent=agent, generations=4, search=search))
    assert objects.parents == [None, 0, 1, 1, 1]
    assert [generation["spec"].get("selector") for generation in objects.generations] == [None, 0, 1, 1, 1]
    assert objects.status["selection"]["failed"] == [2, 3]
    assert objects.status["selection"]["lastFailure"] == "agent 3: it exceeded its limit of 15 s"


def test_the_papers_rule_stands_in_when_no_selector_works(workplace):
    agent = skilled(1, 2) | {"select_next_parent.py": "def select_next_parent(*_): return None"}
    objects = workplace.run(documents(agent=agent, table=TRAIN_ONLY, search={"parentSelection": {"type": "Agent"}}))
    assert (objects.parents, "selector" in objects.generations[1]["spec"]) == ([None, 0], False)
    assert "it chose None, which is not a scored agent" in objects.status["selection"]["lastFailure"]


def test_domains_have_weights_models_a_joint_gate_and_may_be_test_only(workplace, provider):
    def domain(name, table="trial-data", **fields):
        return {"name": name, "type": "labels", "data": {"configMap": {"name": table}}, "stages": [{}], **fields}

    # The seed fails `hard` at its first gate, and its child passes all.
    task = ASK_THE_MODEL + 'if inputs["domain"] != "easy" and not list(Path().glob("note-*")): return "", []\n' + SOLVE
    stages = [{"tasks": 1}, {"tasks": 2, "scoreAbove": 0}, {}]
    domains = [
        domain("easy", weight=3, stages=[{"tasks": 1}, {"tasks": 2}, {}]),
        domain("hard", model="strong", stages=stages),
        domain("unseen", "held-out", testOnly=True, weight=4),
    ]
    models = {"meta": OFFLINE, "task": provider.model("weak"), "strong": provider.model("strong")}
    run = documents(agent=agent_files(task), domains=domains, models=models, budget={"tokens": 10**7})
    objects = workplace.run([*run, config_map("held-out", {"t.csv": "text,label,split\nnumber 001,odd,test\n"})])
    assert (objects.outcomes, objects.scores) == (["StoppedEarly", "Scored"], [3 / 4, 1])
    assert objects.generations[0]["status"]["rankedBy"] == 3 * 0.5 / 4
    assert "trial-0-easy-stage3" not in objects.evaluations
    verdict = objects.status["verdict"]
    assert ([each["seedScore"] for each in verdict["domains"]], verdict["seedScore"]) == ([1, 0, 0], 3 / 8)
    # Each domain asks 4 + 8 search tasks and 16 test tasks, none twice. The test-only one asks its task of both agents.
    assert [sum(call["model"] == name for call in provider.calls) for name in ("weak", "strong")] == [30, 28]
    assert "unseen" not in json.dumps(objects.generations)
