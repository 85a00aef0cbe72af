"""The drafts that edits have tried."""

from hyperagents.archive import layout
from hyperagents.archive.store import Store, required, several
from hyperagents.records.draft import Draft


async def load_drafts(store: Store, child: int) -> list[Draft]:
    """Those of the edit that made this agent, in order."""
    keys = await store.keys(layout.drafts(child))
    drafts = await several(required(store, key, Draft.model_validate_json) for key in keys)
    return sorted(drafts, key=lambda draft: draft.number)


async def children_with_drafts(store: Store) -> list[int]:
    folders = {key.split("/")[1] for key in await store.keys(layout.DRAFTS)}
    return sorted(int(folder) for folder in folders if folder.isdecimal())
