"""What a successor has inherited from the run that it continues."""

from typing import Annotated

from pydantic import Field

from hyperagents.api.base import ApiModel


class EditorCredit(ApiModel):
    """What a version of the editor earned in earlier runs. Old children count less than recent ones."""

    version: str
    """The editor's version."""
    children: int
    """How many children it made."""
    gained: float
    """What they gained, in units of a usual gain."""
    paid: float
    """What they cost, in units of a usual child."""


class Origin(ApiModel):
    run: str
    """The earlier run's name."""
    index: int
    """The agent's index in that run."""
    is_editor_only: bool | None = None
    """Set if only that agent's editor was inherited. It has the seed's task agent, and is never a parent."""
    is_steered: bool | None = None
    """Set if a person's edit or hint went into it."""
    credit: EditorCredit | None = None
    """What its editor has earned so far."""

    @property
    def in_words(self) -> str:
        return f"{'the editor of ' if self.is_editor_only else ''}agent {self.index} of {self.run}"


class InheritedAgent(ApiModel):
    origin: Origin
    earlier_commit: str
    """Its commit in the earlier run."""
    commit: str
    """Its commit in this run, whose parent is the seed's."""
    tree: str
    task_files: str | None = None
    editor: str | None = None


class Inheritance(ApiModel):
    seed: Origin
    """Which agent the seed was."""
    agents: Annotated[list[InheritedAgent], Field(max_length=8)] = []
    """The other inherited agents."""
    earlier_children: int = 0
    """How many agents the earlier runs made. Random draws go on from there, so that they are not repeated."""
    first_seed: str
    """The commit of the seed with which the line of runs began."""
    source: str | None = None
    """A digest of `agent.source`, if it was read."""
    has_baseline: bool | None = None
    """Set if `agent.source` differs from the seed. The verdict then has it as the control `Production`."""
