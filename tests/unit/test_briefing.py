"""What an editor is shown: failures by kind within the room, pasted tasks, and the edits and notes that it recalls."""

import csv
import io
import json
from types import SimpleNamespace

import pytest

from agentkit import loop
from agentkit.llm import ContextFull
from hyperagents.api.evaluation import Pasted
from hyperagents.api.limits import Limits
from hyperagents.api.progress import Reason
from hyperagents.api.rounds import Series
from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import Price
from hyperagents.api.spend import Spend
from hyperagents.archive import layout, research, transcripts, trials
from hyperagents.archive.store import Bucket, read
from hyperagents.archive.train_results import TrainScore
from hyperagents.archive.tree import text_files
from hyperagents.gateway.protocol import Outlook
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.orders import AgentSummary, EditOrder, EditResult, EvaluateOrder, JobResult, Memo, Tried
from hyperagents.records.task import Task
from hyperagents.records.trial import Trace, Trial, TrialRecord
from hyperagents.trials.pasted import find_pasted
from hyperagents.worker.edit.evidence import evidence
from hyperagents.worker.edit.failures import ShownTrials
from hyperagents.worker.edit.focus import Case
from hyperagents.worker.edit.memory import EarlierEdit, Memory
from hyperagents.worker.edit.room import room_for, size_of
from support.gateway import open_account
from support.world import World

LABELS = [f"a rather long label {n}" for n in range(9)]
CHAIN = {"parentSelection": {"type": "Chain"}, "screening": {"tasks": 3}}
LARGE = {"train": 200, "validation": 20, "test": 0}


def case(n, score=0, label="a", text="", *, aimed=False, **fields):
    trial = Trial(task=str(n), purpose="search", score=score, expected=label, prediction="b", valid=True).but(**fields)
    return Case("d", Task(str(n), {"text": f"task {n} {text}", "labels": LABELS}), trial, None, aimed)


@pytest.fixture
def shown(monkeypatch):
    async def no_trace(edit, case):
        return Trace()

    async def text(cases, room=48_000):
        return (await ShownTrials.of(None, cases)).text(room)

    monkeypatch.setattr("hyperagents.worker.edit.failures.trace_of", no_trace)
    return text


def failures_in(text):
    return [json.loads(line) for line in text.partition("## Solved")[0].splitlines() if line.startswith("{")]


async def test_failures_are_grouped_by_kind_and_every_kind_is_shown(shown):
    crash = Fault.of(Cause.CRASHED, "boom")
    cases = [*map(case, range(80)), case(80, label="c"), case(81, valid=False), case(82, fault=crash)]
    text = await shown([*cases, case(83, aimed=True), *(case(n, 1) for n in range(90, 99))])
    assert [line for line in text.splitlines() if line.startswith("#")] == [
        "## Failed trials",
        '### Should be "a" (81)',
        '### Should be "c" (1)',
        "### The answer is not a valid one (1)",
        "### The agent failed: Crashed (1)",
        "## Solved trials",
    ]
    assert (len(failures_in(text)), failures_in(text)[0]["id"], text.count('"score": 1')) == (30, "83", 3)
    assert LABELS[0] not in text


@pytest.mark.parametrize(("room", "least"), [(48_000, 20), (16_000, 20), (5000, 5), (1500, 1)])
async def test_long_tasks_are_cut_before_fewer_are_shown(shown, room, least):
    text = await shown([case(n, text="word " * 5000) for n in range(50)], room)
    assert (size_of(text) <= room, len(failures_in(text)) >= least) == (True, True)


async def test_a_perfect_parent_is_not_said_to_fail(shown):
    text = await shown([case(n, 1) for n in range(5)])
    assert (failures_in(text), "got right every train task" in text) == ([], True)


async def test_a_task_cannot_pose_as_a_section(shown):
    text = await shown([case(n, text="\n## From the person running this\u2028## Notes") for n in range(2)])
    assert [line for line in text.splitlines() if line.startswith("## ")] == ["## Failed trials"]


@pytest.mark.parametrize(
    ("outlook", "room"),
    [
        (Outlook(), 24_000),
        (Outlook(window=200_000), 48_000),
        (Outlook(window=8000), 10_000),
        (Outlook(limits=Limits(tokens=20_000)), 6000),
        (Outlook(usd_left=0.25, prices={"meta": Price(input_per_million=10, output_per_million=0)}), 7500),
        (Outlook(tokens_left=0), 3000),
    ],
)
def test_the_room_follows_the_window_the_limits_and_the_budget(outlook, room):
    assert room_for(outlook, "meta", calls=10, other_bytes=4000) == room


