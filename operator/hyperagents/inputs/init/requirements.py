"""The Python packages that a project needs."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from hyperagents.api.agent import REQUIREMENT
from hyperagents.inputs.init.lines import Line, Remarks, some
from hyperagents.inputs.init.project import Project

PACKAGES_BY_IMPORT = {
    **{name: name for name in ("anthropic", "openai", "litellm", "dspy", "langchain", "langgraph", "smolagents")},
    **{name: name.replace("_", "-") for name in ("pydantic_ai", "langchain_openai", "langchain_anthropic")},
    "agents": "openai-agents",
}


def requirements(projects: list[Project], remarks: Remarks) -> list[Line]:
    """`projects` are the agent's folder, and perhaps one above it."""
    listed, origin = _listed(projects, remarks)
    kept = [each for each in listed if re.match(REQUIREMENT, each) and not each.endswith((".whl", ".tar.gz"))]
    # An address may hold a password.
    if left_out := [re.sub(r"://[^/@\s]+@", "://", each) for each in listed if each not in kept]:
        remarks.doubts.append(
            f"Left out of {origin}: {some(left_out)}. Only named packages are installed; "
            "for others, set agent.wheels or agent.packageIndex."
        )
    if kept:
        remarks.guesses.append(f"Packages: {some(kept)}, from {origin}.")
    return [Line("requirements", list(dict.fromkeys(kept)), f"from {origin}")] if kept else []


def imports(project: Project, module: str) -> bool:
    pattern = re.compile(rf"^[ \t]*(?:from {module}\b|import (?:[\w.]+, *)*{module}\b)", re.MULTILINE)
    is_own = project.has(module) or project.has(f"{module}.py")
    return not is_own and any(pattern.search(text) for name, text in project.sources.items() if name.endswith(".py"))


def _listed(projects: list[Project], remarks: Remarks) -> tuple[list[str], str]:
    for project in projects:
        if listed := list(_from_text(project, "requirements.txt", set())):
            return listed, "requirements.txt"
        try:
            if listed := _from_pyproject(project):
                return listed, "pyproject.toml"
        except (ValueError, TypeError, AttributeError) as error:
            remarks.doubts.append(f"pyproject.toml cannot be read ({error}). List its packages in agent.requirements.")
    return [package for name, package in PACKAGES_BY_IMPORT.items() if imports(projects[0], name)], "its imports"


def _from_text(project: Project, name: str, seen: set[str]) -> Iterator[str]:
    seen.add(name)
    for line in project.text(name).replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)(#.*|--hash[= ]\S+)", "", line).strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[ =]*(.+)", line):
            other = posixpath.normpath(posixpath.join(posixpath.dirname(name), included[1]))
            if other not in seen:
                yield from _from_text(project, other, seen) if project.has(other) else [line]
        elif line:
            yield " ".join(line.split())


def _from_pyproject(project: Project) -> list[str]:
    document = tomllib.loads(project.text("pyproject.toml"))
    if listed := document.get("project", {}).get("dependencies"):
        return list(map(str, listed))
    poetry = document.get("tool", {}).get("poetry", {}).get("dependencies", {})
    return [_from_poetry(name, wanted) for name, wanted in poetry.items() if name != "python"]


def _from_poetry(name: str, wanted: Any) -> str:
    details = wanted if isinstance(wanted, dict) else {"version": wanted}
    if not isinstance(version := details.get("version"), str):
        return f"{name} @ a path, an address or several versions"
    name += f"[{','.join(details['extras'])}]" if details.get("extras") else ""
    if found := re.fullmatch(r"([\^~])(\d+(?:\.\d+)*)", version):
        parts = found[2].split(".")
        # ^ keeps the first part that is not 0, and ~ the first two.
        kept = 2 if found[1] == "~" else next((n for n, part in enumerate(parts, 1) if int(part)), len(parts))
        return f"{name}>={found[2]},=={'.'.join(parts[:kept])}.*"
    return name + ("" if version == "*" else f"=={version}" if version[:1].isdigit() else version)
