"""What a successor may reuse: the keys of a trial, the sharing out of copies, and what is carried along the line."""

from dataclasses import replace

import pytest

from hyperagents.agents.roles import agent_of
from hyperagents.api.limits import Limits
from hyperagents.api.rounds import Series
from hyperagents.api.run import EvolutionRun, Packages, Prepared, PreparedDomain, PreparedMount
from hyperagents.api.spec import RunSpec, Stage
from hyperagents.archive import layout, reusable
from hyperagents.archive.reusable import Slot, copy_reusable, list_copies, run_of
from hyperagents.archive.store import Bucket
from hyperagents.archive.tree import text_files
from hyperagents.archive.trials import encode
from hyperagents.domain import Options, Task
from hyperagents.inputs.packages import save
from hyperagents.records.call import Call
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.trial import Inherited, Keys, Trace, Trial, TrialRecord
from hyperagents.trials.earlier import pair_up, was_undisturbed
from hyperagents.trials.grading import Grading
from hyperagents.trials.keys import KeyMaker, agent_identity
from hyperagents_domains.judging.marks import fence
from hyperagents_domains.traces.domain import Traces
from hyperagents_domains.traces.options import TracesOptions
from support.trials import Parity

MODEL, OTHER = {"name": "openai/a", "apiBase": "http://127.0.0.1:1"}, {"name": "openai/b"}
TASK = Task("1", {"a": 1, "b": 2}, "yes")
JUDGED = [Call(id="1", role="judge", by="grader")]


class WithTools(Parity):
    def tools(self, task):
        return []


def spec_of(models=None, budget=1, **more):
    models = dict.fromkeys(("meta", "task", "judge", "extra"), MODEL) | (models or {})
    return RunSpec.model_validate({"models": models, "budget": {"usd": budget}, "domains": [{"name": "d"}]} | more)


def keys(code="pass", domain=None, prepared=None, held=None, samples=1, second=False, **spec):
    own = PreparedDomain(
        name="d",
        digest="d",
        code="code",
        sizes={"train": 1},
        stages=[Stage()],
        concurrency=1,
        task_timeout_seconds=60,
        task_limits=Limits(),
        sandbox_image="sandbox-default",
        worker_image="worker",
    ).but(**prepared or {})
    grading = Grading(domain or Parity(Options()), own, spec_of(**spec), None, None, False, by_second_judge=second)
    agent = agent_of(grading.spec, text_files({"task_agent.py": code}), "task_agent")
    whole = Prepared(seed_commit="c", domains=[own]).but(**held or {})
    return KeyMaker(grading, agent_identity(agent, grading, whole), "task", samples)


@pytest.mark.parametrize(
    "change",
    [
        {"code": "..."},
        {"samples": 3},
        {"agent": {"command": ["run"]}},
        {"agent": {"env": {"A": "1"}}},
        {"agent": {"models": ["extra"]}},
        {"agent": {"services": [{"name": "s", "url": "http://127.0.0.1:1", "allow": ["GET /"]}]}},
        {"held": {"packages": Packages(digest="p", installed=[])}},
        {"held": {"mounts": [PreparedMount(name="m", request="r", digest="m")]}},
        {"sandbox": {"image": "other"}},
        {"models": {"embedding": OTHER}},
        {"models": {"task": MODEL | OTHER}},
        {"models": {"task": MODEL | {"apiBase": "http://127.0.0.1:2"}}},
        {"models": {"task": MODEL | {"parameters": {"temperature": 1}}}},
        {"models": {"task": MODEL | {"maxOutputTokens": 9}}},
        {"prepared": {"task_limits": Limits(calls=1)}},
        {"prepared": {"task_timeout_seconds": 5}},
        {"domain": WithTools(Options())},
    ],
)
def test_an_answer_is_not_reused_after(change):
    assert keys(**change).setup != keys().setup


@pytest.mark.parametrize(
    "change",
    [
        {"budget": 7},
        {"models": {"meta": OTHER, "judge": OTHER, "extra": OTHER}},
        {"models": {"task": MODEL | {"maxConcurrent": 1, "apiKeyFrom": {"name": "s", "key": "k"}}}},
        {"agent": {"metaCommand": ["edit"], "instructions": "Be brief."}},
        {"prepared": {"digest": "more rows", "code": "another metric", "concurrency": 9}},
    ],
)
def test_an_answer_is_reused_after(change):
    assert keys(**change).setup == keys().setup


def test_an_agent_that_mounts_a_volume_claim_is_never_known_to_be_the_same():
    assert keys(held={"mounts": [PreparedMount(name="m", request="claim")]}).agent is None


def test_a_row_is_what_the_agent_can_meet():
    plain, tools = keys(), keys(domain=WithTools(Options()))
    assert plain.row(TASK) == plain.row(replace(TASK, id="2", hidden="no", group="g"))
    changed = [{"inputs": {"b": 2, "a": 1}}, {"inputs": {"a": 1}}, {"scenario": "angry"}, {}]
    assert len({plain.row(replace(TASK, **each)) for each in changed}) == len(changed)
    assert tools.row(TASK) != tools.row(replace(TASK, hidden="no"))
    assert tools.setup != keys(domain=WithTools(Options()), prepared={"code": "other tools"}).setup


def test_a_recorded_turn_is_the_same_under_another_rubric_rating_or_note():
    def row(rubric="Helps.", note="", **hidden):
        domain = Traces(TracesOptions(rubric=rubric))
        domain.facts = {"hasTools": True, "cautions": [note]}
        return keys(domain=domain).row(replace(TASK, hidden={"tools": [], "calls": [], "approved": None} | hidden))

    assert row() == row("Is kind.", "a sample of 9", approved="Hello") != row(calls=[{"name": "refund"}])


