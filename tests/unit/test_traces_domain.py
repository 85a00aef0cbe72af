"""From recorded conversations to tasks: prompts, ratings, the sample, the splits, and tools that are replayed."""

import json
from dataclasses import replace

import pytest

from hyperagents.agents.prompt import Prompt
from hyperagents.api.base import SPLITS, BadInput
from hyperagents.archive.tree import text_files
from hyperagents.domain import fingerprint
from hyperagents.inputs.text_agents import check_placeholders, input_names
from hyperagents.records.ancestry import Ancestry
from hyperagents.records.media import in_words
from hyperagents.trials.controls import few_shot_agent, why_inapplicable
from hyperagents.trials.runner import run_trial
from hyperagents.trials.task import TrialTask
from hyperagents.verdict.known_rows import KnownRows
from hyperagents_domains.traces.domain import NOT_RECORDED, Traces
from hyperagents_domains.traces.options import TracesOptions
from hyperagents_domains.traces.prompts import facts_in, key_of, pieces_of
from hyperagents_domains.traces.versions import Versions
from support.chat_logs import SYSTEM, chat, used, write
from support.conversations import calls, prompted
from support.gateway import PRICE
from support.provider import is_probe, replying
from support.trials import bench_for


@pytest.fixture
def load(tmp_path):
    def load(lines, known=None, **options):
        domain = Traces(TracesOptions(**options))
        domain.known_rows = known
        return domain, domain.load(write(tmp_path / "traces.jsonl", lines), 0)

    return load


def tasks_of(dataset):
    return [task for split in SPLITS for task in dataset.splits.get(split, ())]


def by_number(dataset):
    return {int(task.group[1:]): task for task in tasks_of(dataset)}


def numbers(tasks):
    return {int(task.group[1:]) for task in tasks}


def test_a_task_stops_before_its_reply_and_the_newest_conversations_are_the_test(load):
    _, dataset = load([chat(n, turns=2, thumbs="down", comment=f"gripe {n}") for n in reversed(range(9))])
    train, validation, test = (numbers(dataset.splits[split]) for split in SPLITS)
    assert (test, len(train), len(validation), train & validation) == ({6, 7, 8}, 3, 3, set())
    first, second = sorted((t for t in tasks_of(dataset) if t.group == "c7"), key=lambda t: len(str(t.inputs)))
    assert in_words(first.inputs) == {"messages": [{"role": "user", "content": "question 7.0"}]}
    assert [m["content"] for m in in_words(second.inputs)["messages"]] == ["question 7.0", "reply 7.0", "question 7.1"]
    assert "gripe" not in json.dumps([t.wire() for t in (*dataset.splits["validation"], *dataset.splits["test"])])
    complaints = {task.group: task.complaint for task in dataset.splits["train"] if task.complaint}
    assert all(f"gripe {n}" in complaints[f"c{n}"] and f"reply {n}.1" in complaints[f"c{n}"] for n in train)


def test_without_times_the_files_order_counts_and_a_note_says_so(load):
    _, dataset = load([chat(n, timestamp=None) for n in (5, 4, 3, 2, 1, 0)])
    assert numbers(dataset.splits["test"]) == {0, 1}
    assert any("no times" in note for note in dataset.notes)


def test_too_few_conversations_are_refused(load):
    with pytest.raises(BadInput, match=r"it has 2 usable conversations.*export at least 3"):
        load([chat(0, turns=5), chat(1, turns=5)])


def test_only_approved_replies_and_corrections_are_references(load):
    fields = [{"thumbs": 1}, {"thumbs": 0}, {"thumbs": 0, "correction": "better"}, {}]
    domain, dataset = load([chat(n, **fields[n % 4]) for n in range(12)])
    assert [domain.expected(by_number(dataset)[n]) for n in range(4)] == ["reply 0.0", None, "better", None]
    rated = {int(each.task.group[1:]): each for each in dataset.rated}
    assert {n: each.is_approved for n, each in rated.items()} == {n: n % 4 == 0 for n in range(8) if n % 4 < 3}
    for n, each in rated.items():
        assert each.answer == f"reply {n}.0"
        assert not any(word in json.dumps(each.task.wire()) for word in ("reply", "better", "complaint"))
    assert why_inapplicable("FewShot", domain, dataset.splits["train"]) is None
    shown = json.dumps(few_shot_agent(domain, "prod", tasks_of(dataset), None).examples)
    assert [n for n in range(12) if f"reply {n}.0" in shown] == [0, 4, 8]


