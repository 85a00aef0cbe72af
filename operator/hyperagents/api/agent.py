"""The agent that a run starts from, and how agents of other runs are named."""

from typing import Annotated, Literal

from pydantic import Field

from hyperagents.api.base import ApiModel, ObjectName, Rule, Text
from hyperagents.api.source import Source

# A name, extras, versions and markers. Not an address or a path, since those could be built from source.
REQUIREMENT = r"""^[A-Za-z0-9][-A-Za-z0-9._\[\],<>=!~*+;'" ()]*$"""


class ArchivedRun(ApiModel):
    run: ObjectName | None = None
    """A run in this namespace. Cluster only."""
    archive: Text | None = None
    """A run's `status.archive` in this namespace, or under the embedded engine its output folder."""

    rules = (
        Rule(
            "has(self.run) != has(self.archive)",
            lambda other: (other.run is None) != (other.archive is None),
            "set exactly one of run and archive",
        ),
    )


class ArchivedAgent(ArchivedRun):
    generation: Annotated[int, Field(ge=0)] | None = None
    """The agent's index. Without it, this run waits for that one to succeed, and then uses `choose`."""
    choose: Literal["Best", "Growth"] | None = None
    """The best score (the default), or the agent whose descendants gained most."""

    rules = (
        *ArchivedRun.rules,
        Rule(
            "!(has(self.generation) && has(self.choose))",
            lambda agent: agent.generation is None or agent.choose is None,
            "set generation or choose, not both",
        ),
    )  # type: ignore[assignment]


class Transfer(ArchivedAgent):
    reset: Literal["TaskAgent", "MetaAgent"] | None = None
    """Takes that part from the other run's seed instead."""


class AgentSpec(ApiModel):
    source: Source | None = None
    """A folder with `task_agent.py`, and `meta_agent.py` if it has its own. Default: the built-in seed."""
    from_run: Transfer | None = None
    """An agent of another run, in place of `source`."""
    instructions: Annotated[str, Field(max_length=16384)] | None = None
    """Shown to the meta agent."""
    protected_paths: Annotated[list[Annotated[str, Field(min_length=1, max_length=256)]], Field(max_length=64)] = []
    """Files, folders or patterns such as `*.lock`. Every child has them as the seed does."""
    requirements: Annotated[
        list[Annotated[str, Field(pattern=REQUIREMENT, max_length=256)]], Field(max_length=256)
    ] = []
    """Python packages for agent code, such as `openai>=1`. They are installed once, from wheels only."""
    package_index: Annotated[str, Field(pattern=r"^https?://", max_length=2048)] | None = None
    """The index that serves `requirements`. Default: PyPI, or none if `wheels` is set."""
    wheels: Source | None = None
    """A wheel, or a folder of them, that serves `requirements`."""
    python_version: Annotated[str, Field(pattern=r"^3\.[0-9]{1,2}$", max_length=4)] | None = None
    """The sandbox's Python, such as `"3.12"`, where it is not the worker's. It chooses among compiled wheels."""

    rules = (
        Rule(
            "!(has(self.source) && has(self.fromRun))",
            lambda agent: agent.source is None or agent.from_run is None,
            "set source or fromRun, not both",
        ),
        Rule(
            "size(self.requirements) > 0 || !(has(self.packageIndex) || has(self.wheels) || has(self.pythonVersion))",
            lambda agent: bool(agent.requirements) or not (agent.package_index or agent.wheels or agent.python_version),
            "packageIndex, wheels and pythonVersion serve requirements; list those, or remove these",
        ),
    )
