"""Decides which files leave a user's folder, for a seed, an added edit, a baseline, a mount or an upload."""

import os
import re
import stat
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path, PurePath
from typing import Literal

from hyperagents.archive import layout
from hyperagents.archive.tree import holds_keys, is_left_out
from hyperagents.inputs.privacy import keys
from hyperagents.inputs.privacy.content import MOST_BYTES, blocks_of
from hyperagents.inputs.privacy.private import Private

MOST_NAMED = 8
MOST_FILES = 1_000_000
# Only a volume claim can be larger. Beyond this many bytes, files are judged by their names alone.
MOST_BYTES_SEARCHED = 8 * 2**30
LARGEST_SETTINGS = 2**20
CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".tsx", ".sh", ".go", ".rs", ".java", ".rb", ".c", ".cpp")
MODULES = (".py", ".pkl", ".pickle")
PROSE = (".md", ".txt", ".j2", ".jinja", ".jinja2", ".prompt", ".tmpl")
# The first bytes of programs and GGUF weights. Such files are large, and hold no table.
COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"GGUF")
# A prompt may quote a few examples that are also in the data. A file with more counts as a table.
MOST_QUOTED = 5


class Why(StrEnum):
    """Completes "left out, as ..."."""

    GENERATED = "history, a cache or bytecode"
    ENVIRONMENT = "a virtual environment"
    MOUNT = "a mount"
    RUN = "a run's output"
    MANIFEST = "a manifest or a Secret"
    CREDENTIALS = "a credential file"
    KEY = "a file that holds a key"
    DATA = "a domain's data or code"
    ROWS = "a file that holds held-out rows"

    @property
    def is_private(self) -> bool:
        return self not in (Why.GENERATED, Why.ENVIRONMENT, Why.MOUNT)


@dataclass
class Selection:
    top: Path
    taken: dict[str, os.stat_result] = field(default_factory=dict)
    """The included files. Folders are not listed, and links are not followed."""
    left_out: dict[str, Why] = field(default_factory=dict)
    quoting: list[str] = field(default_factory=list)
    """Files that hold held-out rows, and are taken since the agent cannot work without them."""

    def path_of(self, name: str) -> Path:
        return self.top / name if self.top.is_dir() else self.top

    @property
    def private(self) -> list[str]:
        return sorted(name for name, why in self.left_out.items() if why.is_private)

    def lacks(self, name: str) -> bool:
        return any(str(each) in self.left_out for each in (PurePath(name), *PurePath(name).parents))

    def notices(self, what: str, *, in_full: bool = False) -> Iterator[str]:
        for why in Why if in_full else (why for why in Why if why not in (Why.GENERATED, Why.MOUNT)):
            if names := [name for name, each in self.left_out.items() if each == why]:
                yield f"left out of {what}, as {why}: {named(names, in_full=in_full)}"
        if self.quoting:
            fix = "scores on those rows are no evidence, so remove them from these files or from the data"
            yield f"{what} quotes held-out rows in {named(self.quoting, in_full=in_full)}; {fix}"


def named(names: Collection[str], *, in_full: bool = False) -> str:
    shown = sorted(names)[: 25 * MOST_NAMED if in_full else MOST_NAMED]
    more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
    return ", ".join(repr(name[:120]) for name in shown) + more


def select(
    top: Path,
    private: Private,
    places: Mapping[Path, Why] = {},
    *,
    needed: Collection[str] = (),
    kind: Literal["for agents", "code", "data"] = "for agents",
    most_files: int = MOST_FILES,
) -> Selection:
    """Selects the files to include from `top`, a file or a folder with no link in its path.

    `places` are further paths to leave out. `needed` are the files that the agent cannot run without. Less is left out
    of a domain's `code` or `data`, which no agent sees: a grader needs its modules, and tasks may be about keys and
    Secrets. The walk stops once it exceeds `most_files`, and the caller must then refuse the selection.
    """
    found, is_data = Selection(top), kind == "data"
    places = dict.fromkeys(private.data, Why.DATA) | dict(places)
    places |= {path: Why.RUN if path.is_dir() else Why.MANIFEST for path in private.own}
    _walk(found, places, most_files, is_data=is_data)
    if len(found.taken) > most_files:
        return found
    marks = {*private.key_marks, *(() if is_data else marks_in_left_out(found))}
    searched, with_rows = 0, {}
    for name, info in found.taken.items():
        searched += min(info.st_size, MOST_BYTES)
        if not stat.S_ISREG(info.st_mode) or searched > MOST_BYTES_SEARCHED:
            continue
        if kind == "code" and name.endswith(MODULES):
            continue
        path = found.path_of(name)
        why, rows, labelled = _search(path, private, marks, is_data=is_data)
        if not why and name not in needed and private.is_copy_of_data(path, name, info.st_size):
            why = Why.DATA
        if not why and private.is_image_of_task(path, name):
            why = Why.DATA
        if why:
            found.left_out[name] = why
        elif rows:
            with_rows[name] = min(rows, labelled) if name.endswith(CODE) else rows  # code may list the possible inputs
    for name, rows in with_rows.items():
        if name in needed or (needed and rows <= MOST_QUOTED and _is_part_of_program(name, found)):
            found.quoting.append(name)
        else:
            found.left_out[name] = Why.ROWS
    found.taken = {name: info for name, info in found.taken.items() if name not in found.left_out}
    return found


