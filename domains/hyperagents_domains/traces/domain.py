"""The `traces` domain: the agent takes a turn of a recorded conversation again, and a judge grades it."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hyperagents.api.base import Json
from hyperagents.domain import BadInput, Dataset, Domain, Grade, Guess, Handle, RatedAnswer, Split, Task, Tool, ToolCall
from hyperagents.records.media import images_in
from hyperagents_domains.judging.rubric import grade_by_rubric
from hyperagents_domains.labels.splits import in_fair_order
from hyperagents_domains.successors import interleaved
from hyperagents_domains.traces.earlier import EarlierTraces, Memory, facts_of
from hyperagents_domains.traces.export import Export
from hyperagents_domains.traces.extract import Extract
from hyperagents_domains.traces.merging import merged
from hyperagents_domains.traces.options import LEAST_CONVERSATIONS, TracesOptions
from hyperagents_domains.traces.prompts import key_of, pieces_of
from hyperagents_domains.traces.ratings import Feedback
from hyperagents_domains.traces.reading import KEEPS_RARE_RATINGS, Reading
from hyperagents_domains.traces.recognition import are_traces
from hyperagents_domains.traces.replay import replayed
from hyperagents_domains.traces.splits import by_age
from hyperagents_domains.traces.survey import Survey
from hyperagents_domains.traces.tasks import INPUT, with_calls
from hyperagents_domains.traces.versions import EarlierPrompts, Versions

NOT_RECORDED = "the agent made a tool call that the recording has no result for, so the judge graded only that call"


class Traces(Domain):
    options_type = TracesOptions
    options: TracesOptions

    def __init__(self, options: TracesOptions) -> None:
        super().__init__(options)
        self._surveys: dict[Path, Survey] = {}

    @property
    def judges(self) -> Sequence[str]:
        return ["judge"]

    @property
    def rubric(self) -> str:
        return self.options.rubric

    @property
    def cautions(self) -> Sequence[str]:
        return list(self.facts.get("cautions", ()))

    @property
    def has_tools(self) -> bool:
        return bool(self.facts.get("hasTools"))

    def load(self, data: Path | None, seed: int) -> Dataset:
        if data is None:
            raise BadInput("data: this domain needs an export of traces; name its file or folder")
        if self.earlier:
            return self._added_to(self.earlier, data, seed)
        found = self._extract(data, seed)
        standings = {turn.id: turn.standing for turn in found.turns}
        tasks = [turn.task(found.versions.instructions) for turn in found.turns]
        dealt = by_age(tasks, self.earlier_splits(tasks), seed)

        def in_order(tasks: Sequence[Task]) -> list[Task]:
            return in_fair_order(tasks, seed, lambda task: standings[task.id])

        splits = {split: in_order(own) for split, own in _without_held_out_complaints(dealt).items()}
        self.facts = {
            "prompt": found.versions.current,
            "feedback": found.feedback,
            "hasTools": found.has_tools,
            "cautions": found.cautions,
        }
        rated = _rated(in_order([*splits["train"], *splits["validation"]]), found, ())
        memory = Memory().after(found, found.versions, splits, self.options.sample if found.is_sampled else None)
        return replace(self._dataset(splits, found), rated=rated, memory=memory.wire())

    def _added_to(self, dataset: Dataset, data: Path, seed: int) -> Dataset:
        if "prompt" not in (facts := dataset.facts):
            raise BadInput("data: the earlier run's tasks are not traces; give this domain another name")
        earlier, stored = EarlierTraces(dataset), Extract.stored_in(data, self.options, seed)
        found = stored or self._read_like(facts, data, seed, earlier)
        lacks_turns = bool(stored and stored.is_sampled and not stored.knows_earlier)
        merge = merged(found, earlier, self.options, seed, self.earlier_splits, lacks_turns=lacks_turns)
        is_sampled = merge.is_sampled or found.is_sampled or earlier.memory.sample is not None
        cautions = [each for each in found.cautions if not each.startswith(KEEPS_RARE_RATINGS)]
        feedback = found.feedback or facts["feedback"]
        self.facts = {
            "prompt": merge.versions.current or facts["prompt"],
            "feedback": feedback,
            "hasTools": found.has_tools or facts["hasTools"],
            "cautions": [KEEPS_RARE_RATINGS] * bool(is_sampled and feedback) + cautions
            if merge.has_new
            else facts["cautions"],
        }
        splits = _without_held_out_complaints(merge.splits)
        rated = _rated(interleaved(splits["train"], splits["validation"]), found, dataset.rated)
        memory = earlier.memory.after(found, merge.versions, splits, self.options.sample if is_sampled else None)
        shown = {image["sha256"] for own in splits.values() for task in own for image in images_in(task.inputs)}
        images = [each for each in found.images if hashlib.sha256(each).hexdigest() in shown]
        made = self._dataset(splits, replace(found, images=images, notes=[*merge.notes, *found.notes]))
        return replace(made, rated=rated, memory=memory.wire())

    def load_more(self, data: Path, example: Task) -> Dataset:
        found = self._read_like(self.facts, data, 0, None)
        if found.has_tools and not self.has_tools:
            raise BadInput("data: these traces have tools, and the run's own had none; start a new run on them")
        prompt = self.facts["prompt"]
        earlier = EarlierPrompts(prompt, set(map(key_of, pieces_of(prompt))), facts_of([example]))
        instructions = Versions(found.prompts_of(found.turns), earlier).instructions if prompt else ()
        return self._dataset(_without_held_out_complaints({"test": [t.task(instructions) for t in found.turns]}), found)

    def _read_like(self, facts: Json, data: Path, seed: int, earlier: EarlierTraces | None) -> Extract:
        """New traces may have several agents, no ratings, or a newer prompt."""
        survey = Survey(Export(data).conversations, self.options.agent, like=facts["prompt"])
        ratings, options = survey.agent.ratings, self.options
        if earlier and (not facts["feedback"] or options.feedback not in (None, facts["feedback"])):
            feedback = ratings.feedback(options)
        elif facts["feedback"] in ratings.names:
            feedback = ratings.feedback(options.but(feedback=facts["feedback"]))
        else:
            feedback = Feedback()
        found = Reading(data, survey, feedback, options, seed, earlier).extract()
        if not found.turns:
            raise _too_few(found)
        return found

    def masked_copy(self, data: Path, seed: int) -> bytes:
        if self.earlier and "prompt" in self.earlier.facts and not Extract.stored_in(data, self.options, seed):
            found = self._read_like(self.earlier.facts, data, seed, EarlierTraces(self.earlier))
            return replace(found, knows_earlier=True).encode(self.options, seed)
        return self._extract(data, seed, least=1 if self.earlier else LEAST_CONVERSATIONS).encode(self.options, seed)

    def recognizes(self, data: Path) -> bool:
        return are_traces(data)

    def recorded_prompt(self, data: Path) -> str | None:
        """It reads the sample that `load` will, since a task gets all of its system prompt that this one lacks."""
        survey, feedback = self._survey(data), Feedback()
        guessed = {guess.option: guess.value for guess in self.guess_options(data)}
        with suppress(BadInput):  # `load` reports it, once there is a manifest to correct
            feedback = survey.agent.ratings.feedback(self.options.but(**guessed))
        return Reading(data, survey, feedback, self.options, 0).extract().versions.current or None

    def guess_options(self, data: Path) -> Sequence[Guess]:
        given, guesses = self.options.model_fields_set, []
        if "feedback" not in given and (found := self._survey(data).agent.ratings.candidates):
            guesses.append(Guess("feedback", found[0], "the rating that people gave", rivals=found[1:]))
        if "rubric" not in given:
            guesses.append(Guess("rubric", self.rubric, "what the judge looks for; say what matters to you"))
        return guesses

    def tools(self, task: Task) -> list[Tool]:
        return replayed(task.hidden["tools"], _recorded_calls(task))

    def attempt_conditions(self, task: Task) -> Any:
        return [task.hidden["tools"], task.hidden["calls"]]

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        steps = handle.trajectory.tool_calls if self.has_tools else []
        unfinished = self.has_tools and handle.trajectory.ended_by == "tool"
        references = _references(task)
        grade = await grade_by_rubric(
            handle, self.rubric, task=task, answer=answer, references=references, steps=steps, unfinished=unfinished
        )
        return replace(grade, caution=NOT_RECORDED) if unfinished else grade

    def expected(self, task: Task) -> str | None:
        return next(iter(_references(task)), None)

    async def reference_answer(self, task: Task, handle: Handle) -> Any:
        if (approved := task.hidden["approved"]) is not None:
            for call in _recorded_calls(task):
                await handle.call_tool(call.name, call.arguments)
        return task.hidden["correction"] or approved

    def _extract(self, data: Path, seed: int, least: int = LEAST_CONVERSATIONS) -> Extract:
        if not (found := Extract.stored_in(data, self.options, seed)):
            survey = self._survey(data)
            found = Reading(data, survey, survey.agent.ratings.feedback(self.options), self.options, seed).extract()
        if found.conversations < least:
            raise _too_few(found)
        return found

    def _survey(self, data: Path) -> Survey:
        if data not in self._surveys:
            self._surveys[data] = Survey(Export(data).conversations, self.options.agent)
        return self._surveys[data]

    def _dataset(self, splits: Mapping[Split, Sequence[Task]], found: Extract) -> Dataset:
        notes, tasks = list(found.notes), [task for each in splits.values() for task in each]
        if count := sum(task.inputs[INPUT]["messages"][0]["role"] == "system" for task in tasks):
            notes.append(
                f"in {count:,} tasks the system prompt had text of its own, such as a date or a name; it follows "
                "the prompt, and does not evolve"
            )
        return Dataset(splits, facts=self.facts, notes=notes, origins=found.origins, attachments=found.images)


def _without_held_out_complaints(splits: Mapping[Split, Sequence[Task]]) -> dict[Split, list[Task]]:
    return {
        split: [task if split == "train" else replace(task, complaint=None) for task in tasks]
        for split, tasks in splits.items()
    }


def _rated(tasks: Sequence[Task], found: Extract, earlier: Sequence[RatedAnswer]) -> list[RatedAnswer]:
    """The export's rating of a turn replaces an earlier run's."""
    turns = {turn.id: turn for turn in found.turns if turn.standing != "unrated"}
    before = {each.task.id: each for each in earlier}
    return [
        turns[t.id].as_rated(t) if t.id in turns else before[t.id] for t in tasks if t.id in turns or t.id in before
    ]


def _references(task: Task) -> list[str]:
    """An approved reply comes with the tool calls that led to it."""
    correction, approved = task.hidden["correction"], task.hidden["approved"]
    return list(filter(None, [correction, None if approved is None else with_calls(_recorded_calls(task), approved)]))


def _recorded_calls(task: Task) -> list[ToolCall]:
    return list(map(ToolCall.model_validate, task.hidden["calls"]))


def _too_few(found: Extract) -> BadInput:
    count = f"{found.conversations} usable conversation{'' if found.conversations == 1 else 's'}"
    lost = "".join(f"; {note}" for note in found.notes if note.startswith("skipped") or "left out" in note)
    return BadInput(
        f"data: it has {count}{lost}. Train, validation and test each need conversations of their own, so "
        f"export at least {LEAST_CONVERSATIONS}, and about 100 for a verdict that can show a gain"
    )
