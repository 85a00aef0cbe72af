"""`editor.md`: the instruction that opens each request of `Reflection`, and that its reply may rewrite.

The text is only ever sent to the meta model. The worker's own words about the form of a reply always follow it.
"""

from hyperagents.agents.built_in import shipped
from hyperagents.agents.paths import is_short_text, matches, may_change
from hyperagents.agents.prompt import EDITOR_PROMPT, ENCODING, MOST_EDITOR_PROMPT_BYTES
from hyperagents.archive.tree import file_at
from hyperagents.worker.edit.context import Edit

OFFER = f"""
The text in <instructions> is your own file, {EDITOR_PROMPT}, which the agent never sees. If the record of earlier edits
shows a better way to edit, you may rewrite it for later edits by giving {EDITOR_PROMPT} like any other file. Keep it
about how to edit. Otherwise leave it out, since each version is judged by what several of its edits gain."""


def is_instruction(path: str, edit: Edit) -> bool:
    """Outside `editorPaths`, a file of that name is the task agent's."""
    return path == EDITOR_PROMPT and matches(path, edit.prepared.editor_paths or ())


def may_rewrite(edit: Edit) -> bool:
    spec = edit.order.spec
    is_used = is_instruction(EDITOR_PROMPT, edit) and spec.search.meta_agent.method == "Reflection"
    return is_used and may_change(EDITOR_PROMPT, spec.agent) and not spec.search.meta_agent.is_frozen


def text_of(edit: Edit) -> str:
    file = file_at(edit.editors_files, EDITOR_PROMPT) if is_instruction(EDITOR_PROMPT, edit) else None
    own = file.content.decode(ENCODING) if file and is_short_text(file.content) else ""
    return own if own.strip() else shipped()[EDITOR_PROMPT].content.decode()


def opening(edit: Edit) -> str:
    text = text_of(edit).strip()
    return f"<instructions>\n{text}\n</instructions>" if may_rewrite(edit) else text


def offer(edit: Edit) -> str:
    return OFFER if may_rewrite(edit) else ""


def mistakes_in(text: str) -> list[str]:
    is_too_long = len(text.encode(errors="replace")) > MOST_EDITOR_PROMPT_BYTES
    return [f"{EDITOR_PROMPT} is longer than {MOST_EDITOR_PROMPT_BYTES:,} bytes"] if is_too_long else []
