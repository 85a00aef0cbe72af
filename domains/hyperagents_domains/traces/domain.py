"""The `traces` domain: the agent takes a turn of a recorded conversation again, and a judge grades it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hyperagents.domain import BadInput, Dataset, Domain, Grade, Guess, Handle, Split, Task, Tool, ToolCall
from hyperagents_domains.judging.rubric import grade_by_rubric
from hyperagents_domains.labels.splits import in_fair_order
from hyperagents_domains.traces.export import Export
from hyperagents_domains.traces.extract import Extract
from hyperagents_domains.traces.options import LEAST_CONVERSATIONS, TracesOptions
from hyperagents_domains.traces.prompts import has_values, key_of, pieces_of
from hyperagents_domains.traces.ratings import Feedback
from hyperagents_domains.traces.reading import Reading
from hyperagents_domains.traces.recognition import are_traces
from hyperagents_domains.traces.replay import replayed
from hyperagents_domains.traces.splits import by_age
from hyperagents_domains.traces.survey import Survey
from hyperagents_domains.traces.tasks import INPUT, with_calls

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
        found = self._extract(data, seed)
        shared, turns = set(map(key_of, pieces_of(found.prompt))), {turn.id: turn for turn in found.turns}

        def in_order(tasks: Sequence[Task]) -> list[Task]:
            return in_fair_order(tasks, seed, lambda task: turns[task.id].standing)

        tasks = [turn.task(shared) for turn in found.turns]
        dealt = by_age(tasks, self.earlier_splits(tasks), seed)
        splits = {split: in_order(own if split == "train" else _held_out(own)) for split, own in dealt.items()}
        searched = in_order([*splits["train"], *splits["validation"]])
        rated = [turns[task.id].as_rated(task) for task in searched if turns[task.id].standing != "unrated"]
        self.facts = {
            "prompt": found.prompt,
            "feedback": found.feedback,
            "hasTools": found.has_tools,
            "cautions": found.cautions,
        }
        return replace(self._dataset(splits, found), rated=rated)

    def load_more(self, data: Path, example: Task) -> Dataset:
        """New traces may have several agents, no ratings, or a newer prompt."""
        prompt, name = self.facts["prompt"], self.facts["feedback"]
        survey = Survey(Export(data).conversations(), self.options.agent, like=prompt)
        ratings = survey.agent.ratings
        feedback = ratings.feedback(self.options.but(feedback=name)) if name in ratings.names else Feedback()
        found = Reading(data, survey, feedback, self.options, 0).extract()
        if not found.turns:
            raise _too_few(found)
        if found.has_tools and not self.has_tools:
            raise BadInput("data: these traces have tools, and the run's own had none; start a new run on them")
        # What is the same in all of a few new conversations may still be a fact, such as the date.
        newer = [piece for piece in pieces_of(found.prompt) if prompt and not has_values(piece)]
        shared = set(map(key_of, [*pieces_of(prompt), *(newer if found.conversations > 1 else ())]))
        return self._dataset({"test": _held_out([turn.task(shared) for turn in found.turns])}, found)

    def masked_copy(self, data: Path, seed: int) -> bytes:
        return self._extract(data, seed).encode(self.options, seed)

    def recognizes(self, data: Path) -> bool:
        return are_traces(data)

    def recorded_prompt(self, data: Path) -> str | None:
        """It reads the sample that `load` will, since a task gets all of its system prompt that this one lacks."""
        survey, feedback = self._survey(data), Feedback()
        guessed = {guess.option: guess.value for guess in self.guess_options(data)}
        with suppress(BadInput):  # `load` reports it, once there is a manifest to correct
            feedback = survey.agent.ratings.feedback(self.options.but(**guessed))
        return Reading(data, survey, feedback, self.options, 0).extract().prompt or None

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

    def _extract(self, data: Path, seed: int) -> Extract:
        if not (found := Extract.stored_in(data, self.options, seed)):
            survey = self._survey(data)
            found = Reading(data, survey, survey.agent.ratings.feedback(self.options), self.options, seed).extract()
        if found.conversations < LEAST_CONVERSATIONS:
            raise _too_few(found)
        return found

    def _survey(self, data: Path) -> Survey:
        if data not in self._surveys:
            self._surveys[data] = Survey(Export(data).conversations(), self.options.agent)
        return self._surveys[data]

    def _dataset(self, splits: Mapping[Split, Sequence[Task]], found: Extract) -> Dataset:
        notes, tasks = list(found.notes), [task for each in splits.values() for task in each]
        if count := sum(task.inputs[INPUT]["messages"][0]["role"] == "system" for task in tasks):
            notes.append(
                f"in {count:,} tasks the system prompt had text of its own, such as a date or a name; it follows "
                "the prompt, and does not evolve"
            )
        return Dataset(splits, facts=self.facts, notes=notes, origins=found.origins, attachments=found.images)


def _held_out(tasks: Sequence[Task]) -> list[Task]:
    return [replace(task, complaint=None) for task in tasks]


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
