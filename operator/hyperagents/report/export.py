"""A run's agents as an ordinary git repository."""

import shutil
import tempfile
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.archive.history import History
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store


async def export_git(objects: RunObjects, store: Store, folder: Path) -> int:
    """Makes a tag `gen-<index>` for each agent, and checks out a branch `best`. Returns the number of agents."""
    commits = {each.spec.index: each.status.commit for each in objects.generations if each.status.commit}
    if not commits:
        raise BadInput(f"{objects.run.name} has no agent yet: {objects.run.status.message}")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise BadInput(f"--git: {folder} exists and is not an empty folder; name a new one")
    best = objects.run.status.best
    # Built aside, so that a failure leaves nothing half-made in the way of the next try.
    with tempfile.TemporaryDirectory() as scratch:
        with History(Path(scratch), bare=False) as history:
            await history.load(store, list(commits.values()))
            for index, commit in commits.items():
                history.git.tag(f"gen-{index}", commit)
            history.git.checkout("-b", "best", commits[best.generation if best else 0])
        try:
            shutil.copytree(scratch, folder, dirs_exist_ok=True)
        except OSError as error:
            raise BadInput(f"--git: {folder} cannot be written ({error}); name another folder") from None
    return len(commits)
