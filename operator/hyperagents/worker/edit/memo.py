"""What an edit leaves for later editors: its summary, the files that it changed, and its notes."""

from hyperagents.api.progress import shorten
from hyperagents.archive.transcripts import NOTES_BLOCK
from hyperagents.archive.tree import BadTree
from hyperagents.records.orders import Memo
from hyperagents.sandbox.host.client import SandboxDied
from hyperagents.sandbox.host.environment import Environment
from hyperagents.search.policies import policy_of
from hyperagents.worker.edit.context import Edit

SUMMARY_CHARACTERS, NOTES_CHARACTERS, MOST_FILES = 4000, 2000, 50
NOTES_FILE, MOST_NOTES_BYTES = "notes.md", 2**20


def has_memory(edit: Edit) -> bool:
    """The ablations without an archive have none."""
    return policy_of(edit.order.spec).keeps_archive


def leave_notes(edit: Edit, text: str) -> None:
    if has_memory(edit) and text.strip():
        edit.notes_for_editors[:] = [shorten(text.strip(), NOTES_CHARACTERS)]


async def collect_notes(edit: Edit, environment: Environment, results: str) -> None:
    """From the folder of results in an editor's sandbox."""
    try:
        found = await environment.get(results, [NOTES_FILE], MOST_NOTES_BYTES)
    except (BadTree, SandboxDied) as error:
        edit.notes.append(("dropped", f"Its {NOTES_FILE} cannot be read: {error}"))
    else:
        leave_notes(edit, "".join(file.content.decode(errors="replace") for file in found.values()))


def changed_files(edit: Edit, commit: str | None) -> list[str]:
    parent, child = edit.start, edit.history.tree(commit) if commit else edit.start
    return sorted(path for path in parent.keys() | child.keys() if parent.get(path) != child.get(path))[:MOST_FILES]


def memo_of(edit: Edit, last_words: str, files: list[str]) -> Memo:
    summary = shorten(" ".join(NOTES_BLOCK.sub("", last_words).split()), SUMMARY_CHARACTERS)
    return Memo(summary=summary, files=files, notes="".join(edit.notes_for_editors))
