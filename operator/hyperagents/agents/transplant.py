"""A later agent's editor on the seed's task agent, which is where `eval --editor` starts each child."""

from dataclasses import dataclass

from hyperagents.agents import imports
from hyperagents.agents.editor_files import EditorPaths
from hyperagents.agents.paths import restored
from hyperagents.api.spec import RunSpec
from hyperagents.archive.tree import Tree
from hyperagents.search.policies import required_modules


@dataclass(frozen=True)
class Transplant:
    start: Tree
    """What the editor is given to change: the seed, with the editor's own files."""
    editor: Tree
    """What the editor runs from. It differs from `start` only in helpers that the task agent may use too."""


def transplant(agent: Tree, seed: Tree, spec: RunSpec, paths: EditorPaths) -> Transplant:
    """Without `paths`, the editor's own files are its module or its command's files, and what only those import.

    Nothing else of the agent's is taken, so its editor cannot copy what the run has found since. Raises BadTree.
    """
    module = spec.search.meta_agent.module
    needed = imports.files_of(module, spec.command_for(module), agent)
    in_trials = (imports.files_of(each, spec.command_for(each), seed) for each in required_modules(spec).in_trials)
    start = restored(seed, agent, paths or sorted(needed.difference(*in_trials)))
    editor = restored(start, agent, sorted(needed))
    return Transplant(start, start if editor == start else editor)
