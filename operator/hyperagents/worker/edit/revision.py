"""The loop of the method `Reflection` in a run with drafts: propose, try, revise, and keep the best draft."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from hyperagents.archive import transcripts
from hyperagents.archive.tree import File, Tree
from hyperagents.domain import AgentFailure
from hyperagents.records.draft import Draft, DraftResult
from hyperagents.worker.edit.child import candidate_of
from hyperagents.worker.edit.context import Edit
from hyperagents.worker.edit.drafts.choice import places_of
from hyperagents.worker.edit.drafts.session import Refusal
from hyperagents.worker.edit.drafts.wording import TASKS_SHOWN, as_line, summary

MOST_DRAFTS = 3
FOLLOW_UP = """\
Your draft was tried: {summary}

## Failed trials
The draft's own, beginning with those that it broke.
{trials}

If you see a general fix, say briefly what you change now, and give the whole new text of each file that changes,
between the same tags. Otherwise give no file. The best draft is kept."""


@dataclass(frozen=True)
class Proposal:
    texts: Mapping[str, str]
    """The new text of each file that differs from the parent's."""
    words: str
    """What the model said of it, and of the proposals that led to it."""


Revise = Callable[[Proposal, str], Awaitable[Proposal | None]]
"""Tells the model how a proposal did. Returns None if the model has no usable revision."""


def with_texts(tree: Tree, texts: Mapping[str, str]) -> Tree:
    new = {
        name: replace(tree.get(name, File(b"")), content=text.encode(errors="replace")) for name, text in texts.items()
    }
    return tree | new


async def best_draft(edit: Edit, first: Proposal, revise: Revise) -> Proposal:
    """Each round sends the briefing again, so the loop ends at a clear gain, or once a revision is no better."""
    if not (draft := await _tried(edit, first)):
        return first
    best = first
    for _ in range(MOST_DRAFTS - 1):
        result = _result(draft)
        if result.is_partial or _is_good_enough(result) or edit.drafts.left < len(places_of(draft.positions)):
            break
        try:
            revised = await revise(best, _follow_up(result))
        except AgentFailure:  # such as at the edit's limit
            break
        if not (revised and (newer := await _tried(edit, revised)) and _is_better(_result(newer), result)):
            break
        best, draft = revised, newer
    edit.notes.append((transcripts.KEPT, f"{best.words}\nThis was draft {draft.number}: {summary(_result(draft))}"))
    return best


def why_no_gain(drafts: Sequence[Draft]) -> str | None:
    """Why the draft that the loop kept is not worth scoring, if it did worse than its parent by both measures."""
    result = next((draft.result for draft in drafts if draft.is_kept), None)
    if not result or result.is_partial or (result.gain or 0) >= 0 or len(result.fixed) > len(result.broke):
        return None
    return f"its best draft fixed {len(result.fixed)} and broke {len(result.broke)} of {len(result.tasks)} train tasks"


async def _tried(edit: Edit, proposal: Proposal) -> Draft | None:
    if not edit.drafts.limit:
        return None
    files = await candidate_of(edit, with_texts(edit.start, proposal.texts))
    if files.tree == edit.parent:  # at most the editor's own instruction has changed
        return None
    try:
        return await edit.drafts.try_out(files)
    except Refusal as refusal:
        edit.notes.append(("stopped", f"A draft was not tried: {refusal}."))
        return None


def _result(draft: Draft) -> DraftResult:
    assert draft.result
    return draft.result


def _is_good_enough(result: DraftResult) -> bool:
    """Whether its lead is more than one standard error of a sign test, or no failure is left to learn from."""
    fixed, broke = len(result.fixed), len(result.broke)
    is_clear = (result.gain or 0) > 0 and fixed - broke > math.sqrt(fixed + broke)
    return is_clear or all(task.score == 1 and not task.pasted for task in result.tasks)


def _is_better(result: DraftResult, best: DraftResult) -> bool:
    return not result.is_partial and (result.gain or 0, result.score or 0) > (best.gain or 0, best.score or 0)


def _follow_up(result: DraftResult) -> str:
    wrong = sorted((task for task in result.tasks if task.score < 1), key=lambda task: task not in result.broke)
    return FOLLOW_UP.format(summary=summary(result), trials="\n".join(map(as_line, wrong[:TASKS_SHOWN])) or "None.")