def _walk(found: Selection, places: Mapping[Path, Why], most_files: int, *, is_data: bool) -> None:
    pending = [(found.top, "" if found.top.is_dir() else found.top.name)]
    while pending and len(found.taken) <= most_files:
        path, name = pending.pop()
        info = path.lstat()
        is_folder = stat.S_ISDIR(info.st_mode)
        if is_folder and _is_a_run(path):
            found.left_out[name or "."] = Why.RUN
        elif name and (why := places.get(path) or _by_name(path, is_data=is_data)):
            found.left_out[name] = why
        elif is_folder:
            pending += [(path / entry, os.path.join(name, entry)) for entry in sorted(os.listdir(path), reverse=True)]
        else:
            found.taken[name] = info


def _is_a_run(folder: Path) -> bool:
    """Whether the folder is a run's output, even of a run that stopped right after `evolve` wrote its project."""
    signs = ((layout.FORMAT, layout.RUN), (layout.FORMAT, layout.LOCK), (layout.LOCK, "project/run.yaml"))
    return any(all(os.path.lexists(folder / name) for name in names) for names in signs)


def _by_name(path: Path, *, is_data: bool) -> Why | None:
    if path.name == ".venv" or (not is_data and _is_environment(path)):
        return Why.ENVIRONMENT
    if holds_keys(path.name) or (not is_data and keys.is_credential_file(path)):
        return Why.CREDENTIALS
    return Why.GENERATED if is_left_out(path.name) else None


def _is_environment(path: Path) -> bool:
    signs = ["pyvenv.cfg", "conda-meta", *(["bin/python", "bin/python3"] if "env" in path.name.lower() else [])]
    return path.is_dir() and any(os.path.lexists(path / sign) for sign in signs)


def marks_in_left_out(found: Selection) -> Iterator[str]:
    """Marks the keys that the user keeps in `.env` or in a Secret, so that they are found in other files too."""
    settings = [name for name, why in found.left_out.items() if why in (Why.CREDENTIALS, Why.MANIFEST)]
    manifests = [name for name in found.taken if name.endswith((".yaml", ".yml"))]
    for name in (*settings, *manifests):
        path = found.path_of(name)
        is_readable = path.is_file() and not path.is_symlink() and os.access(path, os.R_OK)
        if is_readable and path.stat().st_size <= LARGEST_SETTINGS:
            text = path.read_bytes()
            yield from keys.marks_of_settings(text) if name in found.left_out or keys.is_manifest(text) else ()


def _search(path: Path, private: Private, marks: Collection[str], *, is_data: bool) -> tuple[Why | None, int, int]:
    """Returns why the file is always private, if it is, and how many held-out rows and labels it has."""
    rows = private.rows.new_search() if private.tasks else None
    is_text_about_manifests = path.suffix.lower() in (*CODE, *PROSE)
    for block in blocks_of(path):
        if not (is_data or is_text_about_manifests) and keys.is_manifest(block):
            return Why.MANIFEST, 0, 0
        if keys.has_marked_key(block, marks) or (not is_data and keys.has_key_form(block)):
            return Why.KEY, 0, 0
        if block.startswith(COMPILED):
            rows = None
        if rows:
            private.rows.search(block, rows)
    return (None, private.rows.count(rows), len(rows.labelled)) if rows else (None, 0, 0)


def _is_part_of_program(name: str, found: Selection) -> bool:
    """Whether it is a prompt, or a file other than a table that the agent's code imports or names."""
    path = PurePath(name)
    if path.suffix in PROSE and re.search(r"prompt|skill|^(agents|claude)\.md$", name, re.IGNORECASE):
        return True
    if path.suffix in CODE:
        module = path.parent.name if path.stem in ("__init__", "index") else path.stem
        use = rf"\b(import|from|require|source)\b.*\b{re.escape(module)}\b"
    elif path.suffix in (*PROSE, ".yaml", ".yml", ".toml"):
        use = re.escape(path.name)
    else:
        return False
    code = (each for each, info in found.taken.items() if each.endswith(CODE) and stat.S_ISREG(info.st_mode))
    return any(re.search(use, found.path_of(each).read_text(errors="replace")) for each in code if each != name)
