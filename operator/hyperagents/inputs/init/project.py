"""The files of a user's project, as far as `init` looks at them. It reads them and runs nothing."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from hyperagents.api.base import Json
from hyperagents.archive import layout
from hyperagents.runtime.text import as_text

DEEPEST, MOST_FILES, MOST_SOURCES, MOST_BYTES = 3, 5000, 300, 2**20
NODE_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts")
NOT_OWN = ("node_modules", "__pycache__", "site-packages", "__MACOSX")
# A folder that holds one of these is a virtual environment or a run's output.
GENERATED = ("pyvenv.cfg", layout.FORMAT)


@dataclass(frozen=True)
class Project:
    folder: Path

    @cached_property
    def files(self) -> list[str]:
        """The project's files, the least deeply nested first."""
        return sorted(islice(self._walk(), MOST_FILES), key=lambda name: (name.count("/"), name))

    @cached_property
    def sources(self) -> dict[str, str]:
        names = [name for name in self.files if name.endswith((".py", *NODE_SUFFIXES)) and not _is_test(name)]
        return {name: self.text(name) for name in names[:MOST_SOURCES]}

    @cached_property
    def package(self) -> Json:
        """Its package.json, if it has one that can be read."""
        try:
            found = json.loads(self.text("package.json"))
        except (ValueError, RecursionError):
            return {}
        return found if isinstance(found, dict) else {}

    def has(self, name: str) -> bool:
        return os.path.exists(self.folder / name)

    def text(self, name: str) -> str:
        """Empty if there is no such file."""
        if not os.path.isfile(self.folder / name):
            return ""
        with (self.folder / name).open("rb") as file:
            return "\n".join(as_text(file.read(MOST_BYTES), errors="replace").splitlines())

    def _walk(self) -> Iterator[str]:
        for place, folders, files in os.walk(self.folder):
            inside = Path(place).relative_to(self.folder)
            if inside.parts and any(name in files for name in GENERATED):
                folders.clear()
                continue
            is_deepest = len(inside.parts) == DEEPEST
            folders[:] = sorted(n for n in folders if not (is_deepest or n.startswith(".") or n in NOT_OWN))
            yield from ((inside / name).as_posix() for name in files if not name.startswith((".", "~$")))


def _is_test(name: str) -> bool:
    path = Path(name)
    is_tooling = path.name in ("setup.py", "conftest.py") or ".test." in path.name or ".config." in path.name
    return is_tooling or path.name.startswith("test_") or bool({"test", "tests"} & set(path.parts[:-1]))
