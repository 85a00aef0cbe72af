"""Reads runs in which release 0.2.0 stored more hints, quarantines or edits than a spec may have."""

import json

from hyperagents.api.base import Json
from hyperagents.api.run import EvolutionRun
from hyperagents.api.steering import Steering


def read_run(stored: bytes) -> EvolutionRun:
    try:
        return EvolutionRun.model_validate_json(stored)
    except ValueError:
        return EvolutionRun.model_validate_json(json.dumps(_within_limits(json.loads(stored))))


def _within_limits(run: Json) -> Json:
    """Drops the steering actions that exceed the limits. A manifest that still has them is refused when it is run."""
    try:
        steering, status = run["spec"]["steering"], run["status"]
    except KeyError:
        return run
    for name, schema in Steering.model_json_schema()["properties"].items():
        if not (most := schema.get("maxItems")) or not (surplus := steering.get(name, [])[most:]):
            continue
        steering[name] = steering[name][:most]
        for field in (field for field in ("steeringSeen", "localSteering") if status.get(field)):
            seen = json.loads(status[field])
            seen["steering"][name] = [each for each in seen["steering"][name] if each not in surplus]
            status[field] = json.dumps(seen, separators=(",", ":"), ensure_ascii=False)
    return run
