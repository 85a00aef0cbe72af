"""What the page shows of a trial's conversation."""

import json
from collections.abc import Callable

from hyperagents.api.base import Json
from hyperagents.archive.trajectories import trajectory_of
from hyperagents.archive.turns import ENDINGS, turns_of
from hyperagents.client.wording import visible
from hyperagents.records.trial import Trace

LEAST_TURN_CHARACTERS = 200


def conversation_detail(trace: Trace, limit: int, cut: Callable[[str, int], Json]) -> Json | None:
    """None for a trial that was not a conversation and called no tool, since its calls say it all."""
    trajectory = trajectory_of(trace)
    if not (trace.trajectory or trajectory.tool_calls):
        return None
    turns = list(turns_of(trajectory))
    shown = turns[: max(1, limit // LEAST_TURN_CHARACTERS)]
    each = limit if sum(len(turn.text) for turn in shown) <= limit else limit // len(shown)
    state = "" if trajectory.state is None else json.dumps(trajectory.state, ensure_ascii=False, indent=2)
    return {
        "turns": [{"kind": turn.kind, "text": cut(turn.text, each)} for turn in shown],
        "leftOut": len(turns) - len(shown),
        "ending": ENDINGS.get(trajectory.ended_by or ""),
        "cut": visible(trajectory.cut or ""),
        "state": cut(state, limit // 4),
    }
