"""All that a run keeps of an export. It is masked, so `submit` uploads it in place of the export."""

import base64
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from hyperagents.domain import BadInput, ToolCall
from hyperagents_domains.traces.prompts import shared_prompt
from hyperagents_domains.traces.tasks import MaskedTurn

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

    @property
    def conversations(self) -> int:
        return len({turn.conversation for turn in self.turns})

    @cached_property
    def prompt(self) -> str:
        """A long conversation counts no more than a short one."""
        prompts = dict.fromkeys((turn.conversation, turn.system) for turn in self.turns if turn.system.strip())
        return shared_prompt([prompt for _, prompt in prompts])

    def encode(self) -> bytes:
        stored = {name: getattr(self, name) for name in self.__dataclass_fields__} | {
            "turns": [vars(turn) | {"calls": [call.model_dump() for call in turn.calls]} for turn in self.turns],
            "images": [base64.b64encode(each).decode() for each in self.images],
        }
        return HEADER + json.dumps(stored).encode()

    @classmethod
    def stored_in(cls, path: Path) -> Self | None:
        """None if the path is an export."""
        if not path.is_file():
            return None
        with path.open("rb") as file:
            if file.read(len(HEADER)) != HEADER:
                return None
            try:
                stored = json.load(file)
                turns = [
                    each | {"calls": list(map(ToolCall.model_validate, each["calls"]))} for each in stored["turns"]
                ]
                images = list(map(base64.b64decode, stored["images"]))
                return cls(**stored | {"turns": [MaskedTurn(**each) for each in turns], "images": images})
            except (ValueError, KeyError, TypeError):
                raise BadInput(f"data: {path.name} is a damaged copy of some traces; submit the export again") from None
