"""One episode: observations go to a player, and its replies to the simulator."""

import hashlib
import json
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from hyperagents_domains.balrog.launcher import Connection
from hyperagents_domains.balrog.simulators.interface import Rules, Setup, View

MOST_LISTED_REPLIES = 5
MOST_KEPT_ACTIONS = 130

Player = Callable[[dict[str, Any], str | None], Awaitable[Any]]
"""Gets the agent's inputs, and the move of the game's bot if the Setup asks for one."""


@dataclass(frozen=True)
class Episode:
    """Written by the worker alone. Meta agents read it for train tasks, so it does not hold the seed."""

    won: bool
    milestones: list[str]
    steps: int
    ending: str
    illegal: int
    """How many replies were not a legal action."""
    commonest_illegal: list[str]
    last_actions: list[str]
    last_seen: str
    digest: str
    """A digest of all observations. Equal seeds and actions give an equal digest."""


async def play(simulator: Connection, setup: Setup, most_steps: int, player: Player) -> Episode:
    start = await simulator.exchange(vars(setup))
    rules, view = Rules(**start["rules"]), View(**start["view"])
    limit = min(most_steps, rules.most_steps or most_steps)
    steps, digest, reply = 0, hashlib.sha256(), None
    observation = seen = view.observation
    illegal: Counter[str] = Counter()
    actions: deque[str] = deque(maxlen=MOST_KEPT_ACTIONS)
    while not view.ending and steps < limit:
        seen = view.observation
        digest.update(json.dumps(seen).encode())
        inputs = {"instruction": rules.instruction, "observation": observation, "prev_action": reply}
        reply = await player(inputs, view.advice)
        legal = isinstance(reply, str) and reply in rules.actions
        actions.append(reply if legal else rules.default_action)
        view = View(**await simulator.exchange(actions[-1]))
        observation = view.observation if legal else _with_warning(view.observation, rules.default_action)
        if not legal:
            illegal[f"{reply!r:.80}"] += 1
        steps += 1
    return Episode(
        won=view.won,
        milestones=view.milestones,
        steps=steps,
        ending=view.ending or "the step limit was reached",
        illegal=illegal.total(),
        commonest_illegal=[text for text, _ in illegal.most_common(MOST_LISTED_REPLIES)],
        last_actions=list(actions),
        last_seen=seen["text"]["long_term_context"],
        digest=digest.hexdigest()[:16],
    )


def _with_warning(observation: dict[str, Any], played: str) -> dict[str, Any]:
    warning = f"Your previous reply was not a valid action, so the default action was played: {played}\n\n"
    text = observation["text"]
    return observation | {"text": text | {"long_term_context": warning + text["long_term_context"]}}
