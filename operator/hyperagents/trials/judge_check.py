"""Checks a domain's judges against people, by grading answers that people rated."""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hyperagents.api.base import ApiModel
from hyperagents.api.judges import SECOND_JUDGE, JudgeCheck
from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.api.spend import Spend
from hyperagents.archive import layout
from hyperagents.archive.store import read
from hyperagents.domain import AgentFailure, RatedAnswer
from hyperagents.records.call import Call, total_spend
from hyperagents.records.media import in_words
from hyperagents.records.trial_faults import DomainFailure
from hyperagents.trials.grading import MOST_KEPT_CHARACTERS, Grading, as_text, failed
from hyperagents.trials.judge_replies import StoredReplies, model_identity
from hyperagents.trials.rated import encode, unit_numbers
from hyperagents.trials.runner import side_by_side
from hyperagents.verdict.agreement import Graded, agreement_of
from hyperagents.verdict.judges import check_in_words

# A judge that has failed on this many answers, and on most, is not paid to fail on the rest.
ENOUGH_FAILURES = 10
SHOWN_DISPUTES, SHOWN_CHARACTERS = 3, 60


class _Mark(ApiModel):
    score: float
    feedback: str
    spend: Spend = Spend()


@dataclass(frozen=True)
class _Dispute:
    rated: RatedAnswer
    mark: _Mark

    def in_short(self) -> str:
        answer = " ".join(as_text(self.rated.answer).split())
        answer = answer[:SHOWN_CHARACTERS] + "..." * (len(answer) > SHOWN_CHARACTERS)
        rating = "approved" if self.rated.is_approved else "rejected"
        return f"task {self.rated.task.id:.40}: people {rating} {answer!r}, and the judge gave {self.mark.score:g}"

    def as_line(self) -> str:
        rated = self.rated
        row = {"task": rated.task.id, "inputs": in_words(rated.task.inputs), "answer": rated.answer}
        row |= {"isApproved": rated.is_approved, "comment": rated.comment} | self.mark.model_dump(exclude={"spend"})
        return json.dumps(row, ensure_ascii=False) + "\n"


async def check_judge(
    grading: Grading, check: JudgeCheck, rated: Sequence[RatedAnswer], *, is_kept: bool
) -> JudgeCheck:
    """Raises Blocked if the judge is no better than chance. `is_kept` says that the archive outlives the check."""
    replies = await StoredReplies.load(grading.relay.gateway) if is_kept else None
    grading = replace(grading, by_second_judge=check.role == SECOND_JUDGE, replies=replies)
    name, units = _name(grading, check.role, rated), unit_numbers(rated)
    marks = await _marks(grading, name, rated)
    graded = {n: Graded(mark.score, rated[n].is_approved, units[n]) for n, mark in sorted(marks.items())}
    found, approved = agreement_of(list(graded.values())), sum(each.is_approved for each in graded.values())
    check = check.but(result=found.result, agreement=found.estimate, low=found.low, high=found.high)
    check = check.but(approved=approved, rejected=len(graded) - approved)
    check = check.but(spend=sum((each.spend for each in marks.values()), Spend()))
    ungraded = len(rated) - len(graded)
    check = check.but(message=check_in_words(check) + (f"; it failed to grade {ungraded:,} more" if ungraded else ""))
    disputes = [_Dispute(rated[n], marks[n]) for n, each in graded.items() if each.is_disputed]
    if disputes and is_kept:
        check = check.but(disagreements=(key := layout.disagreements(name)))
        await grading.relay.gateway.put(key, "".join(each.as_line() for each in disputes).encode(errors="replace"))
    if check.result == "NoBetterThanChance":
        raise Blocked(Reason.JUDGE_DISAGREES, _why_stalled(check, disputes))
    return check


def _why_stalled(check: JudgeCheck, disputes: Sequence[_Dispute]) -> str:
    fix = f"Make the rubric say what people want, or choose another model for spec.models.{check.role}, and run again"
    listed = f" The run's archive lists all {len(disputes):,} disagreements in {check.disagreements}."
    examples = "".join(f"\n- {each.in_short()}" for each in disputes[:SHOWN_DISPUTES])
    return f"{check.message}. {fix}.{listed if check.disagreements else ''}{examples}"


def _name(grading: Grading, role: str, rated: Sequence[RatedAnswer]) -> str:
    """Changes with all that could change a grade, so that only then the answers are graded and paid for again."""
    prepared, asked = grading.prepared, grading.spec.domain(grading.prepared.name)
    roles = [role] if role == SECOND_JUDGE else [role, *grading.domain.judges]
    models = [model_identity(grading.spec.models[each]) for each in roles]
    parts = [prepared.digest, prepared.code, asked.type, asked.options, asked.requirements, models]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode() + encode(rated)).hexdigest()[:16]


async def _marks(grading: Grading, name: str, rated: Sequence[RatedAnswer]) -> dict[int, _Mark]:
    """Each is stored as it is made. An answer that the judge fails on is left out, and an outage raises Blocked."""
    store, room = grading.relay.gateway, asyncio.Semaphore(grading.prepared.concurrency)
    marks, failures, is_blocked = dict[int, _Mark](), list[str](), False

    async def mark(number: int, each: RatedAnswer) -> _Mark:
        if stored := await read(store, key := layout.rated_grade(name, number), _Mark):
            return stored
        calls: list[Call] = []
        try:
            grade = await grading.grade(
                each.task, "rated", each.answer, None, calls, trajectory=lambda: each.trajectory
            )
        except AgentFailure as error:
            grade = failed(str(error))
        feedback = shorten(grade.feedback, MOST_KEPT_CHARACTERS)
        made = _Mark(score=float(grade.score), feedback=feedback, spend=total_spend(calls))
        await store.put(key, made.encode())
        return made

    async def take(number: int, each: RatedAnswer) -> None:
        nonlocal is_blocked
        async with room:
            if is_blocked or len(failures) >= max(ENOUGH_FAILURES, 4 * len(marks)):
                return
            try:
                marks[number] = await mark(number, each)
            except DomainFailure as failure:
                failures.append(f"On task {each.task.id!r:.100}: {failure}")
            except Blocked:
                is_blocked = True
                raise

    await side_by_side(take(number, each) for number, each in enumerate(rated))
    if len(failures) > len(marks):
        what = f"the domain {grading.prepared.name} fails to grade most of the answers that people rated"
        raise Blocked(Reason.GRADER_FAILED, f"{what}; fix it, or its judge. {failures[0]}")
    return marks
