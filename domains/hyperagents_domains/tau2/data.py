"""Reads one domain's files from a checkout of tau2-bench."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from hyperagents.domain import BadInput

Name = Literal["airline", "retail", "telecom"]
DATABASES = {"airline": ("db.json",), "retail": ("db.json",), "telecom": ("db.toml", "user_db.toml")}
FIX = "name a whole checkout of sierra-research/tau2-bench, or its folder data/tau2"


@dataclass(frozen=True)
class Files:
    tasks: dict[str, list[dict[str, Any]]]
    """By split, as tau2 wrote them."""
    policy: str
    guidelines: str
    """How to play the user."""
    databases: dict[str, str]
    """By file name, the text."""

    @classmethod
    def read(cls, data: Path | None, name: Name) -> Self:
        if data is None:
            raise BadInput(f"data is needed; {FIX}")
        top = next((each for each in (data, data / "tau2", data / "data/tau2") if (each / "domains").is_dir()), None)
        if top is None:
            raise BadInput(f"data: it has no folder data/tau2/domains; {FIX}")
        own = f"domains/{name}"
        if name == "telecom":
            parts = {"main_policy": "main_policy.md", "tech_support_policy": "tech_support_manual.md"}
            policy = "\n".join(f"<{tag}>\n{_text(top, f'{own}/{file}')}\n</{tag}>" for tag, file in parts.items())
        else:
            policy = _text(top, f"{own}/policy.md")
        guidelines = _text(top, f"user_simulator/simulation_guidelines{'_tools' * (name == 'telecom')}.md")
        databases = {file: _text(top, f"{own}/{file}") for file in DATABASES[name]}
        return cls(_tasks(top, own), policy, guidelines.replace("<PERSONA_GUIDELINES>", ""), databases)


def _tasks(top: Path, own: str) -> dict[str, list[dict[str, Any]]]:
    known = {task["id"]: task for task in _json(top, f"{own}/tasks.json")}
    splits = _json(top, file := f"{own}/split_tasks.json")
    for split in ("train", "test"):
        if split not in splits:
            raise BadInput(f"data: {file} has no split {split!r}; {FIX}")
        if missing := [each for each in splits[split] if each not in known]:
            raise BadInput(f"data: {file} names the task {missing[0]!r}, which tasks.json lacks; {FIX}")
    return {split: [known[each] for each in splits[split]] for split in ("train", "test")}


def _json(top: Path, path: str) -> Any:
    try:
        return json.loads(_text(top, path))
    except ValueError as error:
        raise BadInput(f"data: {path} is not JSON ({error}); {FIX}") from None


def _text(top: Path, path: str) -> str:
    if not (top / path).is_file():
        raise BadInput(f"data: it lacks {path}; {FIX}")
    return (top / path).read_text(encoding="utf-8")
