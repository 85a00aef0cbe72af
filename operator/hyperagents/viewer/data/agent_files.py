"""The files in which some agents differ, from which the page works out the diff between any two of them."""

import hashlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hyperagents.api.base import Json
from hyperagents.archive.history import History
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.archive.tree import File
from hyperagents.client.wording import visible


async def differing_files(objects: RunObjects, store: Store, agents: Sequence[int], limit: int) -> Json:
    """In the result, `agents` maps each agent's paths to keys of `files`. Texts beyond `limit` in all are left out."""
    lineages = {index: objects.lineage(index) for index in agents}
    places: dict[File, int] = {}
    with tempfile.TemporaryDirectory() as scratch, History(Path(scratch)) as history:
        await history.load(store, list(dict.fromkeys(commit for each in lineages.values() for commit in each)))
        trees = {
            index: {path: places.setdefault(file, len(places)) for path, file in history.tree(lineage[-1]).items()}
            for index, lineage in lineages.items()
        }
    paths = {path for tree in trees.values() for path in tree}
    differing = {path for path in paths if len({tree.get(path) for tree in trees.values()}) > 1}
    trees = {index: {visible(path): tree[path] for path in tree if path in differing} for index, tree in trees.items()}
    needed, files = {place for tree in trees.values() for place in tree.values()}, {}
    for file, place in places.items():
        if place in needed:
            text = _text(file)
            fits = len(text) <= limit
            limit -= len(text) if fits else 0
            kind = "link" if file.is_link else "program" if file.executable else "file"
            files[place] = {"kind": kind, "text": text if fits else None}
    return {"agents": trees, "files": files}


def _text(file: File) -> str:
    if b"\0" in file.content:
        return f"Binary, {len(file.content):,} bytes, SHA-256 {hashlib.sha256(file.content).hexdigest()}\n"
    return visible(file.content.decode(errors="backslashreplace"))
