"""The environment variables of agent code: those that the run sets, and the user's `agent.env`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hyperagents.agents.agent import model_variables
from hyperagents.api.agent import AgentSpec, variable_name
from hyperagents.api.base import BadInput
from hyperagents.api.errors import did_you_mean
from hyperagents.api.service import Service
from hyperagents.gateway.protocol import service_path, tools_path
from hyperagents.sandbox.host.environment import Environment
from hyperagents.sandbox.host.shared import PACKAGES, TOKEN_TABLES
from hyperagents.sandbox.images.portable_python import LAUNCHER, PATH_VARIABLE

PREFIX = "HYPERAGENTS_"
AGENT, ANSWER, RESULTS = f"{PREFIX}AGENT", f"{PREFIX}ANSWER", f"{PREFIX}RESULTS"
PYTHON, TOOLS, TRY_DRAFT = f"{PREFIX}PYTHON", f"{PREFIX}TOOLS", f"{PREFIX}TRY_DRAFT"
PROGRAMS = "bin"
"""The folder, in an edit's sandbox, that has the command `try-draft`."""
FOR_MODELS = ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")
# The run sets these too, but `agent.env` may replace them.
ADJUSTABLE = ("HOME", "PATH", "PYTHONPATH")
NAME = r"[A-Za-z_][A-Za-z0-9_]*"
REFERENCE = re.compile(rf"\$\$\(|\$\(({NAME})\)")
FOR_LIBRARIES = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # litellm would wait for these two downloads
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "MSWEA_COST_TRACKING": "ignore_errors",  # mini-swe-agent would crash on a model's name that has no price
}


def mount_variable(name: str) -> str:
    return f"{PREFIX}MOUNT_{variable_name(name)}"


def service_variable(name: str) -> str:
    return f"{PREFIX}SERVICE_{variable_name(name)}"


@dataclass(frozen=True)
class Variables:
    """What one part of an agent is given."""

    env: Mapping[str, str] = field(default_factory=dict)
    services: Sequence[Service] = ()
    results: str | None = None
    """The name of a meta agent's folder of results."""
    is_editor: bool = False
    has_drafts: bool = False

    def of(self, environment: Environment, key: str, own: Mapping[str, str]) -> dict[str, str]:
        """`own` are those that only the agent's adapter knows."""
        packages, inherited = f"{environment.control}/{PACKAGES}", environment.variables
        defaults = FOR_LIBRARIES | {"TIKTOKEN_CACHE_DIR": f"{environment.control}/{TOKEN_TABLES}"}
        ours = {name: inherited.get(name, value) for name, value in defaults.items()} | {
            "HOME": inherited.get("HOME", environment.root),
            "PATH": f"{packages}/bin:{inherited.get('PATH', '/usr/bin:/bin')}",
            "PYTHONPATH": packages,
            **({PYTHON: LAUNCHER} if environment.workdir else {}),
            **model_variables(environment, key),
            TOOLS: environment.gateway_url + tools_path(key),  # always, since an agent may read it as it is imported
            **{mount_variable(name): path for name, path in environment.mounts.items()},
            **{service_variable(s.name): environment.gateway_url + service_path(key, s.name) for s in self.services},
            **({RESULTS: f"{environment.root}/{self.results}"} if self.results else {}),
            **({TRY_DRAFT: f"{environment.root}/{PROGRAMS}/try-draft"} if self.has_drafts else {}),
            **own,
        }
        # An entry is left out where it refers to what this part lacks, such as a service.
        given = ours | {
            name: REFERENCE.sub(lambda found: ours[found[1]] if found[1] else "$(", value)
            for name, value in self.env.items()
            if _references(value) <= ours.keys()
        }
        if self.is_editor:
            given["PATH"] += f":{environment.root}/{PROGRAMS}"
        if packages not in given["PYTHONPATH"].split(":"):
            given["PYTHONPATH"] += f":{packages}"
        if environment.workdir:  # the image's own Python must not find the agent's packages
            given[PATH_VARIABLE] = given.pop("PYTHONPATH")
        return given


def check_variables(spec: AgentSpec) -> None:
    known = [
        *ADJUSTABLE,
        *FOR_MODELS,
        *(AGENT, ANSWER, PYTHON, RESULTS, TOOLS, TRY_DRAFT),
        *(mount_variable(mount.name) for mount in spec.mounts or ()),
        *(service_variable(service.name) for service in spec.services or ()),
    ]
    for name, value in (spec.env or {}).items():
        where = f"spec.agent.env.{name[:100]}"
        if not re.fullmatch(NAME, name) or len(name) > 256:
            raise BadInput(f"spec.agent.env: {name[:100]!r} cannot name a variable; use letters, digits and '_'")
        if name in FOR_MODELS or name.startswith(PREFIX):
            whose = "this variable" if name in FOR_MODELS else f"the variables that start with {PREFIX}"
            raise BadInput(f"{where}: the run itself sets {whose}; remove the entry")
        _check_text(value, _references(value), known, where)
    for where, argv in (("spec.agent.command", spec.command), ("spec.agent.metaCommand", spec.meta_command)):
        if argv and not argv[0].strip():
            raise BadInput(f"{where}[0] is empty; name a program")
        for number, argument in enumerate(argv or ()):
            # Any other may be meant for a shell.
            meant_for_us = {name for name in _references(argument) if name.startswith(PREFIX)}
            _check_text(argument, meant_for_us, known, f"{where}[{number}]")


def _check_text(text: str, references: set[str], known: Sequence[str], where: str) -> None:
    if "\0" in text:
        raise BadInput(f"{where} has a NUL character; remove it")
    if unknown := references - set(known):
        name = min(unknown)
        raise BadInput(
            f"{where}: the run sets no variable {name[:100]} (for the text itself, write `$$(`); "
            + did_you_mean(name, known)
        )


def _references(text: str) -> set[str]:
    return set(filter(None, REFERENCE.findall(text)))
