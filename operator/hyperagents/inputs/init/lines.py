"""The lines of a drafted manifest, escaped so that no value or comment can change the YAML's structure."""

import math
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

# Any other string is quoted, since YAML readers disagree on whether 1e3, y or 0o7 is text.
PLAIN = re.compile(r"(?![yYnN]$)(\.|-{0,2}[A-Za-z_][-\w./]*)", re.ASCII)


@dataclass(frozen=True)
class Line:
    key: str
    value: Any
    why: str = ""

    def text(self) -> str:
        value = yaml.dump([self.value], Dumper=_Dumper, default_flow_style=True, **STYLE).strip()[1:-1]
        why = "".join(character if character.isprintable() else " " for character in self.why)
        return f"{self.key}: {value}" + (f"  # {why}" if why else "")


@dataclass
class Remarks:
    guesses: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """What is ambiguous, or still to do. Each names the flag or the step that settles it."""


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if PLAIN.fullmatch(data) else '"')


_Dumper.add_representer(str, _Dumper.represent_str)
STYLE: dict[str, Any] = {"width": math.inf, "allow_unicode": True, "sort_keys": False}


def source_at(path: Path, base: Path) -> dict[str, str]:
    """`base` is the manifest's folder."""
    relative = os.path.relpath(path.parent.resolve() / path.name, base)
    return {"path": f"./{relative}" if relative.startswith("~") else relative}


def some(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
