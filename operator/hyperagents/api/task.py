"""A task, as a domain makes it and the archive stores it."""

from dataclasses import dataclass
from typing import Any

from hyperagents.api.base import Json


@dataclass(frozen=True)
class Task:
    id: str
    inputs: Json
    """What the agent gets, with `domain` added."""
    hidden: Any = None
    """What only the domain gets, such as the label. Anything that JSON can hold."""
