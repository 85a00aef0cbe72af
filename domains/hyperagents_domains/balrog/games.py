"""What is known of each game without its simulator."""

from dataclasses import dataclass
from typing import Literal

GameName = Literal["babyai", "babaisai", "minihack", "nle"]


@dataclass(frozen=True)
class Game:
    title: str
    levels: tuple[str, ...]
    """BALROG calls these the game's tasks. Here a Task is one episode of one level."""
    episodes: int
    most_steps: int
    how_to_install: str
    caveat: str
    """Why scores differ from BALROG's."""
    open_to_luck: tuple[str, ...] = ()
    """Levels whose goal may lie straight ahead, so that the default action alone wins some seeds."""


BABA_FAMILIES = (
    "goto_win",
    "make_win",
    "two_room-goto_win",
    "two_room-make_win",
    "two_room-break_stop-goto_win",
    "two_room-break_stop-make_win",
    "two_room-maybe_break_stop-goto_win",
)
BABA_DISTRACTORS = ("", "-distr_obj", "-distr_rule", "-distr_obj_rule", "-distr_obj-irrelevant_rule")
BABA_OTHERS = ("goto_win-distr_win_rule", "make_win-distr_win_rule", "make_you", "make_you-make_win", "make_wall_win")
# Each Boxoban level, with its folder in a checkout of the levels.
BOXOBAN = {"Boxoban-Hard": "hard", "Boxoban-Medium": "medium/train"}
MAZES = ("MazeWalk-9x9", "MazeWalk-15x15", "Corridor-R3")
INSTALL = "Use the image worker-balrog, or install worker-images/balrog/requirements.txt beside hyperagents"

GAMES: dict[GameName, Game] = {
    "babyai": Game(
        title="BabyAI",
        levels=("goto", "pickup", "open", "putnext", "pick_up_seq_go_to"),
        episodes=10,
        most_steps=128,
        how_to_install=INSTALL,
        caveat="the levels are minigrid's nearest to BALROG's, which only a fork has",
        open_to_luck=("goto",),
    ),
    "babaisai": Game(
        title="Baba Is AI",
        levels=(
            *(family + distractor for family in BABA_FAMILIES for distractor in BABA_DISTRACTORS),
            *(f"two_room-{name}" for name in BABA_OTHERS),
        ),
        episodes=3,
        most_steps=100,
        how_to_install="It has no package: install a checkout of nacloos/baba-is-ai beside hyperagents, or in an "
        "image that workerImage names. docs/domains/balrog.md shows how",
        caveat="the levels are the same, but instructions and observations are worded differently",
    ),
    "minihack": Game(
        title="MiniHack",
        levels=(*BOXOBAN, *MAZES, "CorridorBattle-Dark", "Quest-Easy", "Quest-Medium"),
        episodes=5,
        most_steps=100,
        how_to_install=INSTALL,
        caveat="the simulator is the stock release, and the map is described differently",
        open_to_luck=MAZES,
    ),
    "nle": Game(
        title="NetHack",
        levels=("NetHackChallenge",),
        episodes=5,
        most_steps=100_000,
        how_to_install=INSTALL,
        caveat="the simulator is the stock release, and the map is described differently",
    ),
}
