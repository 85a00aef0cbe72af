"""A successor's first agents: the earlier run's best as its seed, and that run's other leaders and editors."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hyperagents.agents.editor_files import (
    EditorPaths,
    editor_version,
    task_files_digest,
    why_trials_need_editor,
    with_editor_of,
)
from hyperagents.agents.paths import allowed_part, restored
from hyperagents.api.inheritance import Inheritance, InheritedAgent
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout
from hyperagents.archive.history import History
from hyperagents.archive.store import Store, required
from hyperagents.archive.tree import BadTree, Tree, digest_of
from hyperagents.inputs import text_agents
from hyperagents.records.legacy import Heritage, LeftAgent
from hyperagents.search.policies import policy_of

FIELD = "spec.continues"


@dataclass(frozen=True)
class Inherited:
    heritage: Heritage
    trees: Mapping[str, Tree]
    """By commit, the files of each agent that the earlier run left."""

    @property
    def best(self) -> LeftAgent:
        return self.heritage.legacy.leaders[0]

    def files_of(self, agent: LeftAgent) -> Tree:
        tree, paths = self.trees[agent.commit], self.heritage.prepared.editor_paths or ()
        return restored(tree, self.trees[agent.editor_commit], paths) if agent.editor_commit else tree


async def read_inherited(store: Store) -> Inherited:
    heritage = await required(store, layout.HERITAGE, Heritage.model_validate_json)
    agents = (*heritage.legacy.leaders, *heritage.legacy.editors)
    commits = {commit for each in agents for commit in (each.commit, each.editor_commit) if commit}
    with tempfile.TemporaryDirectory() as folder, History(Path(folder)) as history:
        await history.load_bundles(store, heritage.legacy.history, only_to_read=True)
        return Inherited(heritage, {commit: history.tree(commit) for commit in commits})


async def save_agents(
    inherited: Inherited, spec: RunSpec, paths: EditorPaths, history: History, seed: str, store: Store
) -> Inheritance:
    """Commits each of the other agents on top of the seed, which `history` has."""
    agents = []
    for left, tree in _others(inherited, spec, paths, history.tree(seed)):
        commit = history.commit(tree, seed, f"Inherited: {left.origin.in_words}")
        await history.save(store, commit, seed)
        agents.append(
            InheritedAgent(
                origin=left.origin,
                earlier_commit=left.commit,
                commit=commit,
                tree=history.tree_id(commit),
                task_files=task_files_digest(tree, paths),
                editor=editor_version(tree, paths),
            )
        )
    heritage = inherited.heritage
    return Inheritance(
        seed=inherited.best.origin,
        agents=agents,
        earlier_children=heritage.legacy.agents,
        first_seed=heritage.first_seed,
    )


def count_to_score(inherited: Inherited, spec: RunSpec, paths: EditorPaths, seed: Tree) -> int:
    """How many agents besides the seed are scored again before any child is made."""
    return sum(not left.origin.is_editor_only for left, _ in _others(inherited, spec, paths, seed))


def _others(inherited: Inherited, spec: RunSpec, paths: EditorPaths, seed: Tree) -> Iterator[tuple[LeftAgent, Tree]]:
    if not policy_of(spec).keeps_archive:
        return
    legacy, kept = inherited.heritage.legacy, [seed]
    # By index, since editors must not learn how they ranked on validation.
    for left in sorted(legacy.leaders[1:], key=lambda each: each.origin.index):
        tree = _as_edit_of(seed, inherited.files_of(left), inherited, spec, paths)
        if tree and _task_files(tree, paths) not in (_task_files(each, paths) for each in kept):
            kept.append(tree)
            yield left, tree
    for left in legacy.editors if spec.search.editor_selection == "Gain" and paths else ():
        carrier = _as_edit_of(seed, inherited.files_of(left), inherited, spec, paths)
        tree = carrier and with_editor_of(carrier, seed, spec, paths)
        if tree and editor_version(tree, paths) not in (editor_version(each, paths) for each in kept):
            kept.append(tree)
            yield left.but(origin=left.origin.but(is_editor_only=True)), tree


def _task_files(tree: Tree, paths: EditorPaths) -> str:
    return task_files_digest(tree, paths) or digest_of(tree)


def _as_edit_of(seed: Tree, tree: Tree, inherited: Inherited, spec: RunSpec, paths: EditorPaths) -> Tree | None:
    """The agent as this run would accept it from an editor. None if it cannot work under this run's settings."""
    best = inherited.files_of(inherited.best)
    # The seed may have gained or lost files, since this run may search in another way.
    tree = {path: file for path, file in seed.items() if path not in best} | tree
    tree = {path: file for path, file in tree.items() if path in seed or path not in best}
    try:
        tree, _, _ = allowed_part(tree, seed, spec.agent)
    except BadTree:
        return None
    is_text = text_agents.is_text_agent(seed, spec)
    if is_text != text_agents.is_text_agent(tree, spec) or (is_text and text_agents.why_not_text(tree, spec)):
        return None
    return None if why_trials_need_editor(tree, spec, paths) else tree
