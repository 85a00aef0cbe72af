"""A text agent's editor proposes, tries and revises."""

import asyncio

import pytest

import hyperagents
from hyperagents.archive.store import Bucket
from hyperagents.viewer.data.documents import select_documents
from support.manifests import BUDGET, documents
from support.provider import is_probe, replying

pytestmark = pytest.mark.in_process
WORDS = ["apple", "brick", "cloud", "drum", "eagle", "flute"]
PHRASE = "Which kind of thing is the {} that somebody left in the hall last night?"
TABLE = "text,label,split\n" + "".join(f"{PHRASE.format(word)},yes,train\n" for word in WORDS)
TABLE += "HELD-OUT one,no,validation\nHELD-OUT two,no,test\n"


def evolved(workplace, provider, proposals, **search):
    """The task model is right on the words in its prompt. The seed's has apple, brick and cloud."""

    def answer(request):
        messages = request["messages"]
        if is_probe(request):
            return None
        if request["model"] == "task":
            knows = any(word in messages[0]["content"] and word in messages[-1]["content"] for word in WORDS)
            return replying("stop", "yes" if knows else "no")
        text = proposals[len(messages) // 2]
        return replying(
            "stop", f'Try {len(messages) // 2 + 1}.\n<file name="prompt.md">\n{text}\n</file>' if text else "No idea."
        )

    provider.fault_for, provider.usage = answer, (90, 10)
    spec = {"budget": BUDGET, "models": {role: provider.model(role) for role in ("meta", "task")}}
    search = {"metaAgent": {"method": "Reflection"}, "drafts": {}} | search
    child = workplace.run(
        documents(agent={"prompt.md": "apple brick cloud"}, table=TABLE, search=search, **spec)
    ).generations[1]
    asked = [request["messages"][-1]["content"] for request in provider.requests if request["model"] == "meta"]
    assert not any("HELD-OUT" in text for text in asked)
    assert not any("HELD-OUT" in file.read_text() for file in workplace.out.glob("drafts/*/*"))
    run = hyperagents.load(workplace.out)
    return child["status"], asked, (run.save(workplace.folder / "child", 1) / "prompt.md").read_text().strip()


def test_it_revises_until_a_clear_gain_and_screening_reuses_that_draft(workplace, provider):
    proposals = ["brick cloud drum", "apple brick cloud drum eagle", "never asked for"]
    child, asked, prompt = evolved(workplace, provider, proposals, screening={"tasks": 6})
    assert (child["outcome"], len(asked), prompt) == ("Scored", 2, proposals[1])
    assert "It fixed 1 and broke 1" in asked[1]
    assert "apple" in asked[1].partition("{")[2].partition("\n")[0], "what it broke comes first"
    assert child["summary"].startswith("Try 1. Then: Try 2. This was draft 2")
    assert child["edit"]["spend"]["tokens"] == (2 + 2 * 6) * 100
    screened = [trial for trial in workplace.trials() if trial["agent"] == 1 and trial["screening"]]
    assert [(trial["purpose"], trial["tokens"]) for trial in screened] == [("search", 0)] * 6

    page = asyncio.run(select_documents(hyperagents.load(workplace.out).objects, Bucket(workplace.out), False))
    drafts = page["edit/1"]["drafts"]
    assert [(d["isKept"], d["result"]["fixed"], d["result"]["broke"]) for d in drafts] == [(False, 1, 1), (True, 2, 0)]
    assert "+brick cloud drum" in drafts[0]["diff"]["head"]


def test_a_pasted_task_is_no_gain_and_the_best_draft_is_kept(workplace, provider):
    pasted = "apple brick cloud\n" + "\n".join(map(PHRASE.format, WORDS[3:]))
    proposals = [pasted, "apple brick cloud drum", "apple"]
    child, asked, prompt = evolved(workplace, provider, proposals)
    assert "It fixed 0 and broke 0" in asked[1]
    assert "3 more pasted" in asked[1]
    assert (len(asked), prompt) == (3, proposals[1])
    assert "Try 3" not in child["summary"]


def test_at_the_edits_limit_a_draft_that_did_worse_is_not_scored(workplace, provider):
    limited = {"metaAgent": {"method": "Reflection", "limits": {"tokens": 700}}}
    child, asked, _ = evolved(workplace, provider, ["apple", "never asked for"], **limited)
    assert (child["outcome"], child["spend"]["tokens"], len(asked)) == ("NoGain", 700, 1)
    assert "fixed 0 and broke 2" in child["message"]
    assert not [trial for trial in workplace.trials() if trial["agent"] == 1]
