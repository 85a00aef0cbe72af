"""Which of a seed's files belong to its editor: those that the user names, and those of the built-in editor."""

from collections.abc import Collection, Sequence

from hyperagents.agents.editor_files import why_trials_need_editor
from hyperagents.agents.paths import is_short_text, matches
from hyperagents.agents.prompt import EDITOR_PROMPT, MOST_EDITOR_PROMPT_BYTES
from hyperagents.api.base import BadInput
from hyperagents.api.spec import RunSpec
from hyperagents.archive.tree import Tree, file_at

FIELD = "spec.agent.editorPaths"
EDITORS = ("meta_agent.py", "meta_reflection.py", "meta_examples.py", "coding_agent.py")
KIT, OWN_FOLDER = "agentkit", "editor/**"


def in_force(tree: Tree, ours: Collection[str], spec: RunSpec, inherited: Sequence[str] | None) -> list[str]:
    """`ours` are the files that the built-in seed has too, and `inherited` the paths of the run that it came from."""
    if spec.agent.editor_paths == []:
        return []
    paths = list(
        dict.fromkeys([*(spec.agent.editor_paths or ()), *(inherited or ()), *_of_built_in_editor(tree, ours)])
    )
    if why := why_trials_need_editor(tree, spec, paths):
        raise BadInput(f"{FIELD}: {why}; list only the files that the editor alone reads, or none with []")
    file = file_at(tree, EDITOR_PROMPT) if uses_instruction(tree, spec) else None
    if file and not (is_short_text(file.content) and 0 < len(file.content.strip()) <= MOST_EDITOR_PROMPT_BYTES):
        what = f"text in UTF-8 of up to {MOST_EDITOR_PROMPT_BYTES:,} bytes"
        raise BadInput(f"{FIELD}: {EDITOR_PROMPT} must be {what}; fix it, or delete it to use the built-in one")
    return paths


def uses_instruction(tree: Tree, spec: RunSpec) -> bool:
    """Whether the worker's own `Reflection` makes the edits, and is to read `editor.md`."""
    maker = spec.search.meta_agent
    is_in_worker = maker.method == "Reflection" and not spec.has_editor_code and f"{maker.module}.py" not in tree
    return is_in_worker and matches(EDITOR_PROMPT, spec.agent.editor_paths or ())


def _of_built_in_editor(tree: Tree, ours: Collection[str]) -> list[str]:
    """A helper that the task agent may use stays with the task agent, so a change to it is scored."""
    if not (editors := [name for name in EDITORS if name in ours]):
        return []
    others = {path: file for path, file in tree.items() if path not in editors and not _is_our_kit(path, ours)}
    is_kit_shared = any(matches(path, [KIT]) or KIT.encode() in file.content for path, file in others.items())
    is_folder_taken = any(matches(path, [OWN_FOLDER]) for path in tree if path not in ours)
    return [*editors, *([] if is_kit_shared else [f"{KIT}/**"]), *([] if is_folder_taken else [OWN_FOLDER])]


def _is_our_kit(path: str, ours: Collection[str]) -> bool:
    return path in ours and matches(path, [KIT])


def notices(tree: Tree, spec: RunSpec, paths: Sequence[str]) -> list[str]:
    said = [
        f"{FIELD}[{number}]: {pattern!r} matches no file of the seed, so it only covers new files"
        for number, pattern in enumerate(spec.agent.editor_paths or ())
        if not any(matches(path, [pattern]) for path in tree)
    ]
    module = spec.search.meta_agent.module
    if spec.search.editor_selection == "Gain" and not paths and (f"{module}.py" in tree or spec.agent.meta_command):
        said.append(f"{FIELD} is not set, so editors cannot be told apart; list the files that only the editor reads")
    return said
