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
    group: str | None = None
    """Tasks of one group, such as questions on one passage, are not independent evidence."""

    def wire(self) -> Json:
        """Without an unset group, so that the digests of data that has none stay as they were."""
        return {name: value for name, value in vars(self).items() if name != "group" or value is not None}
