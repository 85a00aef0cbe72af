"""What a successor inherits, and how its search goes on from there."""

import asyncio

import pytest

from hyperagents.api.generation import Generation, GenerationSpec, GenerationStatus
from hyperagents.api.inheritance import EditorCredit, Inheritance, InheritedAgent, Origin
from hyperagents.api.progress import Reason
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout, legacy, succession
from hyperagents.archive.earlier_data import under_our_names
from hyperagents.archive.history import History
from hyperagents.archive.legacy import stamp_of
from hyperagents.archive.line import read_line
from hyperagents.archive.tree import File
from hyperagents.client.cluster.prune import Archives
from hyperagents.inputs.past import fitted
from hyperagents.records.ancestry import Ancestor, Ancestry, KnownTable
from hyperagents.records.line import Line
from hyperagents.records.orders import EditOrder, Memo, Tried
from hyperagents.records.past import Past, PastEdit, PastNote, PastScore
from hyperagents.records.task import Task
from hyperagents.search.inventory import Inventory
from hyperagents.search.legacy import left_by
from hyperagents.search.paper import Paper
from hyperagents.search.policy import Population
from hyperagents.verdict.known_rows import KnownRows
from hyperagents.verdict.units import group_links
from support.manifests import run_document
from support.world import World

PROVEN = EditorCredit(version="proven", children=20, gained=15, paid=10)
POOR = EditorCredit(version="poor", children=20, gained=0, paid=40)


class Successor(World):
    """Besides its seed it inherits a worse agent, a better one and an editor."""

    def __init__(self, earlier_children=7, **spec):
        super().__init__(**spec)
        self.quality = lambda index: {0: 0.5, 1: 0.2, 2: 0.8, 3: 0.5}.get(index, 0.3)
        origins = [Origin(run="a", index=4), Origin(run="a", index=5)]
        origins.append(Origin(run="a", index=6, is_editor_only=True, credit=PROVEN))
        agents = [
            InheritedAgent(origin=each, earlier_commit="e", commit=str(n), tree=str(n), editor=editor)
            for n, (each, editor) in enumerate(zip(origins, ("poor", "poor", "proven"), strict=True), 1)
        ]
        seed = Origin(run="a", index=3, credit=POOR)
        self.inheritance = Inheritance(seed=seed, agents=agents, earlier_children=earlier_children, first_seed="f")

    def good_result(self, order):
        result = super().good_result(order)
        if not result.prepared:
            return result
        return result.but(prepared=result.prepared.but(inheritance=self.inheritance, seed_editor="poor"))

    @property
    def edits(self):
        return [order.work for order in self.orders.values() if isinstance(order.work, EditOrder)]


@pytest.mark.parametrize("selection", ["Climb", "Chain", "Pareto", "Clade", "ScoreChildProportional"])
def test_the_search_goes_on_from_the_inherited_agents(selection):
    search = {"parentSelection": {"type": selection}, "editorSelection": "Gain"}
    search |= {"screening": {"tasks": 3}} if selection in ("Climb", "Chain") else {}
    world = Successor(generations=2, parallelism=2, search=search).play()
    status = world.status
    assert (status.phase, status.children, status.finished, status.inherited) == ("Succeeded", 2, 2, 3)
    assert (status.best.generation, status.verdict.children) == (2, 2)
    assert not any("a person" in each for each in status.verdict.cautions)
    assert [(edit.index, edit.iterations_left) for edit in world.edits] == [(4, 1), (5, 0)]
    assert {edit.parent for edit in world.edits} <= {0, 2, 4}
    assert [world.generations[index].status.made_by for index in (4, 5)] == ["proven", "proven"]
    assert all(edit.earlier_index == 5 for edit in world.edits if edit.parent == 2)
    assert all(each.index > 3 for edit in world.edits for each in edit.tried)


def test_an_inherited_editor_does_not_take_the_place_of_the_seed():
    world = Successor(generations=0)
    world.quality = lambda index: 0.5
    assert (world.play().outcomes, world.status.best.generation) == (["Scored"] * 4, 0)


def test_a_successors_agents_are_restored_from_its_archive():
    world = Successor(generations=2).play()
    before, started = {index: each.status for index, each in world.generations.items()}, list(world.started)
    world.generations.clear()
    world.play()
    assert ({index: each.status for index, each in world.generations.items()}, world.started) == (before, started)


def test_edits_aim_at_other_tasks_than_in_the_earlier_run():
    def aim(earlier_children):
        (edit,) = Successor(earlier_children, search={"screening": {"tasks": 3}}).play().edits
        return edit.aim["parity"]

    assert (aim(0), aim(2)) == ((9, 12), (15, 18))


def test_a_successor_waits_for_the_earlier_run_and_says_what_holds_it_up():
    earlier, world = World(name="earlier"), World(continues={"run": "earlier"})
    earlier.location, world.find = "elsewhere", lambda *_: earlier
    earlier.reconcile()
    world.gateway = True
    world.reconcile()
    assert (world.status.phase, world.status.condition("Waiting").reason) == ("Pending", "EarlierRunUnfinished")
    assert (world.gateway, world.started) == (False, [])

    earlier.end(earlier.running[0], earlier.problem(Reason.KEY_MISSING))
    earlier.reconcile()
    world.reconcile()
    assert world.status.phase == "Stalled"
    assert "the run earlier is Stalled (mend it); fix that and let it finish" in world.status.message