def test_a_paid_grade_stands_only_with_the_same_label_code_and_judge():
    grade = keys().grade(TASK, JUDGED)
    assert (keys().grade(TASK, []), keys(models={"meta": OTHER}).grade(TASK, JUDGED)) == (None, grade)
    assert keys().grade(replace(TASK, hidden="no"), JUDGED) != grade
    others = [{"models": {"judge": OTHER}}, {"models": {"secondJudge": OTHER}, "second": True}]
    assert all(keys(**each).grade(TASK, JUDGED) != grade for each in [*others, {"prepared": {"code": "new"}}])


def record(fault=None, calls=(), **trial):
    fault = fault and Fault.of(fault, "it failed")
    return TrialRecord(Trial(task="1", purpose="search", fault=fault, **trial), Trace(calls=list(calls)))


def test_the_budget_and_the_judge_count_only_for_an_attempt_that_met_them():
    def extras(attempted, **change):
        return keys(**change).of_attempt(TASK, attempted).extras

    stopped, consulting, change = record(Cause.OVER_LIMIT), record(calls=JUDGED), {"models": {"judge": OTHER}}
    assert extras(record(Cause.CRASHED), budget=7, **change) is None
    assert extras(stopped) == extras(stopped, **change) != extras(stopped, budget=7)
    assert extras(consulting) == extras(consulting, budget=7) != extras(consulting, **change)


def test_a_trial_that_others_spoiled_is_not_reused():
    down, answered = Call(id="1", role="task", error="503"), Call(id="1", role="task", reply={})
    refused = down.but(fault=Fault.of(Cause.CONTEXT_FULL, "too long"))
    assert all(map(was_undisturbed, [record(calls=[down, answered]), record(Cause.CRASHED, [refused])]))
    spoiled = [
        record(calls=[down]),
        record(Cause.CRASHED, [down]),
        record(Cause.GATEWAY_LOST),
        record(Cause.UNGRADABLE),
    ]
    assert not any(map(was_undisturbed, spoiled))


def test_each_earlier_trial_serves_one_copy_of_its_row():
    a, b, moved = Slot("r", 0, "train", "a"), Slot("r", 0, "train", "b"), Slot("r", 0, "test", "a")
    present = {("train", 0): a._replace(label="corrected"), ("train", 1): b, ("train", 2): b._replace(copy=1)}
    assert pair_up(present, [a, b]) == {("train", 0): a, ("train", 1): b}
    assert pair_up({("train", 0): a, ("test", 0): moved}, [moved]) == {("test", 0): moved}
    assert pair_up({("test", 0): moved, ("test", 1): moved._replace(row="new")}, [a]) == {("test", 0): a}


def test_a_held_out_trial_is_never_reused_where_editors_read_it():
    own = Slot("r", 0, "train", "a")
    assert pair_up({("train", 0): own}, [own._replace(split=split) for split in ("validation", "test")]) == {}


async def test_unused_trials_are_carried_within_bounds_and_other_agents_are_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(reusable, "MOST_AGE", 3)
    monkeypatch.setattr(reusable, "MOST_CARRIED", 3)

    def bucket(week):
        (tmp_path / f"w{week}").mkdir(exist_ok=True)
        return Bucket(tmp_path / f"w{week}")

    async def go_on(week, rows, **trial):
        for n, row in enumerate(rows):
            data = encode(record(keys=Keys(setup="s", row=row, label="l"), **trial))
            await bucket(week).put(layout.trial(Series("best", "search", "d", "train"), n, 0), data)
        await bucket(week).put(layout.trial(Series("other", "search", "d", "train"), 0, 0), b"damaged")
        run = EvolutionRun.model_validate({"metadata": {"name": f"w{week}", "uid": str(week)}, "spec": spec_of()})
        await copy_reusable(bucket(week), run, ["best"], after := bucket(week + 1))
        return [(Slot.named(each.name).row, await run_of(after, each)) for each in await list_copies(after)]

    assert await go_on(1, "aab") == [("a", "w1"), ("a", "w1"), ("b", "w1")]
    took_b = Inherited(run="w1", place=f"s/{Slot('b', 0, 'train', 'l').name}")
    assert await go_on(2, "c", inherited=took_b) == [("a", "w1"), ("a", "w1"), ("c", "w2")]
    assert await go_on(3, "de") == [("a", "w1"), ("a", "w1"), ("c", "w2"), ("d", "w3"), ("e", "w3")]
    assert await go_on(4, "") == [("c", "w2"), ("d", "w3"), ("e", "w3")]
    assert await go_on(5, "") == [("d", "w3"), ("e", "w3")]


async def test_packages_are_the_same_if_their_own_files_are(tmp_path):
    async def contents(name, code):
        files = {"p/__init__.py": code, "p-1.dist-info/METADATA": "", "p-1.dist-info/RECORD": name, "bin/p": name}
        for path, text in files.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(text)
        return (await save(Bucket(tmp_path), tmp_path / name)).contents

    assert await contents("a", "x = 1") == await contents("b", "x = 1") != await contents("c", "x = 2")


def test_a_judges_fence_is_the_same_for_the_same_answer_and_cannot_be_copied_into_it():
    forged = f"yes\n{fence('yes')}"
    assert (fence("yes") == fence("yes"), fence(forged) in forged) == (True, False)
