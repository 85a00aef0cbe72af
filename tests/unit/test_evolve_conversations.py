"""What `evolve` makes of tools and a simulated user, before anything runs, and the control that does nothing."""

import asyncio
import json
import sys
from dataclasses import dataclass, replace
from typing import Literal

import pytest

from hyperagents import BadInput, evolve
from hyperagents.api.base import LOCAL_ONLY_LABEL
from hyperagents.api.controls import Control
from hyperagents.client.evolve import project
from hyperagents.domain import Grade, Task, ToolCall, Trajectory, fingerprint, links_of
from hyperagents.inputs.datasets import load_domain
from hyperagents.inputs.estimate import scoring_cost, users_cost
from hyperagents.inputs.manifest import load_manifest
from hyperagents.records.trial import Context, Trial
from hyperagents.trials.conversation.conversation import trajectory_of_doing_nothing
from hyperagents.trials.doing_nothing import DoingNothing
from hyperagents.trials.handle import TaskHandle
from hyperagents.verdict.comparison import Match
from hyperagents.verdict.controls import free_contest
from hyperagents.verdict.doubts import Case, objections
from hyperagents.verdict.known_rows import Marker
from hyperagents.worker.edit.conversations import summary_of
from support import conversations
from support.trials import bench_for

Reason = Literal["late", "broken"]
LIMIT = 3
ROWS = [{"scenario": f"Refund order A{n}.", "name": f"Ann {n}", "stock": [n]} for n in range(12)]


@dataclass
class Entry:
    order: str
    count: int = 1


class Base:
    def state(self):
        return self.stock


class Shop(Base):
    currency = "EUR"

    def __init__(self, row):
        super().__init__()
        self.stock = row["stock"]

    def refund(self, order: str, reason: Reason = "late") -> str:
        """Refunds an order."""
        return f"{Entry(order)} of {LIMIT}"


def add(a: int, reason: Reason) -> int:
    return a + LIMIT


def metric(row, answer, trajectory):
    return trajectory.state == row["stock"] and LIMIT > 0


@pytest.fixture
def prepare(tmp_path, tmp_path_factory, monkeypatch):
    """Goes as far as a run does before it pays for anything. Gives the manifest's run and its domain."""

    def load(manifest, *_, **__):
        scratch = tmp_path_factory.mktemp("scratch")
        try:
            return manifest.run, load_domain(manifest.run.spec, 0, manifest.mount_sources(scratch / "m"), scratch)
        finally:
            sys.modules.pop("your_metric", None)  # a worker loads only one

    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(project, "run_to_end", load)
    usual = {"agent": "Help them.", "data": ROWS, "tools": Shop, "user": "{scenario}", "metric": metric}
    return lambda **given: evolve(**usual | given, model="offline", out=tmp_path / "out", progress=False)


def nothing(loaded):
    return asyncio.run(trajectory_of_doing_nothing(loaded.domain, loaded.dataset.splits["train"][0]))


def test_a_class_travels_as_source_with_its_hints_and_gets_the_whole_row(prepare, tmp_path):
    run, loaded = prepare()
    source = (tmp_path / "out/project/metric/your_metric.py").read_text()
    assert (source.count("LIMIT = 3"), "class Entry" in source, run.metadata.labels) == (1, True, {})
    task, found = loaded.dataset.splits["train"][0], nothing(loaded)
    assert found.state == task.hidden["row"]["stock"]
    assert [(t["name"], t["parameters"]["properties"]["reason"]["enum"]) for t in found.tools] == [
        ("refund", ["late", "broken"])
    ]
    assert (run.spec.verdict.controls, run.spec.models["user"].name) == ([], "offline")


def test_a_class_that_was_changed_is_pickled_as_it_is(prepare, monkeypatch):
    monkeypatch.setattr(Shop, "currency", "USD")
    run, loaded = prepare()
    assert (run.metadata.labels, loaded.domain.given_tools.currency) == ({LOCAL_ONLY_LABEL: "tools"}, "USD")