@pytest.mark.parametrize(
    ("name", "values", "approved", "rejected", "options"),
    [
        ("thumbs", [True, False], [0], [1], {}),
        ("user_feedback", [0, 1], [1], [0], {}),
        ("vote", [-1, 0, 1], [2], [0], {}),
        ("thumbs", [1], [0], [], {}),
        ("reaction", ["THUMBS_UP", "👎"], [0], [1], {}),
        ("rating", [1, 2, 3, 4, "5"], [3, 4], [0, 1], {}),
        ("csat", [1, 5], [1], [0], {}),
        ("thumbs_down", [0, 1], [0], [1], {"feedback": "thumbs_down", "approved": [0]}),
        ("nps", [3, 9, 10], [1, 2], [0], {"feedback": "nps", "approved": [9, 10]}),
        ("escalated", [0, 1], [], [], {}),
        ("thumbs", [0, 1], [], [], {"feedback": ""}),
    ],
)
def test_ratings_are_read_by_their_scale(load, name, values, approved, rejected, options):
    domain, dataset = load([chat(n, **{name: values[n % len(values)]}) for n in range(15)], **options)
    said = {(int(each.task.group[1:]) % len(values), each.is_approved) for each in dataset.rated}
    assert said == {(n, True) for n in approved} | {(n, False) for n in rejected}
    assert {n % len(values) for n, task in by_number(dataset).items() if domain.expected(task)} == set(approved)
    assert any(name in line for line in (dataset.origins if approved else dataset.notes))


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ([{"rating": 1}, {"rating": 2}], {}, "values 1, 2, and it is not plain"),
        ([{"rating": 1}], {}, "not plain"),
        ([{"rating": 0}, {"rating": 5}], {}, "not plain"),
        ([{"rating": 2}, {"rating": 9}], {}, "options.approved"),
        ([{"score": 0.3}, {"score": 0.8}], {}, "not plain"),
        ([{"unhelpful": True}, {"unhelpful": False}], {"feedback": "unhelpful"}, "not plain"),
        ([{"thumbs": 1, "csat": 5}], {}, "people gave the ratings csat, thumbs"),
        ([{"thumbs": 1}], {"feedback": "thumb"}, "no turn has the rating 'thumb'.*thumbs"),
        ([{"thumbs": 1}], {"approved": ["up"]}, "has none of these"),
    ],
)
def test_ambiguous_ratings_are_refused(load, fields, options, message):
    with pytest.raises(BadInput, match=message):
        load([chat(n, **fields[n % len(fields)]) for n in range(6)], **options)


def test_the_sample_keeps_rare_rejections_is_stable_and_says_how_it_differs(load):
    lines = [chat(n, **({"thumbs": 0} if n % 50 == 0 else {"thumbs": 1} if n % 5 == 0 else {})) for n in range(400)]
    domain, dataset = load(lines[:200], sample=30)
    before = {task.id for task in tasks_of(dataset)}
    assert len(before) == 30
    assert numbers(tasks_of(dataset)) >= {0, 50, 100, 150}
    (caution,) = domain.cautions
    assert "30 tasks are 13.3% rejected, 33.3% approved" in caution
    assert "200 recorded turns are 2% rejected, 18% approved, 80% unrated" in caution
    _, grown = load(lines[::-1], sample=30)
    assert {task.id for task in tasks_of(grown) if int(task.group[1:]) < 200} < before
    assert load(lines[:20])[0].cautions == []


class Earlier(KnownRows):
    """Knows rows by their content alone, as under another domain's name."""

    def splits_of(self, tasks):
        return {task.id: self.had[fingerprint(task)] for task in tasks if fingerprint(task) in self.had}


