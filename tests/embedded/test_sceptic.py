"""Children whose gain a sceptic would doubt, and one whose gain is real, through real sandboxes."""

import json

import pytest

import hyperagents
from support.command import QuickWorkplace
from support.manifests import ASK_THE_MODEL, BUDGET, OFFLINE, SOLVE, agent_files, config_map, documents

pytestmark = [pytest.mark.in_process, pytest.mark.usefixtures("sandboxed")]
PARITY = '("even", "odd")[int(inputs["text"][-3:]) % 2]'


def table(train=4, validation=4, test=16, shared=0):
    rows = [(n, "train") for n in range(train)] + [(100 + n, "validation") for n in range(validation)]
    rows += [(n if n < shared else 200 + n, "test") for n in range(test)]
    return "text,label,split\n" + "".join(f"number {n:03},{('even', 'odd')[n % 2]},{split}\n" for n, split in rows)


def evolving(seed, child, **spec):
    """One child, whose task agent has the body `child`."""
    source = agent_files(child)["task_agent.py"]
    return documents(agent=agent_files(seed, f'Path(repo_path, "task_agent.py").write_text({source!r})'), **spec)


def verdict_of(workplace, run):
    workplace.run(run)
    verdict = hyperagents.load(workplace.out).verdict
    assert all(said in workplace.output for said in [*verdict.cautions, *verdict.objections])
    return verdict, {control.name: control for control in verdict.controls}


def test_one_that_only_reformats(workplace):
    run = evolving(f'return "It is " + {PARITY} + ".", []', SOLVE, table=table())
    verdict, controls = verdict_of(workplace, run)
    assert (verdict.result, verdict.convincing, controls["Lenient"].score) == ("Improved", False, 1)
    assert len(verdict.objections) == 1
    assert "does not beat Lenient" in verdict.objections[0]
    assert "mostly formatting" in verdict.cautions[0]


def test_one_that_only_votes(workplace, provider):
    """The model is wrong the first time in any three that it is asked a thing."""
    asked = {}

    def every_third_is_wrong(reply):
        text = provider.last["body"]["messages"][-1]["content"]
        if text.startswith("number"):
            asked[text] = asked.get(text, 0) + 1
            reply["choices"][0]["message"]["content"] = ("even", "odd")[(int(text[-3:]) + (asked[text] == 1)) % 2]
        return reply

    provider.amend = every_third_is_wrong
    ask = (
        ASK_THE_MODEL.replace("u.urlopen(", "said = u.urlopen(") + 'json.load(said)["choices"][0]["message"]["content"]'
    )
    head, _, last = ask.strip().rpartition("\n")
    sample = "def sample():\n" + "".join(f"    {line}\n" for line in [*head.splitlines(), f"return {last}"])
    child = sample + "votes = [sample() for _ in range(3)]\nreturn max(votes, key=votes.count), []"
    models = {"meta": OFFLINE, "task": provider.model("plain", maxConcurrent=1)}
    spec = {"models": models, "budget": BUDGET, "maxJobs": 1, "verdict": {"controls": [{"type": "Vote"}]}}
    verdict, controls = verdict_of(
        workplace, evolving(sample + "return sample(), []", child, table=table(test=8), **spec)
    )
    assert (verdict.result, verdict.convincing, controls["Vote"].score) == ("Improved", False, 1)
    assert (controls["Vote"].message, controls["Vote"].cost.tokens) == ("3 samples a task", verdict.best_cost.tokens)
    assert "does not beat Vote" in verdict.objections[-1]
    assert "3.0 times what the seed does" in verdict.cautions[0]


def test_one_that_memorises_train(workplace):
    memory = {f"number {n:03}": ("even", "odd")[n % 2] for n in range(12)} | {"number 100": "even"}
    child = f'return {memory}.get(inputs["text"], "none"), []'
    verdict, _ = verdict_of(workplace, evolving('return "none", []', child, table=table(12, 6, 16, shared=10)))
    assert (verdict.result, verdict.convincing) == ("Improved", False)
    assert "does not beat the seed on the test tasks that the search never used" in verdict.objections[0]
    for said in ("10 of 16 tasks are shared", "far above its 0.167 on validation", "12 train tasks are pasted"):
        assert said in "\n".join(verdict.cautions)


def test_one_that_was_told_test_tasks_by_a_person(workplace):
    """Train's rows, and a number that only begins like a test task's, count for nothing."""
    child = f"# number 003, NUMBER  204, number 2051\nreturn {PARITY}, []"
    hints = ["Mind number 001.", "Mind 'Number 207', and number 208."]
    verdict, _ = verdict_of(workplace, evolving('return "even", []', child, table=table(), steering={"hints": hints}))
    assert (verdict.result, verdict.convincing) == ("Improved", False)
    assert verdict.objections == [
        "the text of a test task is in agent 1, so the gain may be memory",
        "the text of 2 test tasks is in a hint, so the gain may be memory",
    ]


def test_one_that_is_merely_lucky(workplace):
    child = 'return ("odd" if inputs["text"][-3:] in ("101", "201", "203") else "even"), []'
    verdict, _ = verdict_of(workplace, evolving('return "even", []', child, table=table()))
    assert (verdict.result, verdict.convincing, verdict.difference) == ("Inconclusive", False, 0.125)
    assert "its lead over the seed may be luck" in verdict.objections[0]