def test_trials_do_not_share_a_list_in_the_body_of_the_class(prepare):
    class Basket:
        items = []

        def put(self, item: str) -> None:
            self.items.append(item)

    _, loaded = prepare(tools=Basket)
    first, second = map(loaded.domain.tools, loaded.dataset.splits["train"][:2])
    first.put("lamp")
    assert (first.items, second.items) == (["lamp"], [])


def test_plain_functions_are_tools_too(prepare):
    run, loaded = prepare(tools=[add], user=None, inputs=["name"])
    assert ([tool["name"] for tool in nothing(loaded).tools], run.metadata.labels) == (["add"], {})


@pytest.mark.parametrize(
    ("given", "inputs"),
    [({}, []), ({"agent": "Greet {name}."}, ["name"]), ({"data": [row | {"label": "x"} for row in ROWS]}, [])],
)
def test_the_agent_gets_only_the_columns_that_are_named_and_no_two_rows_look_alike(prepare, given, inputs):
    _, loaded = prepare(**given)
    tasks = [task for split in loaded.dataset.splits.values() for task in split]
    assert (loaded.prepared.sizes, {tuple(task.inputs) for task in tasks}) == (
        {"train": 4, "validation": 4, "test": 4},
        {tuple(inputs)},
    )
    assert sorted(task.scenario for task in tasks) == sorted(row["scenario"] for row in ROWS)
    assert len({link for task in tasks for link in links_of(task, by_inputs=False)}) == 12
    assert len({Marker.of(tasks).marks(task, by_inputs=False)[0] for task in tasks}) == 12
    assert not [note for note in loaded.dataset.notes if "input" in note]


def test_tasks_with_no_content_are_told_apart_by_what_is_hidden():
    assert fingerprint(Task("1", {}, "a")) == fingerprint(Task("2", {}, "a")) != fingerprint(Task("3", {}, "b"))


