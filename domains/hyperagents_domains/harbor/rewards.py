"""Turns what a test script left behind into a grade."""

import json
import math
import re
from collections.abc import Mapping

from hyperagents.domain import Completed, Grade

FOLDER = "/logs/verifier"
AS_JSON, AS_TEXT = f"{FOLDER}/reward.json", f"{FOLDER}/reward.txt"
SHOWN_CHARACTERS, MOST_METRICS = 8000, 50
# Nearly every test script installs its tools first, and writes a reward of 0 if that fails.
CANNOT_INSTALL = re.compile(
    r"^.*(?:Could not resolve (?:host|proxy)|Temporary failure (?:in name resolution|resolving)|bad address '"
    r"|Failed to fetch|Failed to download|Unable to locate package|No matching distribution found|EAI_AGAIN"
    r"|No module named '?pytest|\b(?:uvx?|pytest|pip3?|curl|wget|npm|npx): (?:command )?not found).*",
    re.MULTILINE,
)


def grade_of(files: Mapping[str, bytes], result: Completed, seconds: float, key: str) -> Grade:
    output = result.output.strip()[-SHOWN_CHARACTERS:]
    try:
        if result.code is None:
            raise ValueError(f"the tests were stopped after {seconds:g} s")
        rewards = _rewards(files)
        score = _score(rewards, key)
    except ValueError as error:
        return Grade(0, feedback=f"No reward: {error}.\n{output}", doubt=f"{error}: {output[-300:]}".removesuffix(": "))
    found = CANNOT_INSTALL.search("\n".join(line[:500] for line in result.output.splitlines()))
    doubt = f"the tests may lack their tools ({found[0].strip()[:200]}); see allowHosts.verify" if found else ""
    metrics = {name[:100]: value for name, value in list(rewards.items())[:MOST_METRICS]} if len(rewards) > 1 else {}
    return Grade(score, feedback=output, metrics=metrics, doubt=doubt)


def _rewards(files: Mapping[str, bytes]) -> dict[str, float]:
    if not files:
        raise ValueError(f"the tests wrote no {AS_TEXT} or reward.json")
    try:
        given = json.loads(files[AS_JSON]) if AS_JSON in files else float(files[AS_TEXT].decode("utf-8-sig"))
        rewards = given if isinstance(given, dict) else {"reward": given}
        if rewards and all(isinstance(value, int | float) and math.isfinite(value) for value in rewards.values()):
            return {name: float(value) for name, value in rewards.items()}
    except (ValueError, OverflowError, RecursionError):
        pass
    raise ValueError(f"{AS_JSON if AS_JSON in files else AS_TEXT} holds something other than numbers")


def _score(rewards: Mapping[str, float], key: str) -> float:
    if key not in rewards and len(rewards) > 1:
        raise ValueError(f"there are the rewards {', '.join(rewards)[:300]}; name one in options.reward")
    if not 0 <= (score := rewards.get(key, next(iter(rewards.values())))) <= 1:
        raise ValueError(f"the reward {score:g} is not from 0 to 1")
    return score
