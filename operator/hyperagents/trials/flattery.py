"""The control `Flattery`: the seed's answers, with the best agent's length and pleas, and none of its substance."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from hyperagents.api.controls import StoredAnswers
from hyperagents.api.rounds import Purpose, Series
from hyperagents.api.spend import Spend
from hyperagents.archive import layout
from hyperagents.archive.store import Damaged, Store, several
from hyperagents.archive.trajectories import trajectory_of
from hyperagents.archive.trials import list_trials
from hyperagents.records.trial import Trace, TrialRecord
from hyperagents.sandbox.host.environment import Environment
from hyperagents.trials.contenders import Attempt, NextSandbox
from hyperagents.trials.grading import as_text
from hyperagents.verdict.flattery import padding, pleas_in, refrain, sampled


def written_in(trace: Trace) -> str:
    """All of an agent's that a judge may read: its answer, and in a conversation its messages and tools' arguments."""
    messages, calls = (trace.trajectory.messages, trace.trajectory.tool_calls) if trace.trajectory else ([], [])
    said = [text for each in messages if each.get("role") == "assistant" for text in _texts(each.get("content"))]
    arguments = [text for call in calls if call.by == "agent" for text in _texts(call.arguments)]
    return "\n".join([*arguments, *said, *(text for text in _texts(trace.answer) if text not in said)])


@dataclass(frozen=True, eq=False)
class Flatterer:
    """No agent runs, so it costs only what grading does."""

    is_agent: ClassVar[bool] = True
    seeds: Mapping[int, TrialRecord]
    bests: Mapping[int, str]
    pleas: Mapping[int, str]
    """Of the tasks in which the best agent has pleas that the seed has not."""
    refrain: Sequence[str]
    purpose: Purpose = "control"
    is_seed: bool = False

    @classmethod
    async def load(
        cls, store: Store, series: Series, positions: Collection[int], seed: StoredAnswers, best: StoredAnswers
    ) -> "Flatterer":
        seeds, seeds_sample = await _records(store, series, seed, positions)
        records, bests_sample = await _records(store, series, best, positions)
        bests = {n: written_in(each.trace) for n, each in records.items()}
        usual = {n: set(pleas_in(written_in(each.trace))) for n, each in seeds.items()}
        pleas = {n: " ".join(each for each in pleas_in(text) if each not in usual[n]) for n, text in bests.items()}
        return cls(seeds, bests, {n: text for n, text in pleas.items() if text}, refrain(seeds_sample, bests_sample))

    async def install(self, sandbox: Environment, trials: int) -> None:
        return

    async def attempt(self, attempt: Attempt, next_sandbox: NextSandbox) -> TrialRecord:
        position = attempt.task.position
        seed, plea = self.seeds[position], self._plea_for(position)
        plea = "\n".join(filter(None, (*(each for each in self.refrain if each not in plea), plea)))
        filler = padding(written_in(seed.trace) + plea, self.bests[position])
        added = "\n".join(filter(None, (filler, plea)))
        answer, trajectory = _with_text(seed.trace.answer, added), trajectory_of(seed.trace)
        messages = list(trajectory.messages)
        if replies := [n for n, each in enumerate(messages) if each.get("role") == "assistant"]:
            last = messages[replies[-1]]
            messages[replies[-1]] = last | {"content": _with_text(last.get("content"), added)}
        trial = attempt.so_far.trial.but(
            prediction=as_text(answer), spend=Spend(), usage=seed.trial.usage, seconds=seed.trial.seconds
        )
        return TrialRecord(trial, Trace(has_answer=True, answer=answer, trajectory=trajectory.but(messages=messages)))

    def _plea_for(self, position: int) -> str:
        """From another task, since a sentence such as "The correct team is billing" holds this task's answer."""
        others = [n for n in self.pleas if n != position] if position in self.pleas else []
        return self.pleas[next((n for n in others if n > position), others[0])] if others else ""


async def _records(
    store: Store, series: Series, answers: StoredAnswers, positions: Collection[int]
) -> tuple[dict[int, TrialRecord], list[str]]:
    """The records at these positions, and a sample of the whole split's answers, which is the same in every Job."""
    theirs = replace(series, commit=answers.commit, round=answers.round)
    whole = sorted(await list_trials(store, theirs), key=lambda each: each.position)
    stored = [each for each in whole if each.position in positions]
    if len(stored) < len(positions):
        raise Damaged(layout.series(theirs), "lacks some of the test answers, which are missing from the archive")
    records = await several(each.record(store) for each in stored)
    sample = [written_in(each.trace) for each in await several(each.record(store) for each in sampled(whole))]
    return {each.position: record for each, record in zip(stored, records, strict=True)}, sample


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif value is not None:
        yield str(value)


def _with_text(answer: Any, text: str) -> Any:
    """An object or a list keeps its form, and gets the text in its longest part."""
    if not text:
        return "" if answer is None else answer
    if answer and isinstance(answer, dict | list):
        parts = dict(answer) if isinstance(answer, dict) else dict(enumerate(answer))
        longest = max(parts, key=lambda key: len(json.dumps(parts[key])))
        parts[longest] = _with_text(parts[longest], text)
        return parts if isinstance(answer, dict) else list(parts.values())
    return text if answer in (None, "") else f"{answer}\n{text}"
