"""Which of an agent's files are the task agent's, and which of those it needs to run. The code is never run."""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from hyperagents.agents import imports
from hyperagents.agents.command_line import named_files
from hyperagents.agents.editor_files import EditorPaths, without_editor
from hyperagents.agents.prompt import EDITOR_PROMPT, EXAMPLE_IMAGES, EXAMPLES, PROMPT, TASK_AGENT, is_text
from hyperagents.api.spec import RunSpec
from hyperagents.archive.links import resolved
from hyperagents.archive.tree import File, Tree, links_of
from hyperagents.inputs.editor_paths import EDITORS

SEARCH_MODULES = (*(name.removesuffix(".py") for name in EDITORS), "select_next_parent", "ensemble")
NOTES = re.compile(r"(^|[/_.-])(notes?|scratch(pad)?|journal)([/_.-]|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Version:
    """One agent, as a repository would hold it."""

    whole: Tree
    files: Tree
    """The task agent's, without those of the product that it does not need."""
    needed: Collection[str]
    """Those that it imports, runs or names. It may read others too."""
    entry_files: list[str]
    is_text: bool


def version_of(tree: Tree, spec: RunSpec, editor_paths: EditorPaths, ours: Collection[str], first: Tree) -> Version:
    """`ours` are the paths that the product added. `first` is the agent that the user gave."""
    seen, command = without_editor(tree, editor_paths), spec.agent.command
    if not command and is_text(tree):
        named = [path for path in seen if path in (PROMPT, EXAMPLES) or path.startswith(f"{EXAMPLE_IMAGES}/")]
        used = _with_link_targets(named, seen)
        return Version(tree, {path: seen[path] for path in used}, used, [PROMPT], is_text=True)
    editors = {EDITOR_PROMPT} & set(ours)
    for module in SEARCH_MODULES:
        editors |= imports.files_of(module, spec.command_for(module), tree)
    entry_files = named_files(command, seen) if command else [TASK_AGENT]
    if TASK_AGENT in ours and TASK_AGENT in entry_files:  # the user's repository may have only the prompt
        entry_files.append(PROMPT)
    if not entry_files:  # an installed program, such as a coding CLI, finds its files by itself
        entry_files = [path for path in seen if path not in editors and path not in ours and not NOTES.search(path)]
    needed = _reached([*entry_files, *imports.files_of("task_agent", command, seen)], seen)
    named_by_editors = _reached(editors, tree)
    notes = {path for path in seen if path not in first and (NOTES.search(path) or path in named_by_editors)}
    unused = {*ours, *editors, *notes} - needed
    return Version(tree, {p: f for p, f in seen.items() if p not in unused}, needed, entry_files, is_text=False)


def _with_link_targets(paths: Collection[str], tree: Tree) -> set[str]:
    links = links_of(tree)
    return {*paths, *(resolved(path, links) or "" for path in paths)} & tree.keys()


def _reached(start: Iterable[str], tree: Tree) -> set[str]:
    """These files, and all that they import or name, and so on."""
    by_name = defaultdict(list)
    for path in tree:
        module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for name in {*path.split("/"), module}:
            by_name[name].append(path)
    found, imported, waiting = set[str](), set[str](), list(start)
    while waiting:
        if (path := waiting.pop()) in found or path not in tree:
            continue
        found.add(path)
        if path.endswith(".py") and path not in imported:
            imported |= (modules := imports.files_of("", [path], tree))
            waiting += modules
        waiting += [each for name in _names_in(path, tree[path]) for each in by_name.pop(name, ())]
    return found


def _names_in(path: str, file: File) -> set[str]:
    """The last part of everything that may be a path. For `skills/*.md`, that is `skills`."""
    if len(file.content) > imports.LARGEST_PARSED_BYTES or b"\0" in file.content:
        return set()
    texts = _strings(file.content) if path.endswith(".py") and not file.is_link else None
    texts = [file.content.decode(errors="replace")] if texts is None else texts
    words = {*texts, *(word for text in texts for word in re.findall(r"[\w./*-]+", text))}
    return {posixpath.basename(word.partition("*")[0].rstrip("/.")) for word in words}


def _strings(source: bytes) -> list[str] | None:
    """Python names a file in a string. Comments and docstrings only talk about it."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return [node.value for node in constants if isinstance(node.value, str)]
