"""Settings that go together. `init` and `evolve` write them out, so a stored manifest never changes its meaning."""

from hyperagents.api.base import BadInput, Json
from hyperagents.api.errors import did_you_mean
from hyperagents.api.search import Search

PRESETS: dict[str, Json] = {
    "prompt": {
        "parentSelection": {"type": "Climb"},
        "metaAgent": {"method": "Reflection"},
        "editorSelection": "Gain",
        "screening": {"tasks": 10},
        "drafts": {"trials": 200},
    },
    "examples": {"parentSelection": {"type": "Chain"}, "metaAgent": {"method": "Examples"}, "screening": {"tasks": 3}},
    "code": {"parentSelection": {"type": "Pareto"}, "editorSelection": "Gain", "drafts": {"trials": 200}},
    "paper": {},
}


def preset_named(name: str, where: str) -> Json:
    if name not in PRESETS:
        raise BadInput(f"{where}: there is no preset {name!r}; {did_you_mean(str(name), list(PRESETS))}")
    return PRESETS[name]


def as_begun(preset: Json, begun: Search | None) -> Json:
    """A stored run goes on with the preset as it was when the run began. In 0.2.0, `prompt` had these settings."""
    if preset is PRESETS["prompt"] and begun and begun.parent_selection.type == "Chain":
        return preset | {"parentSelection": {"type": "Chain"}, "screening": {"tasks": 3}}
    return preset


def usual_children(search: Json) -> int:
    """A preset with its own meta agent edits without tools, which is cheap, so it gets more children."""
    return 30 if "metaAgent" in search else 10
