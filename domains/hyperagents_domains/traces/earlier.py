"""What a successor knows of the traces that its earlier runs read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from hyperagents.api.base import ApiModel
from hyperagents.domain import Dataset, Split, Task
from hyperagents_domains.traces.extract import Extract
from hyperagents_domains.traces.prompts import key_of, pieces_of
from hyperagents_domains.traces.tasks import INPUT
from hyperagents_domains.traces.versions import EarlierPrompts, Versions

MOST_INSTRUCTIONS = 5000


class Memory(ApiModel):
    """What the tasks do not show of the exports that a line of runs has read."""

    instructions: list[str] = []
    """The keys of the pieces of every version of the prompt, the newest last."""
    oldest_first: list[str] = []
    """The conversations that have tasks."""
    masked: dict[str, float] = {}
    """When each conversation began whose ids were changed by masking, so that an export has it under others."""
    newest: float = 0
    conversations: int = 0
    """How many were read. In an export without times, the later ones are new."""
    sample: int | None = None
    """Set if turns were left out for this limit."""
    inferred_tools: list[str] = []

    def after(
        self, found: Extract, versions: Versions, splits: Mapping[Split, Sequence[Task]], sample: int | None
    ) -> "Memory":
        """With what this run has read."""
        staying = {task.group for tasks in splits.values() for task in tasks}
        in_order = dict.fromkeys([*self.oldest_first, *(turn.conversation for turn in found.turns)])
        masked = self.masked | {turn.conversation: turn.started for turn in found.turns if turn.has_masked_id}
        overlaps = not set(self.oldest_first).isdisjoint(turn.conversation for turn in found.turns)
        read = found.conversations_read
        defined = {tool["name"] for turn in found.turns for tool in turn.tools} - set(found.inferred_tools)
        return Memory(
            instructions=list(dict.fromkeys([*self.instructions, *sorted(versions.instructions)]))[-MOST_INSTRUCTIONS:],
            oldest_first=[name for name in in_order if name in staying],
            masked={name: started for name, started in masked.items() if name in staying},
            newest=max(self.newest, found.newest),
            conversations=max(self.conversations, read) if overlaps else self.conversations + read,
            sample=sample,
            inferred_tools=sorted({*self.inferred_tools, *found.inferred_tools} - defined),
        )


@dataclass(frozen=True)
class EarlierTraces:
    dataset: Dataset

    @cached_property
    def memory(self) -> Memory:
        return Memory.model_validate(self.dataset.memory)

    @cached_property
    def tasks(self) -> dict[str, Task]:
        return {task.id: task for tasks in self.dataset.splits.values() for task in tasks}

    @cached_property
    def splits(self) -> dict[str | None, Split]:
        """By conversation."""
        return {task.group: split for split, tasks in self.dataset.splits.items() for task in tasks}

    @property
    def prompts(self) -> EarlierPrompts:
        prompt, facts = self.dataset.facts["prompt"], facts_of(self.tasks.values())
        return EarlierPrompts(prompt, {*self.memory.instructions, *map(key_of, pieces_of(prompt))}, facts)

    def may_be_masked(self, conversation: str, started: float | None) -> bool:
        """Whether only masking can show if the conversation's turns are known."""
        return conversation in self.memory.masked or started in self._masked_times

    def is_overlapped_by(self, known_turns: int) -> bool:
        """Whether an export with so many known turns reaches back to those that earlier runs passed over.

        Without times, only most of them show that its conversations are in the same places as before.
        """
        return known_turns > (0 if self.memory.newest else len(self.tasks) / 2)

    def passed_over(self, started: float, position: int, sample: int) -> bool:
        """Whether an earlier run had this conversation's turns to choose from, for a sample that was as large."""
        memory = self.memory
        was_read = started <= memory.newest if started else position < memory.conversations
        return was_read and memory.sample is not None and sample <= memory.sample

    @cached_property
    def _masked_times(self) -> set[float]:
        return set(filter(None, self.memory.masked.values()))


def facts_of(tasks: Iterable[Task]) -> set[str]:
    firsts = (task.inputs[INPUT]["messages"][0] for task in tasks)
    return {first["content"] for first in firsts if first["role"] == "system"}
