"""Which of an agent's files an edit may change: `editablePaths` and `protectedPaths`."""

import difflib
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from hyperagents.api.agent import AgentSpec
from hyperagents.api.base import BadInput
from hyperagents.archive.links import resolved
from hyperagents.archive.tree import LEFT_OUT_NAMES, LEFT_OUT_SUFFIXES, BadTree, Tree, check_path, check_tree, links_of

MOST_NAMED = 10
LIKE_A_TYPO = 0.85
MOST_TEXT_BYTES = 100_000
PROMPT_FILE = re.compile(r"\.(md|txt|prompt|j2|jinja2?)$|^examples\.json$")
NO_PROMPT = re.compile(
    r"(^|/)(readme|licen[cs]e|changelog|contributing|requirements)[^/]*$|node_modules/", re.IGNORECASE
)


def matches(path: str, patterns: Sequence[str]) -> bool:
    places = [path, *map(str, PurePosixPath(path).parents[:-1])]
    # `**/` may also stand for no folder at all.
    forms = [form for pattern in map(_cleaned, patterns) for form in {pattern, pattern.replace("**/", "")}]
    return any(place == form or fnmatchcase(place, form) for place in places for form in forms)


def restored(tree: Tree, original: Tree, patterns: Sequence[str]) -> Tree:
    """Resets the matching paths to their state in `original`. A file that it lacks is removed."""
    kept = {path: file for path, file in tree.items() if not matches(path, patterns)}
    tree = kept | {path: file for path, file in original.items() if matches(path, patterns)}
    check_tree(tree)
    return tree


def allowed_part(edited: Tree, parent: Tree, spec: AgentSpec) -> tuple[Tree, list[str], list[str]]:
    """The child, the changed paths that are not editable, and the other changed paths that are protected."""
    changed = sorted(path for path in edited.keys() | parent.keys() if edited.get(path) != parent.get(path))
    outside = {path for path in changed if spec.editable_paths and not matches(path, spec.editable_paths)}
    protected = {path for path in changed if matches(path, spec.protected_paths)} - outside
    undone = outside | protected
    child = {path: file for path, file in edited.items() if path not in undone}
    child |= {path: file for path, file in parent.items() if path in undone}
    check_tree(child)
    return child, sorted(outside), sorted(protected)


def may_change(path: str, spec: AgentSpec) -> bool:
    is_editable = not spec.editable_paths or matches(path, spec.editable_paths)
    return is_editable and not matches(path, spec.protected_paths)


def editable_text(tree: Tree, spec: AgentSpec) -> list[str]:
    """What a meta agent without tools may rewrite: the files in `editablePaths`, or else likely prompts."""
    free = [path for path, file in sorted(tree.items()) if not file.is_link and not matches(path, spec.protected_paths)]
    if spec.editable_paths:
        chosen = [path for path in free if matches(path, spec.editable_paths)]
    else:
        chosen = [path for path in free if PROMPT_FILE.search(path) and not NO_PROMPT.search(path)]
    return [path for path in chosen if is_short_text(tree[path].content)]


def is_short_text(content: bytes) -> bool:
    return (
        len(content) <= MOST_TEXT_BYTES and b"\0" not in content and content.decode(errors="ignore").encode() == content
    )


def in_words(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - MOST_NAMED:,} more" if len(paths) > MOST_NAMED else ""
    return ", ".join(path if len(path) <= 80 else f"...{path[-77:]}" for path in paths[:MOST_NAMED]) + more


def check_patterns(spec: AgentSpec, seed: Tree) -> list[str]:
    """Raises BadInput for a pattern that cannot be meant. Returns notices about those that may be."""
    for number, pattern in enumerate(spec.protected_paths):
        if not any(matches(path, [pattern]) for path in seed):
            tops = ", ".join(sorted({path.partition("/")[0] for path in seed})[:20])
            raise BadInput(f"spec.agent.protectedPaths[{number}]: {pattern!r} matches no file; the agent has {tops}")
    notices = []
    for number, pattern in enumerate(spec.editable_paths or ()):
        where = f"spec.agent.editablePaths[{number}]: {pattern!r}"
        if mistake := _mistake_in(_cleaned(pattern), spec, seed):
            raise BadInput(f"{where} {mistake}")
        if not any(matches(path, [pattern]) for path in seed):
            notices.append(f"{where} matches no file of the seed, so it only allows new files")
    return notices[:MOST_NAMED]


def _mistake_in(pattern: str, spec: AgentSpec, seed: Tree) -> str | None:
    try:
        check_path(pattern)
    except BadTree:
        return "can match no file; give a path inside the agent's folder, with '/' between its parts"
    if set(pattern.split("/")) & set(LEFT_OUT_NAMES) or pattern.endswith(LEFT_OUT_SUFFIXES):
        return "can match no file, since such files are never part of an agent; remove it"
    if matches(pattern, [each for each in spec.protected_paths if "?" not in each and "[" not in each]):
        return "can match no file that protectedPaths leaves free; remove one of the two"
    target = resolved(pattern, links_of(seed))
    if target and target != pattern and not matches(target, spec.editable_paths or ()):
        return f"leads through a link, so an edit of it changes {target!r}; list that too"
    if not re.search(r"[*?[]", pattern) and not any(matches(path, [pattern]) for path in seed):
        known = {str(place).lower(): str(place) for path in seed for place in (path, *PurePosixPath(path).parents[:-1])}
        for close in difflib.get_close_matches(pattern.lower(), known, n=1, cutoff=LIKE_A_TYPO):
            return f"matches no file; did you mean {known[close]!r}? For a new file, add it to the seed, empty"
    return None


def _cleaned(pattern: str) -> str:
    return str(PurePosixPath(pattern.lstrip("/")))
