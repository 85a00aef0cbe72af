"""BabyAI, from the package minigrid."""

from collections.abc import Callable
from typing import Any

from minigrid.core.actions import Actions
from minigrid.core.constants import IDX_TO_COLOR, IDX_TO_OBJECT, STATE_TO_IDX
from minigrid.envs import babyai
from minigrid.envs.babyai.core.roomgrid_level import RoomGridLevel
from minigrid.envs.babyai.core.verifier import BeforeInstr, GoToInstr, ObjDesc, PickupInstr
from minigrid.utils.baby_ai_bot import BabyAIBot

from hyperagents_domains.balrog.simulators.interface import WON, Rules, Setup, View, instruction, offset, text

ACTIONS = {
    "turn left": (Actions.left, "turn a quarter to the left"),
    "turn right": (Actions.right, "turn a quarter to the right"),
    "go forward": (Actions.forward, "step onto the tile in front of you, if it is free"),
    "pick up": (Actions.pickup, "take the object in front of you, if your hands are empty"),
    "drop": (Actions.drop, "put what you carry on the free tile in front of you"),
    "toggle": (Actions.toggle, "open the door or box in front of you; a locked door needs the key of its colour"),
}
HINTS = "You see up to 6 steps forward and 3 to each side. To go to an object, stand next to it and face it."
DOOR_STATES = {number: name for name, number in STATE_TO_IDX.items()}


class PickUpThenGoTo(RoomGridLevel):  # type: ignore[misc]
    """minigrid has the instruction, but no level that asks only for it."""

    def gen_mission(self) -> None:
        self.place_agent()
        first, second = (ObjDesc(each.type, each.color) for each in self.add_distractors(num_distractors=2))
        self.check_objs_reachable()
        self.instrs = BeforeInstr(PickupInstr(first), GoToInstr(second))


# Like BALROG's, each has rooms of 8 by 8 tiles and no object that the mission does not need.
LEVELS: dict[str, Callable[[], Any]] = {
    "goto": babyai.GoToObj,
    "pickup": babyai.OneRoomS8,
    "open": lambda: babyai.UnlockLocal(max_steps=128),
    "putnext": lambda: babyai.PutNextLocal(num_objs=2),
    "pick_up_seq_go_to": lambda: PickUpThenGoTo(num_rows=1, num_cols=1),
}


class BabyAI:
    def __init__(self, setup: Setup) -> None:
        self._env = LEVELS[setup.level]()
        seen, _ = self._env.reset(seed=setup.seed)
        self._bot = BabyAIBot(self._env) if setup.bot else None
        goal = f"You walk on a grid of tiles. Your mission: {seen['mission']}."
        meanings = {name: meaning for name, (_, meaning) in ACTIONS.items()}
        self.rules = Rules(instruction(goal, meanings, HINTS), list(ACTIONS), "go forward", self._env.max_steps)
        self.view = View(_observation(seen), advice=self._advice())

    def step(self, action: str) -> None:
        seen, reward, over, _, _ = self._env.step(ACTIONS[action][0])
        if over:
            self.view = View(_observation(seen), WON if reward > 0 else "the mission failed", bool(reward > 0))
        else:
            self.view = View(_observation(seen), advice=self._advice())

    def close(self) -> None:
        self._env.close()

    def _advice(self) -> str | None:
        move = self._bot.replan() if self._bot else None
        return next((name for name, (action, _) in ACTIONS.items() if action == move), None)


start = BabyAI


def _observation(seen: dict[str, Any]) -> dict[str, Any]:
    return {"mission": seen["mission"], "direction": int(seen["direction"])} | text(_describe(seen["image"].tolist()))


def _describe(image: list[list[list[int]]]) -> str:
    """The agent is in the middle of the view's last row, where the image shows what it carries."""
    middle, last = len(image) // 2, len(image) - 1
    tiles = {(x - middle, last - y): tile for x, column in enumerate(image) for y, tile in enumerate(column)}
    kinds = {place: IDX_TO_OBJECT[tile[0]] for place, tile in tiles.items()}
    lines = []
    for right, forward in ((0, 1), (-1, 0), (1, 0)):
        ray = ((right * distance, forward * distance) for distance in range(1, len(image)))
        if wall := next((place for place in ray if kinds.get(place) == "wall"), None):
            lines.append(f"a wall {_where(*wall)}")
    for place, (_, colour, state) in tiles.items():
        if (kind := kinds[place]) in ("unseen", "empty", "wall"):
            continue
        name = f"{DOOR_STATES[state]} " * (kind == "door") + f"{IDX_TO_COLOR[colour]} {kind}"
        name = f"an {name}" if name.startswith("open") else f"a {name}"
        lines.append(f"You carry {name}" if place == (0, 0) else f"{name} {_where(*place)}")
    return "\n".join(lines)


def _where(right: int, forward: int) -> str:
    return offset((right, "left", "right"), (forward, "back", "forward"))