def test_the_summary_is_out_of_date_after_a_quarantine_or_more_children():
    world = World().play()
    stamps = [stamp_of(world.run)]
    for change in ({"steering": {"quarantine": [1]}}, {"generations": 2}):
        world.edit(**change)
        stamps.append(stamp_of(world.play().run))
    assert len(set(stamps)) == 3


def test_a_long_line_keeps_its_first_run_and_its_latest(monkeypatch):
    monkeypatch.setattr(succession, "MOST_RUNS", 3)
    world = World(generations=0).play()
    world.files["commits/0.bundle"] = b"seed"
    for name in "abcde":
        asyncio.run(succession._copy_line(world, world.run.but(metadata=world.run.metadata.but(name=name)), world))
    line: Line = asyncio.run(read_line(world))
    assert [each.name for each in line.runs] == ["a", "d", "e"]


async def test_joined_bundles_hold_a_lineage_whose_edits_undo_each_other(tmp_path):
    world, commits, text = World(), [], "".join(f"Rule {n}.\n" for n in range(200))
    trees = [{"prompt.md": File((text + ending).encode())} for ending in ("", "a", "b", "a", "c", "a", "d")]
    with History(tmp_path / "written") as history:
        for tree in trees:
            parent = commits[-1] if commits else None
            commits.append(history.commit(tree, parent, ""))
            await history.save(world, commits[-1], parent)
    first, *others = map(layout.bundle, commits)
    with History(tmp_path / "read") as history:
        await history.load_bundles(world, [first, await legacy._join(world, others, world)], only_to_read=True)
        assert list(map(history.tree, commits)) == trees


def test_nothing_of_a_quarantined_agent_is_left_not_even_its_editor():
    def agent(index, parent, score, editor, made_by):
        status = GenerationStatus(outcome="Scored", score=score, commit=f"c{index}", editor=editor, made_by=made_by)
        spec = GenerationSpec(run="a", index=index, parent=parent)
        return Generation(metadata={"name": f"a-{index}"}, spec=spec, status=status)

    agents = [agent(0, None, 0.1, "first", None), agent(1, 0, 0.9, "bad", "first"), agent(2, 0, 0.5, "bad", "bad")]
    leaders, editors = left_by("a", Paper("Best", 0), Population([], Inventory(agents), quarantined=frozenset({1})))
    assert [(each.commit, each.editor_commit) for each in leaders] == [("c2", "c0"), ("c0", None)]
    assert [each.origin.credit.version for each in editors] == ["first"]


def test_editors_are_told_only_of_tasks_that_are_in_train_now():
    texts = ["my card was stolen in the night", "where is my refund", "how do I close the account for good"]
    before = [Task(str(n), {"text": text}, "label") for n, text in enumerate(texts)]
    now = [Task("new", {"text": texts[2]}, "label"), Task("fixed", {"text": texts[1]}, "corrected")]
    held_out = [Task("t", {"text": "the courier left the parcel in the rain"}, "label")]
    notes = ["'Card was STOLEN in the' means fraud", "A hint said: left the parcel in the...", *texts[1:]]
    scores = [PastScore(domain="d", position=n, task=str(n), before=0, after=1) for n in range(3)]
    edit = PastEdit(tried=Tried(index=1, summary=texts[0]), memo=Memo(summary=texts[0]), scores=scores)
    past = Past(edits=[edit], notes=[PastNote(index=1, text=text) for text in notes])

    past, withheld = fitted(past, {"d": before}, {"d": now}, held_out)
    assert ([each.text for each in past.notes], withheld) == (texts[1:], 3)
    assert [(each.position, each.task) for each in past.edits[0].scores] == [(0, "new")]
    assert b"stolen" not in past.encode()


@pytest.mark.parametrize(("status", "kept"), [({}, {"home/a"}), ({"prepared": {"seedCommit": "0"}}, set())])
def test_prune_keeps_the_earlier_archive_until_its_successor_has_begun(status, kept):
    run = {"spec": {"continues": {"archive": "home/a"}}, "status": status}
    assert Archives("home", None, lambda: [run])._in_use() == kept


def test_a_quote_is_found_in_a_script_without_spaces():
    held_out = [Task("t", {"text": "快递员把我的包裹留在了雨里"}, "label")]
    past = Past(notes=[PastNote(index=1, text=text) for text in ("提示说包裹留在了雨里是物流问题", "退款归财务")])
    assert [each.text for each in fitted(past, {}, {}, held_out)[0].notes] == ["退款归财务"]


def test_a_renamed_domain_still_knows_the_groups_that_were_learned_from():
    def spec(name):
        return EvolutionRun.model_validate(run_document(domain={"name": name, "type": "traces"})).spec

    turn = Task("1", {"text": "a later turn"}, group="conversation")
    table = KnownTable(domain="old", rows={}, groups={"train": group_links(turn)})
    ancestry = under_our_names(
        Ancestry(ancestors=[Ancestor(run="a", looks=1, tables=[table])]), spec("new"), spec("old")
    )
    assert KnownRows(ancestry, "new").learned([turn], []) == [True]
