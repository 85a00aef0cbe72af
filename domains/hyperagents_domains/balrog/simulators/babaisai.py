"""Baba Is AI, from a checkout of nacloos/baba-is-ai. It draws its levels from numpy's global generator."""

from typing import Any

import baba
from baba.world_object import name_mapping

from hyperagents_domains.balrog.simulators.interface import WON, Rules, Setup, View, instruction, offset, text

ACTIONS = {"idle": "do nothing"} | {side: f"take one step {side}" for side in ("up", "right", "down", "left")}
GOAL = "You play a puzzle whose rules are blocks on the map. Step onto an object that `is win`."
HINTS = (
    "Three blocks in a row or column, such as `ball` `is` `win`, make a rule. Walk into a block to push it, and so "
    "make or break rules. You control the object that `is you`, and cannot pass one that `is stop`."
)
RESTARTED = "Nothing was `you` any more, so the level was laid out anew.\n\n"


class BabaIsAI:
    def __init__(self, setup: Setup) -> None:
        self._env = baba.make(f"env/{setup.level}")
        self._env.reset()
        self.rules = Rules(instruction(GOAL, ACTIONS, HINTS), list(ACTIONS), "idle", self._env.max_steps)
        self.view = View(text(self._describe()))

    def step(self, action: str) -> None:
        _, reward, over, _ = self._env.step(self._env.actions[action])
        if over and reward:
            self.view = View(self.view.observation, WON if reward > 0 else "the level was lost", bool(reward > 0))
        elif self._player():
            self.view = View(text(self._describe()))
        else:  # as in BALROG
            self._env.reset()
            self.view = View(text(RESTARTED + self._describe()))

    def close(self) -> None:
        self._env.close()

    def _cells(self) -> dict[tuple[int, int], Any]:
        """Without the border, whose type is `wall`. A wall that rules apply to is an `fwall`."""
        places = ((x, y) for y in range(self._env.height) for x in range(self._env.width))
        return {place: cell for place in places if (cell := self._env.grid.get(*place)) and cell.type != "wall"}

    def _player(self) -> tuple[int, int] | None:
        return next((place for place, cell in self._cells().items() if cell.is_agent()), None)

    def _describe(self) -> str:
        player = self._player()
        assert player
        rules = [_rule(rule) for rule in self._env.get_ruleset()["_rule_"]]
        objects = [
            f"{_name(cell)} {offset((x - player[0], 'to the left', 'to the right'), (y - player[1], 'up', 'down'))}"
            for (x, y), cell in self._cells().items()
            if (x, y) != player
        ]
        return "\n".join(["Active rules:", *rules, "", "Objects on the map:", *objects])


start = BabaIsAI


def _rule(rule: dict[str, str]) -> str:
    subject, predicate = rule.get("object") or rule["object1"], rule.get("property") or rule["object2"]
    return f"{rule.get('obj_color', '')} {name_mapping[subject]} is {name_mapping[predicate]}".strip()


def _name(cell: Any) -> str:
    return f"rule `{cell.name}`" if cell.type.startswith("rule_") else str(cell.name)
