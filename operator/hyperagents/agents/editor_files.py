"""The files that only the editor reads, `editorPaths`, and the rest of an agent, which is all that a trial gets."""

import re
from collections.abc import Sequence

from hyperagents.agents import imports
from hyperagents.agents.paths import in_words, matches, restored
from hyperagents.agents.prompt import EXAMPLES, PROMPT, is_text
from hyperagents.api.spec import RunSpec
from hyperagents.archive.links import resolved
from hyperagents.archive.tree import BadTree, Tree, digest_of, links_of
from hyperagents.search.policies import required_modules

EditorPaths = Sequence[str] | None
"""`Prepared.editor_paths`. None for a run that has no editor files."""
NEVER_SEEN = "trials never see the files in editorPaths"
VERSION_DIGITS = 12


def without_editor(tree: Tree, paths: EditorPaths) -> Tree:
    """What a trial gets of an agent."""
    return {path: file for path, file in tree.items() if not matches(path, paths)} if paths else tree


def editor_version(tree: Tree, paths: EditorPaths) -> str | None:
    if not paths:
        return None
    return digest_of({path: file for path, file in tree.items() if matches(path, paths)})[:VERSION_DIGITS]


def task_files_digest(tree: Tree, paths: EditorPaths) -> str | None:
    """Agents with the same digest are the same to a trial."""
    return digest_of(without_editor(tree, paths)) if paths else None


def with_editor_of(other: Tree, tree: Tree, spec: RunSpec, paths: EditorPaths) -> Tree | None:
    """`tree` with the editor files of `other`. None if that editor might not work there."""
    try:
        mixed = restored(tree, other, paths or ())
    except BadTree:  # a file of one is a folder of the other
        return None
    module = spec.search.meta_agent.module
    return None if imports.has_changed(module, spec.command_for(module), other, mixed) else mixed


def why_trials_need_editor(tree: Tree, spec: RunSpec, paths: EditorPaths) -> str | None:
    """Finds the files that are imported or named in a command. One that is opened at run time shows in a trial."""
    needed = set[str]()
    for module in required_modules(spec).in_trials if paths else ():
        needed |= imports.files_of(module, spec.command_for(module), tree)
    if is_text(tree) and not spec.agent.command:
        needed |= {PROMPT, EXAMPLES} | {resolved(name, links_of(tree)) or name for name in (PROMPT, EXAMPLES)}
    hidden = sorted(path for path in needed & tree.keys() if matches(path, paths or ()))
    return f"the task agent needs {in_words(hidden)}, and {NEVER_SEEN}" if hidden else None


def hidden_files(tree: Tree, paths: EditorPaths) -> list[str]:
    return sorted(tree.keys() - without_editor(tree, paths).keys())


def explained(crash: str, hidden: Sequence[str]) -> str:
    """Adds the reason to a crash that names a file which the agent has and its trials lack."""
    named = [path for path in hidden if re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w-])", crash)]
    return f"it needs {in_words(named)}, and {NEVER_SEEN}: {crash}" if named else crash


def note_for_editor(paths: EditorPaths) -> str | None:
    if not paths:
        return None
    return (
        f"These paths are the editor's own: {', '.join(f'`{path}`' for path in paths)}. Trials never see them, so the "
        "task agent cannot use them. A child that changes only those keeps its parent's score, and costs no scoring."
    )
