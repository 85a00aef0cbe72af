"""What `hyperagents eval --editor` found, read from its finished Evaluations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from hyperagents.api.base import ApiModel
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.spend import Spend
from hyperagents.api.verdict import VerdictResult
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.archive.trials import require_graded
from hyperagents.client.evaluations import Unfinished
from hyperagents.client.wording import whose
from hyperagents.verdict.editor_interval import FEWEST_CHILDREN
from hyperagents.verdict.editors import Contest, Trials, judge, never_answers

Outcome = Literal["Scored", "NoChange", "Broken", "Unscored"]


class Child(ApiModel):
    number: int
    outcome: Outcome
    gain: float | None = None
    """Its validation score minus the seed's. 0 if it is broken or unchanged, and None if it is `Unscored`."""
    message: str
    summary: str | None
    commit: str | None
    transcript: str | None
    """The key of its edit's transcript in the archive."""
    edit_spend: Spend


class EditorResult(ApiModel):
    gain: float
    """The mean of its children's gains."""
    imp_at_k: float
    """The best child's gain."""
    children: list[Child]


class EditorsCompared(ApiModel):
    generation: int
    result: VerdictResult
    difference: float
    """`editor.gain` minus `seedEditor.gain`."""
    low: float
    high: float
    editor: EditorResult
    seed_editor: EditorResult
    children: int
    """How many each editor made."""
    seed_score: float
    tasks: int
    cautions: list[str]
    spend: Spend
    test_looks: int
    evaluations: list[str]


@dataclass(frozen=True)
class _Loaded:
    child: Child
    trials: Trials | None
    """None for a child that is left out."""


async def compare_editors(
    objects: RunObjects, store: Store, agent: int, found: Sequence[Evaluation]
) -> EditorsCompared:
    prepared = objects.run.status.prepared
    assert prepared
    seed = await _trials(objects, store, [each for each in found if not each.spec.child])
    by_child: dict[tuple[int, int], list[Evaluation]] = defaultdict(list)
    for each in found:
        if each.spec.child:
            by_child[each.spec.generation, each.spec.child.number].append(each)
    made: dict[int, list[_Loaded]] = {agent: [], 0: []}
    for (editor, number), evaluations in by_child.items():
        made[editor].append(await _load(objects, store, number, evaluations, seed))
    counted = {editor: [each.trials for each in children if each.trials] for editor, children in made.items()}
    for editor, children in counted.items():
        if len(children) < FEWEST_CHILDREN:
            raise Unfinished(f"too few are left to compare: {_left_out(editor, made[editor])}. Raise --children")
    judged = judge(Contest({name: prepared.domain(name).weight for name in seed}, seed, counted[agent], counted[0]))
    cautions = [caution for editor, children in made.items() for caution in _cautions(editor, children)]
    if skipped := [domain.name for domain in prepared.searched if domain.name not in seed]:
        cautions.append(f"these domains have too few validation tasks, and are left out: {', '.join(skipped)}")
    return EditorsCompared(
        generation=agent,
        result=judged.result,
        difference=round(judged.difference, 6),
        low=round(judged.low, 6),
        high=round(judged.high, 6),
        editor=_result(made[agent], judged.ours),
        seed_editor=_result(made[0], judged.seeds),
        children=len(made[0]),
        seed_score=round(judged.seed_score, 6),
        tasks=sum(map(len, seed.values())),
        cautions=cautions,
        spend=sum((each.status.spend for each in found), Spend()),
        test_looks=objects.run.status.looks.count,
        evaluations=[each.name for each in found],
    )


async def _trials(objects: RunObjects, store: Store, evaluations: Sequence[Evaluation]) -> Trials:
    trials = {}
    for each in evaluations:
        (series,) = each.series(each.status.child_to_score or objects.lineage(0)[0], "validation")
        trials[each.spec.domain] = await require_graded(store, series, range(each.status.splits["validation"].total))
    return trials


async def _load(
    objects: RunObjects, store: Store, number: int, evaluations: Sequence[Evaluation], seed: Trials
) -> _Loaded:
    first, trials = evaluations[0].status, seed
    assert first.child
    assert first.edit
    outcome: Outcome
    if failed := next((each.status for each in evaluations if each.status.phase == "Unscored"), None):
        outcome, message = first.child.outcome or ("Broken" if failed.broken else "Unscored"), failed.message
    elif never_answers(own := await _trials(objects, store, evaluations)) and not never_answers(seed):
        outcome, message = "Broken", "it gave no usable answer to any task"
    else:
        outcome, message, trials = "Scored", "", own
    child = Child(
        number=number,
        outcome=outcome,
        message=message,
        summary=first.child.summary,
        commit=first.child.commit,
        transcript=first.edit.finished_job and layout.edit_transcript(first.edit.finished_job),
        edit_spend=first.edit.spend,
    )
    return _Loaded(child, None if outcome == "Unscored" else trials)


def _result(made: Sequence[_Loaded], gains: Sequence[float]) -> EditorResult:
    rounded = (round(gain, 6) for gain in gains)
    children = [each.child.but(gain=next(rounded)) if each.trials else each.child for each in made]
    return EditorResult(gain=round(fmean(gains), 6), imp_at_k=round(max(gains), 6), children=children)


def _cautions(editor: int, made: Sequence[_Loaded]) -> Iterator[str]:
    if left_out := _left_out(editor, made):
        yield left_out
    if not any(each.child.outcome == "Scored" for each in made):
        first = next(each.child for each in made if each.trials)
        yield f"every child of {whose(editor)} was broken or unchanged. Child {first.number}: {first.message}"


def _left_out(editor: int, made: Sequence[_Loaded]) -> str | None:
    if not (lost := [each.child for each in made if not each.trials]):
        return None
    share = f"{len(lost)} of the {len(made)} children of {whose(editor)}"
    return f"{share} could not be made or scored, and are left out. Child {lost[0].number}: {lost[0].message}"
