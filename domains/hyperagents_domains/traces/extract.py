"""All that a run keeps of an export. It is masked, so `submit` uploads it in place of the export."""

import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from hyperagents.api.base import Json
from hyperagents.domain import BadInput, ToolCall
from hyperagents_domains.traces.options import TracesOptions
from hyperagents_domains.traces.tasks import MaskedTurn
from hyperagents_domains.traces.versions import Versions

HEADER = b'{"hyperagentsTraces": 1}\n'


@dataclass(frozen=True)
class Extract:
    turns: list[MaskedTurn]
    """The oldest conversation's come first."""
    images: list[bytes]
    feedback: str
    has_tools: bool
    origins: list[str]
    notes: list[str]
    cautions: list[str]
    is_sampled: bool = False
    """Whether the export has more of the agent's turns."""
    newest: float = 0
    """When the export's last conversation began."""
    conversations_read: int = 0
    inferred_tools: list[str] = field(default_factory=list)
    knows_earlier: bool = False
    """Whether it was drawn for a successor, and so has all of the export's turns that the earlier run had."""

    @property
    def conversations(self) -> int:
        return len({turn.conversation for turn in self.turns})

    @cached_property
    def versions(self) -> Versions:
        return Versions(self.prompts_of(self.turns))

    @staticmethod
    def prompts_of(turns: Iterable[MaskedTurn]) -> list[str]:
        """A long conversation counts no more than a short one."""
        prompts = dict.fromkeys((turn.conversation, turn.system) for turn in turns if turn.system.strip())
        return [prompt for _, prompt in prompts]

    def encode(self, options: TracesOptions, seed: int) -> bytes:
        stored = {name: getattr(self, name) for name in self.__dataclass_fields__} | {
            "turns": [vars(turn) | {"calls": [call.model_dump() for call in turn.calls]} for turn in self.turns],
            "images": [base64.b64encode(each).decode() for each in self.images],
            "drawnWith": _settings(options, seed),
        }
        return HEADER + json.dumps(stored).encode()

    @classmethod
    def stored_in(cls, path: Path, options: TracesOptions, seed: int) -> Self | None:
        """None if the path is an export."""
        if not path.is_file():
            return None
        with path.open("rb") as file:
            if file.read(len(HEADER)) != HEADER:
                return None
            try:
                stored = json.load(file)
                earlier = stored.pop("drawnWith")
                changed = [name for name, value in _settings(options, seed).items() if earlier[name] != value]
                turns = [
                    each | {"calls": list(map(ToolCall.model_validate, each["calls"]))} for each in stored["turns"]
                ]
                images = list(map(base64.b64decode, stored["images"]))
                found = cls(**stored | {"turns": [MaskedTurn(**each) for each in turns], "images": images})
            except (ValueError, KeyError, TypeError, AttributeError):
                raise BadInput(f"data: {path.name} is a damaged copy of some traces; submit the export again") from None
        if changed:
            raise BadInput(f"data: it is a masked sample, drawn with another {changed[0]}; give the export itself")
        return found


def _settings(options: TracesOptions, seed: int) -> Json:
    """Those that decide which turns are drawn, and how they are rated."""
    chosen = options.model_dump(mode="json", exclude={"rubric", "whole_data"})
    return {f"options.{name}": value for name, value in chosen.items()} | {"splitSeed": seed}
