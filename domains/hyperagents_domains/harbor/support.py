"""Finds what a task needs and we do not provide. Such a task is skipped, and so never scored 0."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from hyperagents_domains.harbor.config import Environment, TaskConfig

COMPOSE_FILES = ("docker-compose.yaml", "docker-compose.yml")
ROOT_USERS = (None, "root", "0", 0)
# Harbor's own template sets these keys, and they do not affect what the task finds in its container.
USUAL_KEYS = {"build", "image", "command", "environment", "volumes", "deploy", "network_mode", "container_name"}
VARIABLE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")


class Unsupported(Exception):
    """Its text completes "skipped for"."""


def check_config(config: TaskConfig) -> None:
    if config.steps:
        raise Unsupported("several steps")
    users = [config.agent.user, config.verifier.user, *(each.user for each in config.verifier.collect)]
    if any(user not in ROOT_USERS for user in users):
        raise Unsupported("a user other than root")
    if ({each.service for each in config.artifacts} | {each.service for each in config.verifier.collect}) - {"main"}:
        raise Unsupported("several services")
    for environment in filter(None, [config.environment, config.verifier.environment]):
        _check_environment(environment)


def _check_environment(environment: Environment) -> None:
    needs = {
        "a system other than Linux": environment.os.lower() != "linux",
        "MCP servers": environment.mcp_servers,
        "a service with a health check": environment.healthcheck,
        "a TPU, or a certain type of GPU": environment.tpu or (environment.gpus and environment.gpu_types),
    }
    for need, is_needed in needs.items():
        if is_needed:
            raise Unsupported(need)


def check_dockerfile(text: str) -> None:
    """Containers run our server as root, in place of the image's entry point."""
    stage = re.split(r"(?im)^\s*FROM\s", text)[-1]
    if (users := re.findall(r"(?m)^\s*USER\s+([^\s:]+)", stage)) and users[-1] not in ROOT_USERS:
        raise Unsupported("a user other than root")
    if (entries := re.findall(r"(?m)^\s*ENTRYPOINT\s+(.*)", stage)) and not re.match(r"\[\s*\]", entries[-1]):
        raise Unsupported("an ENTRYPOINT")


def compose_variables(folder: Path) -> dict[str, str]:
    """The variables in the folder's compose file. Raises Unsupported if the file describes more than one container."""
    if not (file := next((folder / name for name in COMPOSE_FILES if (folder / name).is_file()), None)):
        return {}
    try:
        services = yaml.safe_load(file.read_bytes())["services"]
        if len(services) > 1:
            raise Unsupported("several services")
        (service,) = services.values()
        if special := _special_keys(service):
            raise Unsupported(f"a compose file that sets {min(special)}")
        given = service.get("environment") or {}
        pairs = given.items() if isinstance(given, dict) else (_assignment(entry) for entry in given)
        return {
            str(name): f"${{{name}}}" if value is None else str(value) for name, value in pairs if name != "TEST_DIR"
        }
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError, RecursionError):
        raise Unsupported("a compose file that cannot be read") from None


def _assignment(entry: str) -> tuple[str, str | None]:
    name, equals, value = entry.partition("=")
    return name, value if equals else None


def _special_keys(service: dict[str, Any]) -> set[str]:
    build = service.get("build") or {}
    build = build if isinstance(build, dict) else {"context": build}
    is_usual = {
        "build": all(value in (".", "./", "${CONTEXT_DIR}", "Dockerfile") for value in build.values()),
        "image": "build" in service or "${" in service.get("image", "${"),
        "command": service.get("command")
        in (None, ["sh", "-c", "sleep infinity"], ["sleep", "infinity"], "sleep infinity"),
        "volumes": all("_LOGS_PATH}" in str(volume) for volume in service.get("volumes") or ()),
        "network_mode": "${NETWORK_MODE" in service.get("network_mode", "${NETWORK_MODE"),
    }
    return {str(key) for key in service if key not in USUAL_KEYS or not is_usual.get(key, True)}


def resolved(variables: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Harbor takes `${NAME}` from the user's shell. We take it only from `options.env`, so no key gets in unasked."""

    def value_of(text: str) -> str:
        if not (found := VARIABLE.fullmatch(text)):
            return text
        if (value := given.get(found[1], found[2])) is None:
            raise Unsupported(f"the variable {found[1]}, which options.env does not set")
        return value

    return {name: value_of(text) for name, text in variables.items()}
