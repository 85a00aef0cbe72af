"""The agent that a run starts from, and references to the agents of other runs."""

from typing import Annotated, Any, Literal

from pydantic import Field

from hyperagents.api.base import ApiModel, ObjectName, Rule, ShortName, Text
from hyperagents.api.service import Service
from hyperagents.api.source import Source

# A name, extras, versions and markers. Not an address or a path, since those could be built from source.
REQUIREMENT = r"""^[A-Za-z0-9][-A-Za-z0-9._\[\],<>=!~*+;'" ()]*$"""
BY_NAME: dict[str, Any] = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
Argv = Annotated[list[Annotated[str, Field(max_length=16384)]], Field(min_length=1, max_length=64)]
PathPattern = Annotated[str, Field(min_length=1, max_length=256)]


class ArchivedRun(ApiModel):
    run: ObjectName | None = None
    """A run in this namespace. Cluster only."""
    archive: Text | None = None
    """The `status.archive` of a run in this namespace. Under the embedded engine, the run's output folder."""

    rules = (
        Rule(
            "has(self.run) != has(self.archive)",
            lambda other: (other.run is None) != (other.archive is None),
            "set exactly one of run and archive",
        ),
    )


class ArchivedAgent(ArchivedRun):
    generation: Annotated[int, Field(ge=0)] | None = None
    """The agent's index. If unset, this run waits for the other run to succeed, and picks an agent by `choose`."""
    choose: Literal["Best", "Growth"] | None = None
    """`Best` (the default) picks the highest score. `Growth` picks the agent whose descendants gained most."""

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
    """Replaces this part of the agent with the version in the other run's seed."""


class Mount(ApiModel):
    name: ShortName
    """The mount's name. Agent code finds the mount's path in `HYPERAGENTS_MOUNT_<NAME>`."""
    source: Source
    """A file or folder of 8 GiB at most."""


def variable_name(name: str) -> str:
    """The `<NAME>` part of the environment variable for a mount or a service."""
    return name.upper().replace("-", "_")


def _are_distinct(named: list[Mount] | list[Service] | None) -> bool:
    return len({variable_name(each.name) for each in named or ()}) == len(named or ())


class AgentSpec(ApiModel):
    # The agent that a run starts from, and how agent code is run. Fields added after the first release default to
    # None, so that `RunSpec.prepared_part` is unchanged for older specs.
    source: Source | None = None
    """A folder with `task_agent.py`, the files that `command` needs, or just `prompt.md`. It may have a meta agent.

    Default: the built-in seed. With `continues` it is not the seed. If it differs from the seed, the best agent must
    beat it too.
    """
    from_run: Transfer | None = None
    """An agent of another run, in place of `source`."""
    command: Argv | None = None
    """A program and its arguments, run in place of `task_agent.py`.

    `{name}` in an argument is replaced by the task input of that name.
    """
    meta_command: Argv | None = None
    """A program and its arguments, in place of `meta_agent.py`."""
    env: Annotated[dict[str, Annotated[str, Field(max_length=16384)]], Field(max_length=64)] | None = None
    """Environment variables for agent code.

    Put no secrets here. `$(NAME)` is replaced by a variable that the run sets.
    """
    models: Annotated[list[Annotated[str, Field(min_length=1, max_length=63)]], Field(max_length=16)] | None = None
    """Entries of `spec.models` that agent code may ask for, by their key or their `name`."""
    mounts: Annotated[list[Mount], Field(max_length=8, json_schema_extra=BY_NAME)] | None = None
    """Read-only data that agents can use. It is not part of an agent's files."""
    services: Annotated[list[Service], Field(max_length=16, json_schema_extra=BY_NAME)] | None = None
    """Your own HTTP services and MCP servers, which agents may call."""
    editable_paths: Annotated[list[PathPattern], Field(min_length=1, max_length=64)] | None = None
    """The only paths that an edit may change: files, folders or patterns such as `skills/**`."""
    editor_paths: Annotated[list[PathPattern], Field(max_length=64)] | None = None
    """The files that only the editor reads. Trials never see them, so an edit to them alone costs no scoring.

    The built-in editor adds its own, unless the list is empty. With `Reflection`, `editor.md` is its instruction.
    """
    instructions: Annotated[str, Field(max_length=16384)] | None = None
    """Instructions that are shown to the meta agent."""
    protected_paths: Annotated[list[PathPattern], Field(max_length=64)] = []
    """Paths that no edit may change: files, folders or patterns such as `*.lock`."""
    requirements: Annotated[
        list[Annotated[str, Field(pattern=REQUIREMENT, max_length=256)]], Field(max_length=256)
    ] = []
    """Python packages for agent code, such as `openai>=1`. They are installed once, from wheels only."""
    package_index: Annotated[str, Field(pattern=r"^https?://", max_length=2048)] | None = None
    """The package index to install `requirements` from. Default: PyPI, or none if `wheels` is set."""
    wheels: Source | None = None
    """A wheel, or a folder of wheels, to install `requirements` from."""
    python_version: Annotated[str, Field(pattern=r"^3\.[0-9]{1,2}$", max_length=4)] | None = None
    """The sandbox's Python version, such as `"3.12"`, if it differs from the worker's.

    It selects the compiled wheels to install.
    """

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
        Rule(
            "",  # The API server enforces this through the lists' keys, except that it treats `-` and `_` as different.
            lambda agent: _are_distinct(agent.mounts) and _are_distinct(agent.services),
            "two mounts or two services have the same name; rename one",
        ),
    )

    def mounts_by_field(self) -> dict[str, Mount]:
        return {f"spec.agent.mounts[{index}].source": mount for index, mount in enumerate(self.mounts or ())}
