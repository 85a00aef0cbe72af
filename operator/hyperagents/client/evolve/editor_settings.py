"""The settings that let an `evolve` call's editor improve, as far as the rest of the call leaves room for them."""

from collections.abc import Mapping

from pydantic import ValidationError

from hyperagents.agents.prompt import EDITOR_PROMPT
from hyperagents.api.base import Json
from hyperagents.api.search import Search
from hyperagents.api.spec import RunSpec

SELECTION = "editorSelection"


def with_editor_settings(spec: Json, given: Json, begun: RunSpec | None, *, is_prompt: bool) -> Json:
    """`spec` includes `given`, the user's own fields, which always stand. A run that has `begun` keeps its settings."""
    try:
        search = Search.model_validate({name: each for name, each in spec["search"].items() if name != SELECTION})
        agent = dict(spec["agent"])
    except (ValidationError, AttributeError, TypeError, ValueError):  # the manifest's check will say what is wrong
        return spec
    is_ablation = search.meta_agent.is_frozen or search.parent_selection.type in ("Latest", "Seed")
    if not _sets(given, "search", SELECTION) and (not begun.search.editor_selection if begun else is_ablation):
        spec = spec | {"search": {name: each for name, each in spec["search"].items() if name != SELECTION}}
    if begun and not begun.search.drafts and not _sets(given, "search", "drafts"):
        spec = spec | {"search": {name: each for name, each in spec["search"].items() if name != "drafts"}}
    can_rewrite = is_prompt and search.meta_agent.method == "Reflection" and not search.meta_agent.is_frozen
    chooses_paths = _sets(given, "agent", "editablePaths") or _sets(given, "agent", "editorPaths")
    if not can_rewrite or chooses_paths or (begun and not begun.agent.editor_paths):
        return spec
    editable = {"editablePaths": [*agent["editablePaths"], EDITOR_PROMPT]} if "editablePaths" in agent else {}
    return spec | {"agent": agent | editable | {"editorPaths": [EDITOR_PROMPT]}}


def _sets(given: Json, part: str, field: str) -> bool:
    return isinstance(given.get(part), Mapping) and field in given[part]
