"""The commands, Python and the page say the same about drafts, pasted tasks and editors."""

import json

import pytest

import hyperagents
from support.edited_run import edited_run

pytestmark = pytest.mark.in_process


def test_drafts_pasted_tasks_and_editors_are_shown_alike_everywhere(workplace, provider):
    workplace.run(edited_run(provider, parents="Seed"))
    run = hyperagents.load(workplace.out)
    trials, agents = run.trials().to_pylist(), run.agents().to_pylist()

    cost = json.loads(workplace.command("cost", "out", "-o", "json"))
    on_drafts = sum(trial["tokens"] for trial in trials if trial["edit"] == 2)
    assert [each["drafts"]["tokens"] for each in cost["agents"]] == [0, 0, on_drafts]
    on_editors = sum(call["usage"]["total_tokens"] for call in provider.calls if call["model"] == "meta")
    assert cost["byPurpose"]["edits"]["tokens"] == on_editors + on_drafts > on_editors
    assert f"includes their drafts, which took {on_drafts:,} tokens" in workplace.command("cost", "out")

    seeds, second = (each["editor"] for each in run.editors().to_pylist())
    assert [(each["made_by"], each["inherits_from"]) for each in agents] == [(None, None), (seeds, 0), (second, None)]
    tree = workplace.command("tree", "out")
    assert "made by agent 1's editor; has 1 train task pasted in" in tree
    assert "changed its editor; it changed only" not in tree
    assert "made by agent 1's editor, not by its parent's" in workplace.command("diff", "out", "2")

    assert [(each["agent"], each["split"]) for each in trials if each["agent"] and each["pasted"]] == [(2, "train")]
    train = json.loads(workplace.command("scores", "out", "2", "-o", "json"))["domains"]["parity"]["train"]
    assert (train["score"], train["pasted"], train["score_without_pasted"]) == (0.75, 1, pytest.approx(2 / 3))
