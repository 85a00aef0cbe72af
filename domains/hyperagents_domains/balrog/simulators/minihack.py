"""MiniHack, from the packages minihack and nle."""

from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator
from minihack.envs import boxohack

from hyperagents_domains.balrog.simulators import nethack_text
from hyperagents_domains.balrog.simulators.interface import WON, Rules, Setup, View, instruction
from hyperagents_domains.balrog.simulators.nethack_actions import BASIC, SINGLE_KEYS, SINGLE_KEYS_HINT

STAIRS = "You play MiniHack. Explore the level, and reach the staircase down (>)."
BOULDERS = (
    "You play Boxoban in MiniHack. Push every boulder (`) onto a fountain ({). To push one, walk into it while the "
    "tile behind it is free. Boulders cannot be pulled, and iron bars (#) are walls."
)
HINTS = "You are the @ on the map, and north is up."


class MiniHack:
    def __init__(self, setup: Setup) -> None:
        if setup.puzzle:
            # This process plays one episode, so the library may be patched. Give it one puzzle to draw from.
            boxohack.load_boxoban_levels = lambda _: [f"{setup.puzzle}\n"]
            boxohack.BoxoHack._goal_pos_set = None  # its reset reads this attribute before setting it
        # A quest's wand and horn lie on one tile, so picking them up takes a menu, which minihack would dismiss.
        has_menus = setup.level.startswith("Quest")
        # gymnasium.make would not pass max_episode_steps on, and would pass a seed that Boxoban's reset refuses.
        self._env = load_env_creator(gymnasium.spec(f"MiniHack-{setup.level}-v0").entry_point)(
            character="@",
            autopickup=False,
            allow_all_modes=has_menus,
            observation_keys=nethack_text.OBSERVATION_KEYS,
            max_episode_steps=2**31,  # the worker counts steps
            fix_moon_phase=True,  # otherwise today's date affects the game
        )
        # minihack ignores a failure of its level compiler, and would then play plain NetHack.
        if not Path(self._env.nethack._vardir, "lib", "mylevel.lev").exists():
            self.close()
            raise RuntimeError("minihack could not compile the level; it needs bash and a writable temporary folder")
        self._env.seed(setup.seed, setup.seed, reseed=False)
        seen, _ = self._env.reset()
        meanings = {name: meaning for name, (key, meaning) in BASIC.items() if key in self._env.actions}
        self._keys, hints = {name: BASIC[name][0] for name in meanings}, HINTS
        if has_menus:
            self._keys |= {name: key for name, key in SINGLE_KEYS.items() if key in self._env.actions}
            hints += f" {SINGLE_KEYS_HINT}"
        goal = BOULDERS if setup.puzzle else STAIRS
        self.rules = Rules(instruction(goal, meanings, hints), list(self._keys), "north")
        self.view = View(nethack_text.observation(seen, []))

    def step(self, action: str) -> None:
        seen, _, over, _, info = self._press(action)
        pages = []
        while not over and (page := nethack_text.waiting_page(self._env, seen)) is not None:
            pages.append(page)
            seen, _, over, _, info = self._press("more")
        won = info["end_status"] == self._env.StepStatus.TASK_SUCCESSFUL
        ending = WON if won else nethack_text.game_over(self._env) if over else None
        self.view = View(nethack_text.observation(seen, pages), ending, won)

    def close(self) -> None:
        self._env.close()

    def _press(self, action: str) -> Any:
        return self._env.step(self._env.actions.index(self._keys[action]))


start = MiniHack
