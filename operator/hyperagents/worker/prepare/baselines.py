"""The user's own agents that the verdict takes as controls."""

import asyncio
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.controls import PreparedControl
from hyperagents.api.progress import Blocked
from hyperagents.api.spec import RunSpec
from hyperagents.archive.history import History
from hyperagents.archive.store import Store
from hyperagents.archive.tree import Tree
from hyperagents.runtime.settings import SourceSettings
from hyperagents.worker.prepare.seed import from_folder
from hyperagents.worker.prepare.sources import fetch_with_links


def read(spec: RunSpec, where: str, data: Sequence[Path], settings: SourceSettings, scratch: Path) -> Tree:
    """`data` are the files that the domains were read from."""
    control = spec.verdict.agents_by_field()[where]
    assert control.source
    folder, _ = fetch_with_links(control.source, where, settings, Path(tempfile.mkdtemp(dir=scratch)))
    if not folder.is_dir():
        raise BadInput(f"{where}: it is one file; name the folder that holds it")
    if not (control.command or spec.agent.command or os.path.lexists(folder / "task_agent.py")):
        raise BadInput(f"{where}: it has no task_agent.py at its top; name its folder, or give the control a command")
    return from_folder(folder, [*settings.private, *data], where=where)


async def save_all(
    spec: RunSpec,
    before: Sequence[PreparedControl],
    data: Sequence[Path],
    settings: SourceSettings,
    store: Store,
    scratch: Path,
) -> list[PreparedControl]:
    """One whose files are the same keeps its commit, and so its trials. So does one that can no longer be read."""
    found = []
    for where, control in spec.verdict.agents_by_field().items():
        assert control.source
        asked = (control.title, control.source.hashed())
        known = next((each for each in before if (each.name, each.request) == asked), None)
        if known and not control.source.is_local:
            found.append(known)
            continue
        try:
            tree = await asyncio.to_thread(read, spec, where, data, settings, scratch)
        except Blocked:
            if not known:
                raise
            found.append(known)
            continue
        with History(Path(tempfile.mkdtemp(dir=scratch))) as history:
            commit = history.commit(tree, None, f"The control {control.title}")
            new = PreparedControl(name=asked[0], request=asked[1], commit=commit, tree=history.tree_id(commit))
            if not known or known.tree != new.tree:
                await history.save(store, commit, None)
        found.append(known if known and known.tree == new.tree else new)
    return found
