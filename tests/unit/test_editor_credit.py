"""Editor versions on the real driver: what an edit to the editor alone inherits, and what each version earns."""

import random
from dataclasses import replace

import pytest

from hyperagents.agents.built_in import shipped
from hyperagents.agents.editor_files import editor_version, task_files_digest, with_editor_of
from hyperagents.api.base import BadInput
from hyperagents.api.run import EvolutionRun
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.tree import text_files
from hyperagents.client.editors import editor_rows, mean_gain
from hyperagents.inputs.seed import built_in, completed
from hyperagents.search.credit import Gain
from hyperagents.search.presets import PRESETS
from support.editor_world import EditorWorld, Files
from support.manifests import agent_files, run_document

CHAIN = {"parentSelection": {"type": "Chain"}, "screening": {"tasks": 10}}
BEST = {"parentSelection": {"type": "Best"}}
TASK_AGENT = {"task_agent.py": agent_files()["task_agent.py"]}


def edits(*steps):
    """A number is added to the task agent's skill, a new name replaces the editor, and an outcome is a failure."""

    def script(index, start):
        if (step := steps[index - 1]) in ("NoChange", "Broken"):
            return step
        return (
            replace(start, editor=step)
            if isinstance(step, str)
            else Files(start.skill + step, start.editor, str(index))
        )

    return script


def played(*steps, **spec):
    return EditorWorld(edits(*steps), **{"generations": len(steps)} | spec).play()


def rows_of(world):
    return {row.editor: row for row in editor_rows(RunObjects(world.run, list(world.generations.values()), []))}


def test_a_search_that_scores_further_pays_only_for_the_agent_that_made_the_task_agent():
    clade = {"parentSelection": {"type": "Clade", "expansion": 0.15}}
    world = played(
        "second", "third", "fourth", search=clade, parallelism=2, sizes={"train": 80, "validation": 80, "test": 0}
    )
    assert len({each.status.stages for each in world.generations.values()}) == 1
    assert world.generations[0].status.stages > 1
    assert all(work.twin for index in (1, 2, 3) for work in world.scoring_of(index))


@pytest.mark.parametrize(
    "search", [BEST, CHAIN, BEST | {"racing": {}}, BEST | {"ensemble": {}}, PRESETS["code"], PRESETS["prompt"]]
)
def test_an_edit_to_the_editor_alone_inherits_everything_and_wins_the_tie(search):
    world = played(0.3, "second", search=search)
    child = world.generations[2]
    parent = world.generations[child.spec.parent].status
    assert (child.status.outcome, child.status.domains, child.status.score) == ("Scored", parent.domains, parent.score)
    assert child.status.members == parent.members
    assert {work.twin for work in world.scoring_of(2) if work.purpose == "search"} == {parent.commit}
    if "screening" not in search:  # which tries the parent before the edit is made
        assert child.status.spend == child.status.edit.spend
    assert (world.status.best.generation, child.status.editor, child.status.made_by) == (2, "second", "first")


def test_it_makes_a_chain_no_longer_and_passes_its_editor_on():
    world = played(0.2, "second", 0.2, "third", 0.2, search=CHAIN)
    assert [each.spec.parent for each in world.generations.values()] == [None, 0, 1, 2, 3, 4]
    assert [each.status.score is not None for each in world.generations.values()] == [True, *[False] * 4, True]
    assert world.generations[world.status.best.generation].status.editor == "third"
    gained = world.generations[5].status.score - world.generations[0].status.score
    rows = rows_of(world)
    assert rows["third"].gain == pytest.approx(gained / 3), "the three links share their chain's gain"
    assert rows["first"].gain == rows["second"].gain == pytest.approx(gained / 3 / 2)


def test_it_neither_uses_up_patience_nor_renews_it():
    steps = [0.3, "NoChange", "second", "third", "NoChange", 0.3]
    world = played(*steps, search=BEST | {"patience": 2})
    assert (world.status.finished, world.status.best.generation) == (5, 4)


def test_testing_it_after_its_parent_is_no_new_look():
    world = played(0.3, "second", search=BEST, generations=1)
    world.edit(generations=2)
    verdict = world.play().status.verdict
    assert (verdict.generation, verdict.test_looks) == (2, 1)
    assert {work.twin for work in world.scoring_of(2)} == {"1"}


def test_a_best_agent_with_the_seeds_task_agent_waits_for_the_seeds_test():
    world = EditorWorld(edits("second"), generations=1)
    at_once = []
    world.play(lambda work: at_once.append(len(world.running)))
    assert (max(at_once), world.status.verdict.generation, world.status.verdict.difference) == (1, 1, 0)
    assert world.status.verdict.objections == ["no child beat the seed, and agent 1 differs from it only in its editor"]