def test_trials_on_test_share_no_hash_seed(workplace):
    run = documents(agent=agent_files('return str(hash("a")), []'), generations=0)
    workplace.run(run)
    assert len({row["answer"] for row in workplace.trials() if row["split"] == "test"}) == 8


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    workplace = QuickWorkplace(tmp_path_factory.mktemp("learned"))
    by_hand = {"type": "Agent", "name": "by-hand", "source": {"configMap": {"name": "baseline"}}}
    verdict = {"repeats": 2, "controls": [{"type": "FewShot"}, {"type": "Vote"}, by_hand]}
    run = evolving('return "even", []', f"{ASK_THE_MODEL}\n{SOLVE}", table=table(), verdict=verdict)
    return workplace, *verdict_of(workplace, [*run, config_map("baseline", agent_files('return "odd", []'))])


def test_one_that_really_learns(learned):
    workplace, verdict, controls = learned
    assert (verdict.result, verdict.convincing, verdict.objections) == ("Improved", True, [])
    scores = {"Commonest": 0.5, "Lenient": 0.5, "FewShot": 0, "Vote": 0.5, "by-hand": 0.5}
    assert {name: control.score for name, control in controls.items()} == scores
    assert (verdict.repeats, verdict.seed_always_right, verdict.best_always_right) == (2, 0.5, 1)
    assert "Seed: pass^1 0.500, pass^2 0.500" in workplace.output
    rows = [row for row in workplace.trials() if row["purpose"] == "control"]
    kinds = {(row["agent"], row["control"], row["repeat"]) for row in rows}
    assert (len(rows), kinds) == (64, {(None, name, repeat) for name in ("FewShot", "by-hand") for repeat in (0, 1)})
    assert "Controls" in workplace.command("cost", "out")
    workplace.command("verify", "out")


def test_few_shot_is_told_the_labels_and_shown_train_alone(learned):
    workplace = learned[0]
    records = [file.read_text() for file in workplace.out.glob("trials/*/control-*/*/test/0.0.jsonl")]
    system, *turns = next(calls for each in records if (calls := json.loads(each.splitlines()[1])["calls"]))[0][
        "messages"
    ]
    assert '["even", "odd"]' in system["content"]
    assert sorted(json.loads(turn["content"])["text"][-3] for turn in turns[::2]) == ["0", "0", "0", "0", "2"]


def evaluated(workplace, *arguments):
    said = workplace.command("eval", "out", *arguments, "-o", "json")
    return json.loads(said[said.index("{") :])


def test_eval_scores_all_of_a_new_file_beside_the_seed(learned):
    workplace = learned[0]
    rows = [{"text": f"number {n:03}", "label": ("even", "odd")[n % 2], "note": "x"} for n in [1, *range(501, 520, 2)]]
    (workplace.folder / "test.jsonl").write_text("\n".join(map(json.dumps, rows)))
    looks = workplace.get().status["looks"]["count"]
    found = evaluated(workplace, "best", "--data", "test.jsonl", "--repeats", "2")
    assert (found["result"], found["tasks"], found["seedScore"], found["bestAlwaysRight"]) == ("Improved", 10, 0, 1)
    assert (found["testLooks"], "1 of 11 test tasks are left out" in found["cautions"][0]) == (looks, True)
    workplace.command("verify", "out")


def test_eval_with_another_model_is_one_look_and_a_misspelt_one_leaves_nothing(learned, provider):
    workplace = learned[0]
    before = workplace.get()
    said = workplace.command("eval", "out", "1", "--model", "nobodys-model", "--split", "train", code=3)
    assert ("knows no provider" in said, "Nothing was scored" in said) == (True, True)
    assert workplace.get().evaluations.keys() == before.evaluations.keys()
    workplace.environment |= {"HOSTED_VLLM_API_BASE": provider.url, "HOSTED_VLLM_API_KEY": "k"}
    found = evaluated(workplace, "1", "--model", "hosted_vllm/other")
    assert ([call["model"] for call in provider.calls], found["spend"]["tokens"]) == (["other"] * 16, provider.tokens)
    assert (found["difference"], found["testLooks"]) == (0.5, before.status["looks"]["count"] + 1)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["7"], "has no agent 7"),
        (["best", "--data", "nowhere.csv"], "no file or folder"),
        (["best", "--data", "run.yaml"], "--data:"),
        (["best", "--domain", "party"], "parity"),
    ],
)
def test_eval_names_bad_input(learned, arguments, said):
    assert said in learned[0].command("eval", "out", *arguments, code=2)


BY_USAGE = """
from hyperagents.domain import Dataset, Domain, Grade, Task

class Frugal(Domain):
    def load(self, data, seed):
        return Dataset({"train": [Task("1", {"text": "one"})]})

    async def grade(self, task, answer, handle):
        return Grade(1, metrics={"tokens": handle.usage.tokens, "seconds": handle.usage.seconds})
"""


def test_a_grader_sees_what_the_answer_took(workplace):
    domain = {"type": "Frugal", "code": {"configMap": {"name": "code"}}}
    run = documents(agent=agent_files(ASK_THE_MODEL + "return 1, []"), generations=0, domain=domain)
    workplace.run([*run, config_map("code", {"frugal.py": BY_USAGE})])
    (trial,) = workplace.trials()
    assert (trial["metric_tokens"], trial["metric_seconds"]) == (trial["tokens"], trial["seconds"]) > (0, 0)