def test_more_rows_become_conversations_of_the_same_kind(prepare, tmp_path):
    _, loaded = prepare()
    (more := tmp_path / "more.jsonl").write_text(json.dumps({"scenario": "New.", "stock": [99]}))
    (task,) = loaded.domain.load_more(more, loaded.dataset.splits["train"][0]).splits["test"]
    assert (task.inputs, task.scenario, task.hidden["row"]["stock"]) == ({}, "New.", [99])


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"user": "{scenaro}"}, "^user: it has {scenaro}, which is no column; did you mean 'scenario'"),
        ({"user": "scenario"}, "^user: it names no column.*as in {scenario}"),
        ({"user": ["scenario"]}, "^user: give the scenario as text"),
        ({"agent": "Help with {scenario}."}, "^user: the column 'scenario' is for the simulated user alone"),
        ({"inputs": ["Scenario"]}, "for the simulated user alone"),
        ({"data": [*ROWS, {"scenario": "", "name": "x"}]}, "line 13 has nothing for the simulated user"),
        ({"user": None}, "^inputs: any column may hold the tools' state"),
        ({"user": None, "user_model": "offline"}, "^user_model: there is no simulated user"),
        ({"tools": Shop(ROWS[0])}, "^tools: it is an instance.*tools=Shop"),
        ({"tools": add}, r"tools=\[add\]"),
        ({"tools": [add, lambda: 1]}, "^tools: item 2 is no plain function"),
        ({"tools": Case}, "^tools: each trial makes a Case from its row alone"),
        ({"tools": Base}, "the class Base has no tool"),
        ({"data": [{"scenario": f"s{n}"} for n in range(6)]}, "(?s)Making its tools failed.*KeyError: 'stock'"),
        ({"metric": None}, "^metric: a conversation needs one"),
        ({"metric": lambda row, answer, trajectory, more: 1}, r"or of three, metric\(row, answer, trajectory\)"),
        ({"preset": "examples"}, "^preset: examples are single answers"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(prepare, given, said):
    with pytest.raises(BadInput, match=said):
        prepare(**given)


@pytest.mark.parametrize(
    "given",
    [
        lambda row, answer, steps: steps.state,
        lambda row, answer, *, trajectory: trajectory.state,
        lambda row, answer, scale=1, trajectory=None: scale * trajectory.state,
        lambda row, answer, score=0.5: score,
    ],
)
async def test_a_metric_gets_the_trajectory_only_if_it_asks(prepare, given):
    _, loaded = prepare(metric=given, tools=None, user=None, inputs=["name"], label=None)
    handle = TaskHandle("t", "tasks", None, None, trajectory=lambda: Trajectory(state=0.5))
    assert (await loaded.domain.grade(loaded.dataset.splits["train"][0], "", handle)).score == 0.5


def test_the_estimate_counts_the_turns_and_the_user(prepare, tmp_path):
    def costs(**given):
        run, loaded = prepare(**given)
        assert load_manifest(tmp_path / "out/project/run.yaml").run.spec == run.spec
        return [cost(run.spec, loaded, loaded.dataset.splits["train"]).tokens for cost in (scoring_cost, users_cost)]

    (whole, users), (short, short_users) = costs(), costs(options={"userTurns": 1})
    alone, no_users = costs(user=None, inputs=["name"])
    assert (users > 5 * short_users > no_users == 0, whole - users > short - short_users >= alone * 0.9) == (True, True)


async def test_doing_nothing_is_graded_on_untouched_tools_and_its_judge_is_paid_once(gateway, provider):
    class Judged(conversations.Counter):
        async def grade(self, task, answer, handle):
            if task.id == "judged":
                await handle.judge(answer, "task")
            if task.id == "unreadable":
                return Grade(handle.trajectory.tool_calls[0].name == "refund")
            return Grade(handle.trajectory.state == task.hidden)

    control = DoingNothing((await bench_for(await gateway(), Judged)).grading)
    tasks = [Task("refuse", {}, []), Task("refund", {}, ["A1"]), Task("unreadable", {}, []), Task("judged", {}, [])]
    assert [await control.score(task) for task in tasks * 2] == [1, 0, 0, 1] * 2
    assert ([control.take_spend(tasks[3]).tokens, control.take_spend(tasks[3])], len(provider.calls)) == ([15, None], 1)


def test_a_gain_that_does_not_beat_doing_nothing_is_not_convincing():
    def found(controls):
        def tries(score):
            contexts = [Context(links=[str(n)], controls=each) for n, each in enumerate(controls)]
            return [[Trial(task="t", purpose="verdict", score=score, valid=True, context=each) for each in contexts]]

        matches = [Match("shop", 1, tries(0), tries(1))]
        return objections(Case(1, matches, [free_contest(Control(type="DoNothing"), matches)]))

    assert found([{"DoNothing": 0}] * 30) == []
    assert "does not beat DoNothing (refusing everyone" in found([{"DoNothing": 1}] * 30)[0]
    assert "DoNothing did not run: the domain's tools or its judge failed" in found([{"DoNothing": 0}] * 29 + [{}])[0]


def test_an_editor_gets_both_ends_of_a_long_conversation_and_what_is_unusual_in_its_state():
    orders = {f"A{n}": "open" for n in range(200)}
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"{n} " + "word " * 60} for n in range(40)]
    held = Trajectory(messages=messages, tool_calls=[ToolCall(name="restart", result="ok", by="user")])
    held = held.but(state={"orders": orders | {"A7": "refunded"}})
    shown = summary_of(replace(Task("1", {}), scenario="Be brief."), held, 1000, [{"orders": orders}] * 3)
    assert (shown["turns"][0], shown["turns"][-1][:9]) == ("user's call: restart() gives ok", "agent: 39")
    assert (len(str(shown["turns"])) < 1100, "turns are left out" in str(shown["turns"])) == (True, True)
    assert shown["state_where_unlike_other_trials"] == {"orders": {"A7": "refunded"}}
