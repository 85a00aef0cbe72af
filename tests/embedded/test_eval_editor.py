"""`hyperagents eval --editor` on a text agent, whose editor is its `editor.md`."""

import json

import pytest

import hyperagents
from hyperagents.archive.history import History
from support.manifests import ANSWERS, BUDGET, TRAIN_ONLY, documents
from support.provider import is_probe, replying

pytestmark = pytest.mark.in_process
BETTER, LATER = "Teach the agent what parity is.", "Found later in the run."
WRONG = {"odd": "even", "even": "odd"}


def files(**texts):
    return replying("stop", "".join(f'\n<file name="{name}.md">\n{text}\n</file>' for name, text in texts.items()))


def a_run(provider, **spec):
    return documents(
        agent={"prompt.md": "Guess."},
        agent_spec={"editorPaths": ["editor.md"]},
        budget=BUDGET,
        models={"meta": provider.model("meta"), "task": provider.model("task")},
        search={"metaAgent": {"method": "Reflection"}},
        verdict={"controls": []},
        **spec,
    )


def script(provider):
    """The seed's editor writes a better editor, and a prompt that helps nothing. The better one solves every task."""

    def answer(request):
        first, last = (request["messages"][n]["content"] for n in (0, -1))
        if is_probe(request):
            return None
        if request["model"] == "task":
            return replying("stop", ANSWERS[last] if "KNOWS PARITY" in first else WRONG[ANSWERS[last]])
        return files(prompt="KNOWS PARITY") if BETTER in first else files(prompt=LATER, editor=BETTER)

    provider.fault_for = answer


def test_it_finds_the_better_editor_pays_once_and_leaves_the_run_as_it_was(workplace, provider):
    script(provider)
    before = workplace.run(a_run(provider))
    provider.requests.clear()
    calls_before = len(provider.calls)
    tokens_before, asked = provider.tokens, ("eval", "out", 1, "--editor", "--children", 3)
    scripted = provider.fault_for

    def until_the_key_expires(request):
        if sum(each["model"] == "meta" for each in provider.requests) >= 3:
            provider.key = "a new one"  # from the next request on
        return scripted(request)

    provider.fault_for = until_the_key_expires
    assert "the same command goes on from there" in " ".join(workplace.command(*asked, code=3).split())
    provider.fault_for, provider.key = scripted, None

    said = workplace.command(*asked, "-o", "json")
    found = json.loads(said[said.index("{") :])
    assert (found["result"], found["difference"], 0 < found["low"] < 1, found["tasks"]) == ("Improved", 1, True, 4)
    assert [(found[each]["gain"], found[each]["impAtK"]) for each in ("editor", "seedEditor")] == [(1, 1), (0, 0)]

    paid = (call["last"]["content"] for call in provider.calls[calls_before:] if call["model"] == "meta")
    openings = [each for each in paid if "<instructions>" in each]
    assert sorted(BETTER in each for each in openings) == [False] * 3 + [True] * 3
    assert not any(LATER in each or "KNOWS PARITY" in each or "number 004" in each for each in openings)
    assert not any(f"number {n:03}" in str(provider.requests) for n in range(8, 16))  # the test split

    after, run = workplace.get(), hyperagents.load(workplace.out)
    assert [each["status"] for each in after.generations] == [each["status"] for each in before.generations]
    assert all(after.status[field] == before.status[field] for field in ("best", "verdict", "looks", "children"))
    cost = json.loads(workplace.command("cost", "out", "-o", "json"))
    probes = sum(call["usage"]["total_tokens"] for call in provider.probes)
    assert cost["byPurpose"]["evaluations"] == found["spend"]
    assert provider.tokens - tokens_before - probes <= found["spend"]["tokens"] <= provider.tokens - tokens_before
    assert cost["total"]["tokens"] == provider.tokens
    ours = [row["agent"] for row in run.trials().to_pylist() if row["evaluation"] in found["evaluations"]]
    assert ours == [0] * 4 + [None] * 24
    workplace.command("verify", "out")

    requests, said = len(provider.requests), " ".join(workplace.command(*asked).split())
    assert "Improved: the mean gain of agent 1's editor minus the seed's is +1.000" in said
    assert ("imp@3" in said, len(provider.requests)) == (True, requests)
    assert "is the seed's, so there is nothing to compare; name one that changed it, such as 1" in " ".join(
        workplace.command("eval", "out", "seed", "--editor", code=2).split()
    )


def test_a_child_with_an_agents_files_differs_from_it_in_more_than_its_commits_time(workplace, provider):
    script(provider)
    workplace.run(a_run(provider))
    workplace.command("eval", "out", 1, "--editor", "--children", 3)
    run, folder = hyperagents.load(workplace.out), workplace.folder / "history"
    children = [each.status.child.commit for each in run.objects.evaluations if each.status.child]
    folder.mkdir()
    with History(folder) as history:
        run.read(lambda objects, store: history.load(store, [*objects.lineage(1), *children]))
        agent, *made = (
            history.git.log("-1", "--format=%T|%P|%B", each) for each in (run.objects.lineage(1)[-1], *children)
        )
    assert sum(each.split("|")[:2] == agent.split("|")[:2] for each in made) == 3
    assert len({agent, *made}) == 7


def test_a_run_without_validation_is_refused_before_anything_is_paid_for(workplace, provider):
    script(provider)
    workplace.run(a_run(provider, table=TRAIN_ONLY, generations=0))
    requests = provider.serial
    assert "validation split" in " ".join(workplace.command("eval", "out", 0, "--editor", code=2).split())
    assert provider.serial == requests


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--editor", "--split", "test"], "leave out --split"),
        (["--editor", "--data", "new.csv", "--model", "other"], "leave out --data and --model"),
        (["--editor", "--repeats", "2", "--domain", "parity"], "leave out --repeats and --domain"),
        (["--children", "5"], "add --editor"),
        (["--editor", "--children", "2"], "--children"),
    ],
)
def test_flags_that_do_not_apply_are_refused(workplace, flags, said):
    assert said in " ".join(workplace.command("eval", "out", 1, *flags, code=2).split())
