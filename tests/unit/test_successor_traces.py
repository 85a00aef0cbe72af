"""Traces over weeks: versions of the prompt, new conversations, and ratings that arrive late."""

import json
from functools import partial

import pytest

from hyperagents_domains.traces.prompts import facts_in
from hyperagents_domains.traces.versions import EarlierPrompts, Versions
from support.chat_logs import SYSTEM, chat, used
from support.lines import prepared_week

SHIPPED = f"{SYSTEM}\nAlways name the order. Reply in 2 sentences."
REWRITTEN = "Customers write about their purchases. Stay polite, and offer repairs first."
PASSAGES = ["Lamps ship from oslo.", "Bulbs are sold apart.", "Shades come in blue.", "Cords are long."]


@pytest.fixture
def week(tmp_path):
    return partial(prepared_week, tmp_path, type="traces")


def numbers(tasks):
    return {int(task.group[1:]) for task in tasks}


def facts(task):
    first = task.inputs["messages"]["messages"][0]
    return first["content"] if first["role"] == "system" else ""


@pytest.mark.parametrize(
    "versions",
    [
        [SYSTEM] * 12 + [SHIPPED] * 4,
        [SYSTEM] * 4 + [SHIPPED] * 12,
        [SYSTEM] * 8 + [SHIPPED] * 8 + [REWRITTEN] * 8,
        [SHIPPED] * 8 + [SHIPPED.replace("2", "3")] * 8,
        [SYSTEM] * 20 + [SHIPPED, SYSTEM] * 8,
        [SYSTEM, REWRITTEN] * 8,
        [SYSTEM] * 12 + [f"{SYSTEM}\n- For Bulbs say 1.\n- For Cords say 2."] * 4,
        ["1. Be kind.\n2. Be brief."] * 6 + ["1. Greet people.\n2. Be kind.\n3. Be brief."] * 6,
        [f"{SYSTEM}\nInput: lamp\nOutput: yes"] * 8 + [f"{SHIPPED}\nInput: bulb\nInput: cord"] * 8,
    ],
)
@pytest.mark.parametrize(
    "fact",
    [
        lambda _: "",
        lambda n: f"Today is {n // 8 + 1} May.",
        lambda n: f"The customer is Ann{n} Lee.\nPlan: {('free', 'gold', 'free')[n % 3]}",
        lambda n: PASSAGES[n % 4],
    ],
)
def test_every_versions_sentences_are_instructions_and_facts_stay_facts(versions, fact):
    prompts = [f"{version}\n{fact(n)}" for n, version in enumerate(versions)]
    instructions = Versions(prompts).instructions
    assert [facts_in(prompt, instructions) for prompt in prompts] == list(map(fact, range(len(prompts))))


def test_a_version_that_only_the_last_conversation_has_is_no_fact():
    found = Versions([SYSTEM] * 9 + [SHIPPED])
    assert (facts_in(SHIPPED, found.instructions), found.current) == ("", SYSTEM)


async def test_a_rewritten_prompt_is_the_same_agent_and_another_agent_is_not(week):
    lines = [chat(n, system="Write a title." if n % 3 == 0 else SYSTEM if n < 12 else REWRITTEN) for n in range(24)]
    first = await week(lines)
    assert (numbers(first.tasks), set(map(facts, first.tasks))) == ({n for n in range(24) if n % 3}, {""})
    assert first.dataset.facts["prompt"] == REWRITTEN


@pytest.mark.parametrize(("sample", "prompt"), [(300, REWRITTEN), (18, SHIPPED)])
async def test_a_whole_export_and_its_new_part_give_the_same_tasks(week, sample, prompt):
    def recorded(n, system):
        steps = used("find", {"id": "A"}, "sent") if n < 30 else ()
        return chat(n, system=f"{system}\nToday is {n // 30 + 1} May.", steps=steps, thumbs=n % 2)

    old, new = [recorded(n, SYSTEM) for n in range(30)], [recorded(n, prompt) for n in range(30, 48)]
    first = await week(old, sample=sample)
    whole, part = [await week(lines, first, sample=sample) for lines in (old + new, new)]
    assert (whole.dataset.splits, whole.dataset.rated) == (part.dataset.splits, part.dataset.rated)
    assert len(part.tasks) == min(48, sample)
    assert {facts(task) for task in part.tasks} == {"Today is 1 May.", "Today is 2 May."}
    assert part.dataset.facts["prompt"] == prompt
    for split, tasks in part.dataset.splits.items():
        assert all(task in first.dataset.splits[split] for task in tasks if int(task.group[1:]) < 30)
    added = sorted(numbers(part.tasks) - set(range(30)))
    assert len(added) == (18 if sample == 300 else 9)
    assert numbers(part.dataset.splits["test"][: part.domain.fresh_test_tasks]) == set(added[-len(added) // 3 :])
    assert {int(each.task.group[1:]) < 30 for each in part.dataset.rated} == {True, False}
    assert (await week(old + new, part, sample=sample)).dataset.splits["train"] == part.dataset.splits["train"]


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("added", ["Tone: formal", "Reply in 2 sentences.", "- For Bulbs say 1.\n- For Cords say 2."])
def test_a_successor_hands_on_nothing_of_the_shipped_prompt(added, count):
    earlier = EarlierPrompts(f"{SYSTEM}\nTone: warm\nReply in 3 sentences.", facts={"Today is 1 May.\nPlan: free"})
    own = "Today is 8 May.\nPlan: gold"
    prompt = f"{SYSTEM}\n{added}\n{own}"
    assert facts_in(prompt, Versions([prompt] * count, earlier).instructions) == own


@pytest.mark.parametrize("system", [SYSTEM, f"{SYSTEM} The password: hunter2hunter2"])
async def test_a_late_rating_updates_its_turn(week, system):
    first = await week([chat(n, system=system) for n in range(9)])
    train, test = (int(first.dataset.splits[split][0].group[1:]) for split in ("train", "test"))
    late = [chat(n, system=system, thumbs="down", comment="rude", correction=f"better {n}") for n in (train, test)]
    second = await week(late, first)
    assert "7 turns kept, 0 new, 2 corrected, 0 removed" in second.domain.notes[0]
    assert [(task.id, task.inputs) for task in second.tasks] == [(task.id, task.inputs) for task in first.tasks]
    assert "rude" in second.dataset.splits["train"][0].complaint
    assert second.dataset.splits["test"][0].hidden["correction"] == f"better {test}"
    assert "rude" not in json.dumps([task.wire() for task in second.dataset.splits["test"]])
    assert numbers(each.task for each in second.dataset.rated) == {train}


async def test_without_times_new_conversations_get_in_beside_a_late_rating(week):
    first = await week([chat(n, timestamp=None) for n in range(30)], sample=12)
    late = chat(int(first.tasks[0].group[1:]), timestamp=None, thumbs="up")
    second = await week([late, *(chat(n, timestamp=None) for n in range(30, 33))], first, sample=12)
    assert numbers(second.tasks) >= {30, 31, 32}