def test_a_failed_edit_is_no_gain_and_a_loss_is_shown():
    world = played("second", 0.3, "Broken", -0.2, "NoChange", search=BEST)
    scores = [each.status.score for each in world.generations.values()]
    first, second = rows_of(world).values()
    assert (first.first_agent, first.children, first.gain) == (0, 1, 0)
    assert (second.first_agent, second.children) == (1, 4)
    assert second.gain == pytest.approx((scores[2] - scores[1] + scores[4] - scores[2]) / 4)
    assert second.low < 0 < second.high
    assert second.spend.tokens == sum(world.generations[index].status.spend.tokens for index in (2, 3, 4, 5))


@pytest.mark.parametrize("children", [1, 2, 4, 10, 30])
def test_the_interval_holds_the_true_gain_of_an_editor_that_seldom_gains(children):
    chance, held = random.Random(children), 0
    for _ in range(200):
        amounts = [0.2 if chance.random() < 0.2 else chance.gauss(0, 0.02) for _ in range(children)]
        _, low, high = mean_gain([Gain(each, n) for n, each in enumerate(amounts)], max(map(abs, amounts)))
        held += low <= 0.04 <= high
    assert held >= 190


def test_a_steady_gain_is_told_from_none():
    assert mean_gain([Gain(0.02 + n % 3 / 100, n) for n in range(20)], 0.04)[1] > 0


def test_a_new_version_gets_turns_unless_it_is_quarantined():
    world = played("second", *["NoChange"] * 19, search=BEST | {"editorSelection": "Gain"}, generations=10)
    assert world.makers.count("second") >= 3
    assert "first" in world.makers[1:], "the parent has the second editor"
    world.edit(generations=20, steering={"quarantine": [1]})
    assert set(world.play().makers[10:]) == {"first"}


def test_by_default_the_parents_editor_makes_every_child():
    world = played("second", *[0.05] * 5)
    for child in list(world.generations.values())[1:]:
        assert (child.spec.editor_from, child.status.made_by) == (
            None,
            world.generations[child.spec.parent].status.editor,
        )


def spec_of(**agent):
    return EvolutionRun.model_validate(run_document(agent=agent)).spec


@pytest.mark.parametrize(
    ("files", "agent", "paths"),
    [
        (None, {}, ["meta_agent.py", "editor/**"]),
        (None, {"editorPaths": []}, []),
        (TASK_AGENT, {}, ["meta_agent.py", "agentkit/**", "editor/**"]),
        (TASK_AGENT | {"helper.py": "import agentkit.llm", "editor/mine.py": ""}, {}, ["meta_agent.py"]),
        (agent_files(), {}, []),
        (agent_files(), {"editorPaths": ["meta_agent.py"]}, ["meta_agent.py"]),
    ],
)
def test_the_built_in_editor_names_its_own_files_but_no_shared_helper(files, agent, paths):
    seed = (
        completed(text_files(files), "mine", spec_of(**agent))
        if files
        else completed(built_in(), None, spec_of(**agent))
    )
    assert list(seed.editor_paths) == paths


def test_a_copy_of_the_built_in_seed_has_its_editor_paths():
    copy = built_in() | text_files({"prompt.md": "My own prompt."})
    assert list(completed(copy, "mine", spec_of()).editor_paths) == ["meta_agent.py", "editor/**"]


@pytest.mark.parametrize(
    ("tree", "path"),
    [(built_in(), "agentkit/llm.py"), (built_in(), "task_agent.py"), (text_files({"prompt.md": "x"}), "*.md")],
)
def test_a_seed_whose_task_agent_needs_an_editors_file_is_refused(tree, path):
    with pytest.raises(BadInput, match=r"editorPaths: the task agent needs \S+, and trials never see"):
        completed(tree, None, spec_of(editorPaths=[path]))


def test_an_editor_moves_to_another_parent_only_if_its_helpers_are_the_same_there():
    paths, ours = ["meta_agent.py", "editor/**"], built_in()
    theirs = ours | text_files({"editor/notes.md": "Read more.", "prompt.md": "Theirs."})
    mixed = with_editor_of(theirs, ours | text_files({"editor/old.md": ""}), spec_of(), paths)
    assert editor_version(mixed, paths) == editor_version(theirs, paths) != editor_version(ours, paths)
    assert task_files_digest(mixed, paths) == task_files_digest(ours, paths) != task_files_digest(theirs, paths)
    assert with_editor_of(theirs | {"agentkit/loop.py": shipped()["ensemble.py"]}, ours, spec_of(), paths) is None
