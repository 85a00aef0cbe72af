"""What the page shows of one agent, one task or one trial. Each text may be cut to a limit, for a saved page."""

import json
from collections.abc import Sequence
from typing import Any

from hyperagents.api.base import Json
from hyperagents.api.generation import Generation
from hyperagents.archive import layout, transcripts
from hyperagents.archive.drafts import load_drafts
from hyperagents.archive.store import Store
from hyperagents.client.wording import money, visible
from hyperagents.records.draft import Draft
from hyperagents.records.media import images_in, in_words
from hyperagents.records.task import SCENARIO, Task
from hyperagents.records.trial import TrialRecord
from hyperagents.viewer.data.conversation import conversation_detail

WHOLE = 2**62
"""The limit that cuts nothing."""
LONGEST_REASON, LONGEST_BRIEF = 4000, 300
DRAFT_TASK_CHARACTERS = 1000
"""About what one task of a draft takes in a saved page."""


def cut(text: str, limit: int) -> Json:
    """Keeps both ends, in whole lines where there are any."""
    if len(text) <= limit:
        return {"head": visible(text), "cut": 0, "tail": ""}
    head, tail = text[: limit // 2], text[len(text) - limit // 2 :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return {"head": visible(head), "cut": len(text) - len(head) - len(tail), "tail": visible(tail)}


async def edit_detail(agent: Generation, store: Store, limit: int) -> Json:
    async def text(key: str | None) -> str:
        return ((await store.get(key) if key else None) or b"").decode(errors="backslashreplace")

    commit, job = agent.status.commit, agent.status.edit.finished_job
    diff = await text(layout.patch(commit) if commit and agent.spec.index else None)
    transcript = await text(layout.edit_transcript(job) if job else None)
    drafts = await load_drafts(store, agent.spec.index) if agent.spec.index else []
    for_each_draft = limit // 3 // len(drafts) if drafts else 0
    limit -= for_each_draft * len(drafts)
    # The diff and the transcript each get half of the limit, plus whatever the other does not use.
    for_diff = max(limit // 2, limit - len(transcript))
    notes = transcripts.notes_left(transcript) if agent.status.left_notes else ""
    why = transcripts.last_words(transcript)
    return {
        "why": cut(transcripts.NOTES_BLOCK.sub("", why).strip() if notes else why, min(LONGEST_REASON, limit // 4)),
        "notes": cut(notes, min(LONGEST_REASON, limit // 8)),
        "diff": cut(diff, for_diff),
        "transcript": cut(transcript, limit - min(len(diff), for_diff)),
        "drafts": [_draft_detail(draft, await text(layout.patch(draft.commit)), for_each_draft) for draft in drafts],
    }


def _draft_detail(draft: Draft, diff: str, limit: int) -> Json:
    detail = {"number": draft.number, "isKept": draft.is_kept, "diff": cut(diff, limit // 2), "result": None}
    if not (result := draft.result):
        return detail
    changed_first = sorted(result.tasks, key=lambda task: (task.parent_score in (None, task.score), task.score))
    tasks = [
        {"id": visible(task.id), "score": task.score, "parentScore": task.parent_score, "pasted": task.pasted}
        | {"inputs": cut(_inputs(task.inputs) or (task.conversation or {}).get("scenario", ""), LONGEST_BRIEF)}
        | {name: cut(getattr(task, name) or "", LONGEST_BRIEF) for name in ("answer", "label", "feedback")}
        for task in changed_first[: limit // 2 // DRAFT_TASK_CHARACTERS]
    ]
    # Rounded here as in the transcript, since a browser rounds 9/16 the other way.
    scores = {"score": result.score, "parentScore": result.parent_score}
    figures = {name: score and round(score, 3) for name, score in scores.items()} | {"tried": len(result.tasks)}
    figures |= {"counted": len(result.counted), "fixed": len(result.fixed), "broke": len(result.broke)}
    words = {"spend": money(result.spend), "problem": cut(result.problem or "", LONGEST_REASON)}
    return detail | {"result": figures | words | {"tasks": tasks}}


def task_details(tasks: Sequence[Task], limit: int) -> list[Json]:
    """Each task's `brief` leaves out the inputs that all the tasks share, such as a list of labels."""
    first = tasks[0].content if len(tasks) > 1 else {}
    shared = {name for name, value in first.items() if all(task.content.get(name) == value for task in tasks)}

    def detail(task: Task) -> Json:
        own = _inputs({name: value for name, value in task.content.items() if name not in shared})
        brief = own if len(own) <= (most := min(limit, LONGEST_BRIEF)) else f"{own[:most]}…"
        images = {"hasImages": True} if images_in(task.inputs) else {}
        return {"id": visible(task.id), "brief": visible(brief), "input": cut(_inputs(task.content), limit)} | images

    return list(map(detail, tasks))


def _inputs(inputs: Json) -> str:
    inputs = in_words(inputs)
    if len(inputs) == 1 and SCENARIO not in inputs:
        return _as_text(*inputs.values())
    return "\n".join(f"{name}: {_as_text(value)}" for name, value in inputs.items())


def trial_detail(record: TrialRecord, limit: int) -> Json:
    trial, trace = record.trial, record.trace
    graders = [call.but(by="agent") for call in trace.calls if call.by == "grader"]
    given = _as_text(trace.answer) if trace.has_answer else trial.prediction
    fault = trial.fault
    conversation = conversation_detail(trace, limit // 2, cut)
    return {
        "score": trial.score,
        "valid": trial.valid,
        "answer": cut(trial.prediction, limit // 4),
        # A domain may show an answer in another form than the agent gave it, and shows only its first part.
        "given": cut("" if given == trial.prediction else given, limit // 4),
        "expected": cut(trial.expected or "", limit // 4),
        "feedback": cut(trial.feedback, limit // 4),
        "fault": cut(f"{fault.owner}, {fault.cause}: {fault.message}" if fault else "", limit // 4),
        "metrics": {visible(name): f"{value:g}" for name, value in trial.metrics.items()},
        "spend": trial.spend and money(trial.spend),
        "seconds": trial.seconds,
        "isPasted": bool(trial.pasted),
        "isReused": trial.reused_from is not None,
        "earlierRun": trial.inherited and visible(trial.inherited.run),
        "conversation": conversation,
        "calls": cut(transcripts.of_calls(trace), limit // 2 if conversation else limit),
        "graderCalls": cut(transcripts.draw(graders, ""), limit // 2),
    }


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
