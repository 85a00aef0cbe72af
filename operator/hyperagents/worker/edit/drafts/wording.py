"""What an editor is told about drafts: that it can try them, and how one did."""

import json

from hyperagents.agents.variables import TRY_DRAFT
from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.api.spec import RunSpec
from hyperagents.records.draft import Draft, DraftResult, TriedTask

ABOUT_DRAFTS = """\
Try your change before you stop. `try-draft [--count N] [--task ID]... [--json]`, on your PATH and at `${variable}`,
scores the repository as it is now on train tasks, with the task model and the real grader, and shows what it fixed and
broke. By default it takes tasks that your parent fails and tasks that it passes. You have {trials} trials, one for each
task of a draft. They are paid from this edit's spending limit, and their time is not counted. It may take minutes; if
your shell gives up, run it again, at no further cost. Running the task agent yourself would ask the wrong model."""
TASKS_SHOWN, SHOWN_CHARACTERS = 10, 400


def about_drafts(spec: RunSpec) -> str:
    """A paragraph for the briefing. Empty if the run has no drafts."""
    return ABOUT_DRAFTS.format(variable=TRY_DRAFT, trials=trials) if (trials := spec.search.draft_trials) else ""


def as_json(draft: Draft, left: int) -> Json:
    result = draft.result
    assert result
    return {
        "draft": draft.number,
        "score": result.score,
        "parentScore": result.parent_score,
        "gain": result.gain,
        "tokens": result.spend.tokens,
        "usd": result.spend.usd,
        "trialsLeft": left,
        "problem": result.problem,
        "dropped": result.dropped,
        "tasks": [task.model_dump(exclude=set() if task.conversation else {"conversation"}) for task in result.tasks],
    }


def as_text(draft: Draft, left: int) -> str:
    result = draft.result
    assert result
    lines = [f"Draft {draft.number}: {summary(result)}"]
    if result.dropped:
        lines.append(f"These changes were not tried and will not be kept, since they may not be made: {result.dropped}")
    price = f" (${result.spend.usd:.4g})" if result.spend.usd else ""
    lines.append(f"It cost {result.spend.tokens:,} tokens{price}. Trials left: {left}.")
    if result.fixed:
        lines.append(f"\nFixed: {', '.join(task.id for task in result.fixed)}")
    # The tasks of a draft that does not start all have its problem as their feedback.
    wrong = [task for task in result.tasks if task.score < 1 and task.feedback != result.problem]
    others = [task for task in wrong if task not in result.broke]
    for title, tasks in (("Broke", [task for task in wrong if task in result.broke]), ("Wrong", others)):
        if tasks:
            lines += [f"\n{title}:", *map(as_line, tasks[:TASKS_SHOWN])]
        if len(tasks) > TASKS_SHOWN:
            lines.append(f"And {len(tasks) - TASKS_SHOWN} more. The same command with --json lists all, at no cost.")
    return "\n".join(lines)


def summary(result: DraftResult) -> str:
    if result.score is None:
        return f"it has no score, since {result.problem}."
    said = f"it scores {result.score:.3f} on {len(result.counted)} train tasks"
    if result.parent_score is not None:
        said += f", where the parent scores {result.parent_score:.3f}."
    elif not result.counted:
        said += "."
    else:
        said += f". The parent has not been scored on {sum(t.parent_score is None for t in result.counted)} of them."
    if any(task.parent_score is not None for task in result.tasks):
        said += f" It fixed {len(result.fixed)} and broke {len(result.broke)}."
    if result.gain is not None:
        said += f" That suggests {result.gain:+.3f} on all the tasks that the parent has tried."
    if pasted := len(result.tasks) - len(result.counted):
        said += f" It has the text of {pasted} more pasted into its files, and those do not count."
    if result.problem:
        said += f" Some tasks are missing, since {result.problem}." if result.is_partial else f" But {result.problem}"
    return said


def as_line(task: TriedTask) -> str:
    texts = {"answer": None if task.conversation else task.answer, "label": task.label, "feedback": task.feedback}
    shown: Json = {"conversation": task.conversation} if task.conversation else {}
    shown |= {name: shorten(text, SHOWN_CHARACTERS) for name, text in texts.items() if text}
    scores = {"score": task.score, "parent_score": task.parent_score}
    known = {name: round(score, 3) for name, score in scores.items() if score is not None}
    inputs = {"inputs": task.inputs} if task.inputs or not task.conversation else {}
    return json.dumps({"id": task.id} | inputs | shown | known, ensure_ascii=False)
