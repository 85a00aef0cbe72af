"""The user's own agents besides the seed: the verdict's baselines, and edits that are added to the search."""

import asyncio
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.api.run import Prepared, PreparedAgent
from hyperagents.api.spec import RunSpec
from hyperagents.archive.history import History
from hyperagents.archive.store import Store
from hyperagents.archive.tree import Tree
from hyperagents.runtime.settings import SourceSettings
from hyperagents.worker.prepare.seed import from_folder
from hyperagents.worker.prepare.sources import fetch_with_links


def read(spec: RunSpec, where: str, data: Sequence[Path], settings: SourceSettings, scratch: Path) -> Tree:
    """`data` are the files that the domains were read from."""
    control = spec.verdict.agents_by_field().get(where)
    folder, _ = fetch_with_links(spec.other_agents()[where], where, settings, Path(tempfile.mkdtemp(dir=scratch)))
    if not folder.is_dir():
        raise BadInput(f"{where}: it is one file; name the folder that holds it")
    if not ((control and control.command) or spec.agent.command or os.path.lexists(folder / "task_agent.py")):
        fix = "name the agent's whole folder" + (", or give the control a command" if control else "")
        raise BadInput(f"{where}: it has no task_agent.py at its top; {fix}")
    return from_folder(folder, [*settings.private, *data], where=where)


async def with_other_agents(
    prepared: Prepared, spec: RunSpec, data: Sequence[Path], settings: SourceSettings, store: Store, scratch: Path
) -> Prepared:
    """One whose files are the same keeps its commit, and so its trials. So does one that can no longer be read."""

    async def archived(where: str, name: str, before: Sequence[PreparedAgent] | None) -> PreparedAgent:
        source = spec.other_agents()[where]
        known = next((each for each in before or () if each.name == name), None)
        is_same_source = known is not None and known.request == source.hashed()
        if known and is_same_source and not source.is_local:
            return known
        try:
            tree = await asyncio.to_thread(read, spec, where, data, settings, scratch)
        except Blocked:
            if known and is_same_source:
                return known
            raise
        with History(Path(tempfile.mkdtemp(dir=scratch))) as history:
            commit = history.commit(tree, None, name)
            if known and known.tree == history.tree_id(commit):
                return known.but(request=source.hashed())
            await history.save(store, commit, None)
            return PreparedAgent(name=name, request=source.hashed(), commit=commit, tree=history.tree_id(commit))

    controls = [
        await archived(where, each.title, prepared.controls) for where, each in spec.verdict.agents_by_field().items()
    ]
    additions = [
        await archived(where, each.name, prepared.additions)
        for where, each in spec.steering.additions_by_field().items()
    ]
    return prepared.but(controls=controls or None, additions=additions or None)
