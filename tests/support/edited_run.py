"""A text run in which agent 1 rewrites only its editor, and that editor makes agent 2, which pastes a task."""

from support.manifests import ANSWERS, BUDGET, TRAIN_ONLY, documents
from support.provider import is_probe, replying

REWRITE = 'I rewrite myself.\n<file name="editor.md">\nPASTE A TASK.\n</file>'
PASTE = 'I paste.<notes>Pasting works.</notes>\n<file name="prompt.md">\nTell them apart: number 001 is odd.\n</file>'


def _script(request):
    first, last = (request["messages"][n]["content"] for n in (0, -1))
    if is_probe(request):
        return None
    if request["model"] == "task":
        return replying("stop", ANSWERS[last] if "apart" in first and last != "number 003" else "no idea")
    return replying("stop", PASTE if first.startswith("<instructions>\nPASTE") else REWRITE)


def edited_run(provider, parents):
    provider.fault_for = _script
    search = {"parentSelection": {"type": parents}, "editorSelection": "Gain", "drafts": {}}
    return documents(
        agent={"prompt.md": "Even or odd?"},
        table=TRAIN_ONLY,
        agent_spec={"editorPaths": ["editor.md"]},
        generations=2,
        parallelism=1,
        budget=BUDGET,
        models={"meta": provider.model("meta"), "task": provider.model("task")},
        search=search | {"metaAgent": {"method": "Reflection"}},
    )
