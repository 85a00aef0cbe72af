"""NetHack, from the package nle."""

from typing import Any

from nle import nethack
from nle.env.tasks import NetHackScore

from hyperagents_domains.balrog.simulators import nethack_text
from hyperagents_domains.balrog.simulators.interface import Rules, Setup, View, instruction
from hyperagents_domains.balrog.simulators.nethack_actions import FULL, SINGLE_KEYS, SINGLE_KEYS_HINT

GOAL = "You play NetHack. Stay alive, go as deep into the dungeon as you can, and gain experience levels."
MOST_FROZEN_STEPS = 150
HINTS = f"{SINGLE_KEYS_HINT} The game ends if {MOST_FROZEN_STEPS} steps in a row take no game time."
KEYS = {name: key for name, (key, _) in FULL.items()} | SINGLE_KEYS


class NetHack:
    def __init__(self, setup: Setup) -> None:
        # These are the settings of NetHackChallenge, which itself refuses seeds.
        self._env = NetHackScore(
            character="@",
            actions=nethack.ACTIONS,
            allow_all_yn_questions=True,
            allow_all_modes=True,
            observation_keys=nethack_text.OBSERVATION_KEYS,
            max_episode_steps=2**31,  # the worker counts steps
            fix_moon_phase=True,  # otherwise today's date affects the game
        )
        self._env.seed(setup.seed, setup.seed, reseed=False)
        self._milestones: dict[str, None] = {}
        self._turn, self._frozen_steps = 0, 0
        meanings = {name: meaning for name, (_, meaning) in FULL.items()}
        self.rules = Rules(instruction(GOAL, meanings, HINTS), list(KEYS), "esc")
        self._settle(self._env.reset()[0], over=False)

    def step(self, action: str) -> None:
        self._settle(*self._press(KEYS[action]))

    def close(self) -> None:
        self._env.close()

    def _press(self, key: int) -> tuple[dict[str, Any], bool]:
        seen, _, over, _, _ = self._env.step(self._env.actions.index(key))
        return seen, over

    def _settle(self, seen: dict[str, Any], over: bool) -> None:
        pages: list[str] = []
        while not over:
            self._note_milestones(seen["blstats"])
            if (page := nethack_text.waiting_page(self._env, seen)) is None:
                break
            pages.append(page)
            seen, over = self._press(KEYS["more"])
        turn = int(seen["blstats"][nethack.NLE_BL_TIME])
        self._turn, self._frozen_steps = turn, self._frozen_steps + 1 if turn == self._turn else 0
        ending = None
        if over:
            ending = nethack_text.game_over(self._env)
        elif self._frozen_steps >= MOST_FROZEN_STEPS:
            ending = f"no game time had passed for {MOST_FROZEN_STEPS} steps"
        self.view = View(nethack_text.observation(seen, pages), ending, milestones=list(self._milestones))

    def _note_milestones(self, status: Any) -> None:
        self._milestones[f"Dlvl:{status[nethack.NLE_BL_DEPTH]}"] = None
        self._milestones[f"Xp:{status[nethack.NLE_BL_XP]}"] = None


start = NetHack
