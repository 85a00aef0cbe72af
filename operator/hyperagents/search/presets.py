"""Settings that go together. `init` and `evolve` write them out, so a stored manifest never changes its meaning."""

from hyperagents.api.base import BadInput, Json
from hyperagents.api.errors import did_you_mean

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


def usual_children(search: Json) -> int:
    """A preset with its own meta agent edits without tools, which is cheap, so it gets more children."""
    return 30 if "metaAgent" in search else 10