def test_known_conversations_keep_their_split_even_with_more_turns(load):
    def greeted(n, turns):
        line = chat(n, turns)
        line["messages"][1:1] = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]
        return line

    _, first = load([greeted(n, 1) for n in range(9)])
    had = {fingerprint(task): split for split in reversed(SPLITS) for task in first.splits[split]}
    known = type("Known", (Earlier,), {"had": had})(Ancestry(), "prod")
    _, second = load([greeted(n, 2) for n in range(18)], known)
    for split in SPLITS:
        assert numbers(first.splits[split]) == numbers(second.splits[split]) & set(range(9))
    assert numbers(second.splits["test"]) == {6, 7, 8, 15, 16, 17}


@pytest.mark.parametrize(
    ("prompts", "shared", "facts"),
    [
        (
            ["Be kind. Today is 3 May. Be brief."] * 4 + ["Be kind. Today is 4 May. Be brief."],
            "Be kind. Be brief.",
            "Today is 3 May.",
        ),
        (
            [f"Help.\n\nCustomer:\n{name} Lee\n\nBe brief." for name in "ABC"],
            "Help.\n\nCustomer:\nBe brief.",
            "Customer:\nA Lee",
        ),
        (["Help.\nPlan: free"] * 9 + ["Help.\nPlan: gold"], "Help.", "Plan: free"),
        (['1. Say {"a": 1}.\n  2. Stop.'] * 3 + ["Say less."], '1. Say {"a": 1}.\n  2. Stop.', ""),
        ([f"You help {name} Lee." for name in "ABC"], "", "You help A Lee."),
    ],
)
def test_a_prompts_instructions_are_told_from_its_facts(prompts, shared, facts):
    assert "".join(pieces_of(prompts[0])) == prompts[0]
    assert Versions(prompts).current == shared
    assert facts_in(prompts[0], set(map(key_of, pieces_of(shared)))) == facts


def test_the_prompt_is_sent_as_it_is_with_the_conversations_facts_after_it(load):
    _, dataset = load([chat(n, system=f"{SYSTEM}\nThe customer is Ann{n} Lee.") for n in range(6)])
    prompt = 'See https://{domain}/{messages}, {{ message.text }} and {"a": {"b": 1}}.'
    sent = Prompt(prompt).messages(in_words({"domain": "prod"} | by_number(dataset)[2].inputs))
    assert [each["content"] for each in sent] == [f"{prompt}\n\nThe customer is Ann2 Lee.", "question 2.0"]
    (notice,) = check_placeholders(text_files({"prompt.md": prompt}), input_names([dataset.splits]), "agent")
    assert "as it is written" in notice


def test_other_agents_are_left_out_aloud_and_can_be_chosen(load):
    lines = [chat(n, system="Write a title for this text." if n % 3 == 0 else SYSTEM) for n in range(12)]
    domain, dataset = load(lines)
    assert numbers(tasks_of(dataset)) == {n for n in range(12) if n % 3}
    assert "4 of the export's 12 turns are left out" in domain.cautions[0]
    assert "'Write a title for this text.'; options.agent" in dataset.notes[0]
    assert numbers(tasks_of(load(lines, agent="write a TITLE")[1])) == {0, 3, 6, 9}
    unlike = [chat(n, system=f"{word} {word}s") for n, word in enumerate(["ant", "bee", "cat", "dog"])]
    assert by_number(load(unlike)[1])[1].inputs["messages"]["messages"][0]["content"] == "bee bees"


def test_credentials_are_masked_in_everything_that_is_kept(load, tmp_path):
    key = "sk-proj-" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7" * 3
    step = used("login", {"api_key": key}, f"ok {key}")
    lines = [
        chat(n, system=f"Use {key} to log in.", steps=step, thumbs=0, comment=key, correction=key) for n in range(3)
    ]
    domain, dataset = load(lines)
    assert key[8:30] not in repr([dataset, domain.facts])
    assert "credentials that were masked: 1" in dataset.origins
    (tmp_path / "copy").write_bytes(copy := domain.masked_copy(tmp_path / "traces.jsonl", 0))
    assert key[8:30].encode() not in copy
    assert Traces(TracesOptions()).load(tmp_path / "copy", 0) == dataset


def test_more_traces_are_read_as_the_runs_own_were(load, tmp_path):
    domain, dataset = load([chat(n, system=f"{SYSTEM}\nToday is {n} May.", thumbs=1) for n in range(6)])
    new = [chat(n, system=f"{SYSTEM}\nAlways apologise.\nToday is 9 June.") for n in (20, 21)]
    others = [chat(n, system="Write a title for this text.") for n in range(30, 35)]
    more = domain.load_more(write(tmp_path / "more.jsonl", new + others), tasks_of(dataset)[0])
    assert numbers(more.splits["test"]) == {20, 21}
    assert by_number(more)[20].inputs["messages"]["messages"][0]["content"] == "Today is 9 June."


