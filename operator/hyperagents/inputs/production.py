"""A successor's `agent.source`: the agent that is in production. If the seed is another, it becomes a baseline."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hyperagents.agents.editor_files import without_editor
from hyperagents.agents.paths import in_words
from hyperagents.api.base import BadInput
from hyperagents.api.controls import PRODUCTION
from hyperagents.api.run import Prepared, PreparedAgent
from hyperagents.api.spec import RunSpec
from hyperagents.archive.history import History
from hyperagents.archive.store import Store
from hyperagents.archive.tree import Tree, digest_of, without_style
from hyperagents.inputs import text_agents
from hyperagents.inputs.agent_folder import AgentFolder, from_source
from hyperagents.inputs.privacy.private import Private
from hyperagents.inputs.seed import FIELD, Seed
from hyperagents.runtime.settings import SourceSettings
from hyperagents.search.policies import required_modules

GONE = f"{FIELD} no longer exists, so the verdict compares the best agent only with the earlier run's best"


@dataclass(frozen=True)
class Production:
    folder: AgentFolder | None
    """None if it is gone."""
    differing: list[str]
    """The task agent's files in which it differs from the seed."""

    @property
    def digest(self) -> str | None:
        return digest_of(self.folder.tree)[:16] if self.folder else None

    @property
    def notices(self) -> list[str]:
        if not self.folder:
            return [GONE]
        return [baseline_notice(f" in {in_words(self.differing)}")] if self.differing else []


def baseline_notice(where: str = "") -> str:
    return (
        f"{FIELD} differs from the earlier run's best agent{where}, so it is not the seed. "
        f"It is the baseline {PRODUCTION}, which the best agent must beat too"
    )


def is_gone(spec: RunSpec, folder: Path | None) -> bool:
    """`folder` is the manifest's."""
    if not (spec.continues and (source := spec.agent.source) and source.path and folder):
        return False
    return not os.path.lexists(folder / os.path.expanduser(source.path) / (source.sub_path or ""))


def read(spec: RunSpec, seed: Seed, private: Private, settings: SourceSettings, scratch: Path) -> Production:
    if is_gone(spec, settings.manifest_folder):
        return Production(None, [])
    found = from_source(spec, FIELD, private, settings, Path(tempfile.mkdtemp(dir=scratch)))
    not_in_trials = {f"{module}.py" for module in required_modules(spec).elsewhere}

    def task_files(tree: Tree) -> dict[str, bytes]:
        files = without_editor(tree, seed.editor_paths)
        return {path: without_style(file.content) for path, file in files.items() if path not in not_in_trials}

    theirs, ours = task_files(found.tree), task_files(seed.tree)
    # A user's folder may lack our own files, and those that are never read from it.
    ours = {p: c for p, c in ours.items() if p in theirs or not (p in seed.added or found.selection.lacks(p))}
    return Production(found, sorted(p for p in theirs.keys() | ours.keys() if theirs.get(p) != ours.get(p)))


async def with_production(
    prepared: Prepared, found: Production, spec: RunSpec, store: Store, scratch: Path
) -> Prepared:
    assert prepared.inheritance
    prepared = prepared.but(inheritance=prepared.inheritance.but(source=found.digest))
    if not (found.folder and found.differing and spec.agent.source):
        return prepared
    if is_text := text_agents.is_text_agent(found.folder.tree, spec):
        text_agents.check_domains(prepared.domains, FIELD)
    with History(Path(tempfile.mkdtemp(dir=scratch))) as history:
        await history.save(store, commit := history.commit(found.folder.tree, None, PRODUCTION), None)
        baseline = PreparedAgent(
            name=PRODUCTION,
            request=spec.agent.source.hashed(),
            commit=commit,
            tree=history.tree_id(commit),
            is_text=is_text or None,
        )
    return with_baseline(prepared, baseline)


def with_baseline(prepared: Prepared, baseline: PreparedAgent) -> Prepared:
    assert prepared.inheritance
    if any(each.name == PRODUCTION for each in prepared.controls or ()):
        raise BadInput(f"spec.verdict.controls: the run needs the name {PRODUCTION} for {FIELD}; rename your control")
    inheritance = prepared.inheritance.but(has_baseline=True)
    return prepared.but(controls=[*(prepared.controls or ()), baseline], inheritance=inheritance)