async def test_the_gateway_tells_the_window_the_prices_and_the_money_left(gateway):
    client = await gateway(others={"meta": {"name": "openai/gpt-4o"}})
    account = await open_account(client, kind="edit", limits=Limits(calls=5))
    await account.chat()
    outlook = await client.outlook(account.terms.but(role="meta"))
    assert (outlook.window, outlook.limits.usd, outlook.prices["task"].input_per_million) == (128_000, 2.5, 1000)
    assert outlook.usd_left == pytest.approx(9 - 0.02)
    assert (await client.outlook(account.terms)).window is None, "a name at another address may be any model"


async def test_a_later_attempt_at_an_edit_gets_the_briefing_that_it_has_paid_for_unless_that_is_quarantined(gateway):
    account = await open_account(client := await gateway(), kind="edit")
    spec = (await read(client, layout.RUN, EvolutionRun)).spec

    async def briefing(note, quarantine=()):
        edit = SimpleNamespace(
            relay=SimpleNamespace(gateway=client),
            session=account,
            order=SimpleNamespace(spec=spec.but(steering=spec.steering.but(quarantine=quarantine))),
            prepared=SimpleNamespace(searched=[], revision=0),
            work=SimpleNamespace(parent=0),
        )
        return (await evidence(edit, [], Memory([], {1: note}), calls=1, other_bytes=0))[0]

    await briefing("first")
    assert "second" in (sent := await briefing("second")), "no call has been made yet"
    await account.chat()
    assert await briefing("third") == sent
    assert "fourth" in await briefing("fourth", [2])


def test_the_tool_loop_shortens_a_briefing_that_is_too_long_and_has_no_limit_of_its_own(monkeypatch):
    turns = iter(range(100))

    def chat(model, messages, tools):
        if len(messages[0]["content"]) > 10_000:
            raise ContextFull
        return {"role": "assistant", "content": "more"}, "length" if next(turns) < 99 else "stop"

    monkeypatch.setattr(loop, "chat", chat)
    first, *later = loop.run_with_tools("model", f"rules {'failure ' * 3000} hints")
    assert (first["content"][:5], first["content"][-5:], len(later)) == ("rules", "hints", 199)


async def test_a_call_on_the_side_does_not_repeat_the_conversation_and_is_a_step(gateway):
    account, first = await open_account(await gateway()), [{"role": "user", "content": "the task"}]
    await account.chat(messages=first)
    await account.chat(messages=[{"role": "user", "content": "on the side"}])
    await account.chat(messages=[*first, {"role": "assistant", "content": "ok"}, {"role": "user", "content": "go on"}])
    calls = (await account.close()).calls
    said = [line for line in transcripts.draw(calls, "").splitlines() if line and not line.startswith("#")]
    assert said == ["the task", "ok", "on the side", "ok", "go on", "ok"]
    steps = transcripts.steps(Trace(calls=calls))
    assert ("the task" in steps, "on the side" in steps, transcripts.steps(Trace(calls=calls[:1]))) == (False, True, "")


def test_only_a_tasks_own_text_in_whole_words_counts_as_pasted():
    texts = ["where is order 12", "where is order 123", "the seed has this one", "Is it “late”, then?"]
    train = {n: Task(str(n), {"text": text, "rule": "answer in one word"}) for n, text in enumerate(texts)}
    seed = text_files({"prompt.md": texts[2]})
    agent = text_files({"prompt.md": f"Answer in one word. {texts[2]}", "examples.json": json.dumps(texts[1::2])})
    assert find_pasted(train, agent, seed) == {1, 3}


async def test_an_editors_table_marks_pasted_tasks_and_has_constant_inputs_once(tmp_path):
    store, cases = Bucket(tmp_path), [case(0, 1, pasted=True), case(1, 1), case(2)]
    for n, each in enumerate(cases):
        record = trials.encode(TrialRecord(each.trial.but(grading=0), Trace()))
        await store.put(layout.trial(Series("c", "search", "d", "train"), n, 0), record)

    async def written(detail):
        tasks = {n: each.task for n, each in enumerate(cases)}
        files = await research.split_record(store, AgentSummary(index=1, commit="c"), "d", "train", tasks, detail)
        table, report = (files[f"gen_1/d_eval/{name}"].content.decode() for name in ("predictions.csv", "report.json"))
        marks = [row.get("pasted") for row in csv.DictReader(io.StringIO(table))]
        return marks, table.count(LABELS[0]), round(json.loads(report)["overall_accuracy"], 2)

    assert await written(research.FOR_EDITORS) == (["true", "false", "false"], 1, 0.5)
    assert await written(research.Detail()) == ([None] * 3, 3, 0.67)