def test_schemas_that_a_provider_would_refuse_are_repaired(load):
    tools = [
        {"name": "find", "parameters": {"type": "OBJECT", "properties": {"id": {"type": "STRING"}}}},
        {"name": "count", "parameters": {"properties": {"most": {"type": "int"}}}},
    ]
    domain, dataset = load([chat(n, steps=used("count", {"most": 2}, "2"), tools=tools) for n in range(3)])
    offered = {tool.name: tool.parameters["properties"] for tool in domain.tools(tasks_of(dataset)[0])}
    assert offered == {"count": {"most": {"type": "number"}}, "find": {"id": {"type": "string"}}}


def test_a_models_scores_are_not_peoples(load):
    def observed(n):
        span = {"id": f"o{n}", "traceId": f"t{n}", "type": "GENERATION", "startTime": f"2026-03-02T10:0{n}:00Z"}
        yield span | {"input": chat(n)["messages"][:-1], "output": f"reply {n}"}
        for name, source, value in (("thumbs", "API", 0), ("helpfulness", "EVAL", 1)):
            score = {"id": f"{name}{n}", "traceId": f"t{n}", "dataType": "NUMERIC"}
            yield score | {"name": name, "source": source, "value": value}

    lines = [line for n in range(3) for line in observed(n)]
    domain, dataset = load(lines)
    assert [domain.expected(task) for task in tasks_of(dataset)] == [None] * 3
    assert [each.is_approved for each in dataset.rated] == [False] * 2
    with pytest.raises(BadInput, match="a model or a program gave the scores named 'helpfulness'"):
        load(lines, feedback="helpfulness")


def with_tools():
    lookup = used("orders.find", {"id": "A1", "full": True}, "in Oslo")
    return [chat(0, steps=lookup, thumbs=1), chat(1, steps=used("refund", {"id": "B2"}, "paid")), chat(2)]


def test_every_task_offers_all_tools_without_their_recorded_values(load):
    domain, dataset = load(with_tools())
    offered = [[(tool.name, tool.parameters) for tool in domain.tools(task)] for task in tasks_of(dataset)]
    assert offered[0] == offered[1] == offered[2]
    assert dict(offered[0])["orders_find"]["properties"] == {"full": {"type": "boolean"}, "id": {"type": "string"}}
    assert (domain.has_tools, load([chat(n) for n in range(3)])[0].has_tools) == (True, False)


@pytest.mark.parametrize(
    ("call", "is_recorded"),
    [(calls("orders_find", '{ "full":true,  "id": "A1" }'), True), (calls("refund", {"id": "B2"}), False)],
)
async def test_a_recorded_call_is_replayed_and_any_other_ends_the_turn(load, gateway, provider, call, is_recorded):
    def reply_to(request):
        if is_probe(request):
            return None
        if "tools" not in request:
            return replying("stop", "CORRECT")
        return replying("stop", "It is in Oslo.") if request["messages"][-1]["role"] == "tool" else call

    provider.fault_for = reply_to
    domain, dataset = load(with_tools())
    bench = await bench_for(await gateway(others={"judge": provider.model("judge", price=PRICE, maxOutputTokens=100)}))
    grading = replace(bench.grading, domain=domain)
    finished = await run_trial(prompted(), TrialTask(by_number(dataset)[0], 0, grading), bench.environment())
    trial, trajectory = finished.record.trial, finished.record.trace.trajectory
    assert (trial.score, trial.fault, finished.grade.caution) == (1, None, "" if is_recorded else NOT_RECORDED)
    assert [each.result for each in trajectory.tool_calls] == ["in Oslo" if is_recorded else None]
    assert (trajectory.ended_by, len(provider.requests)) == (("agent", 3) if is_recorded else ("tool", 2))
    judged = provider.requests[-1]["messages"][0]["content"]
    assert ('[calls refund with {"id": "B2"}]' in judged) != is_recorded
    assert "reply 0.0" in judged
