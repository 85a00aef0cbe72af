"""The parent's train trials, from which an editor learns. Nothing here reads validation or test."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.api.rounds import Round
from hyperagents.api.run import PreparedDomain
from hyperagents.archive import transcripts
from hyperagents.archive.store import several
from hyperagents.archive.train_results import train_tasks, train_trials
from hyperagents.archive.trials import StoredTrial
from hyperagents.records.task import Task
from hyperagents.records.trial import Trace, Trial
from hyperagents.search.policies import policy_of
from hyperagents.search.selection import generator
from hyperagents.worker.edit import conversations
from hyperagents.worker.edit.context import Edit

MOST_IN_FOCUS = 10
"""The limit for each domain."""
TEXT_CHARACTERS, CONVERSATION_CHARACTERS = 4000, 20_000


@dataclass(frozen=True, eq=False)
class Case:
    """A train task, and how the parent did on it."""

    domain: str
    task: Task
    trial: Trial
    stored: StoredTrial
    is_aimed_at: bool

    @property
    def score(self) -> float:
        return self.trial.score or 0


def train_rounds(edit: Edit) -> list[Round]:
    return policy_of(edit.order.spec).train_rounds


async def parents_cases(edit: Edit) -> list[Case]:
    """Every train trial that is known of the parent. Each edit gets a domain's in a random order of its own."""
    return [case for domain in edit.prepared.searched for case in await _cases(edit, domain)]


async def _cases(edit: Edit, domain: PreparedDomain) -> list[Case]:
    store, aim = edit.relay.gateway, range(*edit.work.aim.get(domain.name, (0, 0)))
    stored = await train_trials(store, edit.work.lineage[-1], domain, train_rounds(edit))
    generator(edit.order.spec.random_seed, edit.prepared.number_of(edit.work.index)).shuffle(stored)
    tasks = await train_tasks(store, domain, {each.position for each in stored})
    trials = zip(stored, await several(each.trial(store) for each in stored), strict=True)
    return [Case(domain.name, tasks[each.position], trial, each, each.position in aim) for each, trial in trials]


def constant_inputs(cases: Sequence[Case]) -> dict[str, Json]:
    """By domain, the inputs that are the same in all of its tasks, such as a list of labels."""
    found = {}
    for domain in dict.fromkeys(case.domain for case in cases):
        first, *others = (case.task.inputs for case in cases if case.domain == domain)
        same = {name: v for name, v in first.items() if all(name in each and each[name] == v for each in others)}
        found[domain] = same if same != first else {}
    return found


async def focus(edit: Edit, cases: Sequence[Case]) -> list[Json]:
    """The trials that the edit aims at, or without screening some that are drawn at random. The worst come first."""
    chosen = []
    for domain in edit.prepared.searched:
        own = [case for case in cases if case.domain == domain.name and (case.is_aimed_at or not edit.work.aim)]
        chosen += sorted(own, key=lambda case: case.score == 1)[:MOST_IN_FOCUS]
    return await several(_in_focus(edit, case) for case in sorted(chosen, key=lambda case: case.score))


async def trace_of(edit: Edit, case: Case) -> Trace:
    return (await case.stored.record(edit.relay.gateway)).trace


async def tools_of(edit: Edit, cases: Sequence[Case]) -> dict[str, list[Json]]:
    """By domain, the tools that the agent had in one of its conversations."""
    one = {case.domain: case for case in cases if edit.prepared.domain(case.domain).is_conversation}
    held = {domain: (await trace_of(edit, case)).trajectory for domain, case in one.items()}
    return {domain: trajectory.tools for domain, trajectory in held.items() if trajectory and trajectory.tools}


def last_words(trace: Trace) -> str:
    return transcripts.last_words(transcripts.of_trial(trace))


async def _in_focus(edit: Edit, case: Case) -> Json:
    trial, task, trace = case.trial, case.task, await trace_of(edit, case)
    texts = {"answer": trial.prediction, "feedback": trial.feedback, "last_words": last_words(trace)}
    facts: Json = {
        "domain": case.domain,
        "id": task.id,
        "inputs": task.inputs,
        "label": trial.expected,
        "score": trial.score,
    }
    if trace.trajectory:
        facts["conversation"] = conversations.summary_of(task, trace.trajectory, CONVERSATION_CHARACTERS)
    if task.complaint:
        facts["complaint"] = task.complaint
    facts["pasted"] = bool(trial.pasted)
    return facts | {name: shorten(text, TEXT_CHARACTERS) for name, text in texts.items()}


def as_data(value: object) -> str:
    """One line of JSON, so that untrusted text can pose as no part of the briefing."""
    return json.dumps(value, ensure_ascii=False).translate({n: f"\\u{n:04x}" for n in (0x85, 0x2028, 0x2029)})