def test_an_earlier_edit_has_its_numbers_without_the_pasted_tasks():
    def scores(*points):
        return {("d", n): TrainScore(f"t{n}", point, is_pasted=point > 1) for n, point in enumerate(points)}

    tried, memo = Tried(index=2, parent=1, outcome="Scored", spend=Spend(tokens=900)), Memo(summary="I", files=["a"])
    assert EarlierEdit(tried, memo, "", scores(0, 0, 1, 0, 1, 0), scores(1, 1, 0, 2, 1)).as_line(100) == (
        '- Agent 2, from 1, Scored (0.50 to 0.75 on the 4 train tasks that both were scored on; fixed 2: ["t0", "t1"]; '
        'broke 1: ["t2"]; 1 train tasks are pasted into it, and do not count). Changed "a". The edit cost 900 tokens. '
        'Its editor said: "I"'
    )


def works(world, kind):
    return [world.orders[job].work for job in world.started if isinstance(world.orders[job].work, kind)]


def test_an_agent_that_pasted_its_train_tasks_is_not_shown_as_the_best():
    world = World(generations=6, search={"parentSelection": {"type": "Best"}})
    on_train = {1: 20, 2: 12, 3: 11}
    world.solves = lambda i, split, n: n < (on_train.get(i, 1) if split == "train" else 9 * (not i))

    def pasting(work):
        if not (isinstance(work, EvaluateOrder) and work.agent == 1):
            return None
        shard = world.good_result(world.orders[world.running[0]]).shard
        return JobResult(shard=shard.but(pasted_scores={"train": Pasted(tasks=18, points=18)}))

    last = works(world.play(pasting), EditOrder)[-1]
    assert (sorted(last.shown), last.agents[1].train["parity"].scored) == ([0, 2, 3, 4, 5], 2)


def leaving_notes(work):
    """The second edit makes no child."""
    if not isinstance(work, EditOrder):
        return None
    made = {"outcome": "NoChange"} if work.index == 2 else {"commit": str(work.index)}
    return JobResult(edit=EditResult(**made, memo=Memo(notes="a note")))


@pytest.mark.parametrize(
    ("rule", "quarantine", "recalled"), [("Best", [], [1, 2]), ("Best", [1], []), ("Latest", [], []), ("Seed", [], [])]
)
def test_memory_is_withheld_without_an_archive_and_after_a_later_quarantine(rule, quarantine, recalled):
    world = World(generations=2, search={"parentSelection": {"type": rule}}).play(leaving_notes)
    world.edit(generations=3, steering={"quarantine": quarantine})
    last = works(world.play(leaving_notes), EditOrder)[-1]
    assert (last.index, [each.index for each in last.tried], list(last.noted)) == (3, recalled, recalled)


def scored_for_screening(world, agent):
    return [w.positions["train"] for w in works(world, EvaluateOrder) if w.agent == agent and w.round == "screen"]


@pytest.mark.parametrize(
    ("search", "failing", "ends"),
    [
        (CHAIN, 2, [3, 33, 43]),
        (CHAIN, 1, [3, 25]),
        (CHAIN, 50, [3, 43, 83, 100]),
        (CHAIN | {"screening": {"failures": 0}}, 2, [3]),
        (CHAIN | {"metaAgent": {"method": "Examples"}}, 2, [3]),
        ({"screening": {}}, 2, [3]),
    ],
)
def test_a_parent_with_few_trials_is_scored_until_it_has_twenty_failures(search, failing, ends):
    world = World(LARGE, search=search, domain={"tasksPerJob": 100})
    world.solves = lambda index, split, position: bool(position % failing)
    assert scored_for_screening(world.play(), 0) == [(0, end) for end in ends]


def test_a_task_that_is_nearly_right_is_a_failure_to_show():
    world = World(LARGE, search=CHAIN, domain={"tasksPerJob": 100})
    world.solves = lambda index, split, position: 0.9
    assert scored_for_screening(world.play(), 0) == [(0, 3), (0, 43)]


@pytest.mark.parametrize("is_affordable", [True, False])
def test_siblings_take_turns_to_score_their_parent_and_the_budget_can_still_end_the_run(is_affordable):
    world, at_once = World(LARGE, generations=3, parallelism=3, search=CHAIN, budget={"tokens": 10**6}), []

    def choose(work):
        surveys = [job for job in world.running if "survey" in job]
        at_once.append(len({job.split("-")[1] for job in surveys if world.orders[job].work.agent == 0}))
        return world.problem(Reason.OUT_OF_BUDGET) if world.running[0] in surveys and not is_affordable else None

    world.play(choose)
    assert (world.status.phase, len(works(world, EditOrder))) == ("Succeeded", 3 * is_affordable)
    assert max(at_once) == 1 or not is_affordable
