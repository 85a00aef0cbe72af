"""The agent to ship, and the earlier versions of it that a repository may hold."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hyperagents.agents.built_in import shipped
from hyperagents.agents.prompt import EXAMPLES, PROMPT
from hyperagents.api.base import BadInput
from hyperagents.api.controls import PRODUCTION
from hyperagents.archive import layout
from hyperagents.archive.history import History, load_tree
from hyperagents.archive.line import read_line
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store, require
from hyperagents.archive.tree import BadTree, Tree, check_tree
from hyperagents.client.ship.task_files import Version, version_of
from hyperagents.inputs.editor_paths import KIT
from hyperagents.records.line import Line


@dataclass(frozen=True)
class Versions:
    agent: Version
    seeds: list[Version]
    """The run's own seed, and then those of the runs before it, the newest first."""
    ours: frozenset[str]
    """The paths that the product added."""
    line: Line
    beaten: Tree
    """The files of the control Production, if this agent beat it."""

    def held_back(self, base: Version) -> list[str]:
        """The files that the search changed and that are not the task agent's, but for the product's own."""
        before, after = base.whole, self.agent.whole
        others = (before.keys() | after.keys()) - base.files.keys() - self.agent.files.keys() - self.ours
        return sorted(path for path in others if before.get(path) != after.get(path))


async def load_versions(objects: RunObjects, store: Store, index: int) -> Versions:
    spec, prepared, lineage = objects.run.spec, objects.run.status.prepared, objects.lineage(index)
    assert prepared
    line = await read_line(store)
    earlier = [each.seed for each in reversed(line.runs)]
    if spec.agent.from_run and prepared.agent_source:
        earlier.append(await _root_of(store, prepared.agent_source))
    with tempfile.TemporaryDirectory() as scratch, History(Path(scratch)) as history:
        await history.load(store, list(dict.fromkeys([*lineage, *earlier])))
        agent, *seeds = map(history.tree, (lineage[-1], lineage[0], *earlier))
    try:
        check_tree(agent)
    except BadTree as error:
        raise BadInput(f"agent {index} cannot be shipped: {error}; ship another agent") from None
    ours = {*prepared.added, *(path for each in line.runs for path in each.added)}
    # `added` does not cover the built-in seed, nor the copy of it that `evolve` stored beside a prompt in 0.2.0.
    may_be_built_in = not spec.agent.source or spec.agent.editable_paths in ([PROMPT], [EXAMPLES])
    if may_be_built_in and any(path.startswith(f"{KIT}/") for path in seeds[-1].keys() - ours):
        ours |= shipped().keys()
    versions = [version_of(tree, spec, prepared.editor_paths, ours, seeds[-1]) for tree in (agent, *seeds)]
    return Versions(versions[0], versions[1:], frozenset(ours), line, await _beaten(objects, store, index))


async def _beaten(objects: RunObjects, store: Store, index: int) -> Tree:
    verdict, prepared = objects.run.status.verdict, objects.run.status.prepared
    if not (prepared and prepared.production and verdict and verdict.generation == index and not verdict.outdated):
        return {}
    has_won = any((each.name, each.result) == (PRODUCTION, "Improved") for each in verdict.controls)
    return await load_tree(store, [prepared.production.commit]) if has_won else {}


async def _root_of(store: Store, commit: str) -> str:
    """The seed of the run that an agent was taken from. A bundle's header names the commit that it builds on."""
    while found := re.match(rb"[^\n]*\n-([0-9a-f]{40})", await require(store, layout.bundle(commit))):
        commit = found[1].decode()
    return commit
