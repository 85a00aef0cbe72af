"""What the worker and a simulator tell each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

WON = "the level was won"
REPLY_FORM = "At each step, reply with exactly one action, spelled as above."


@dataclass(frozen=True)
class Setup:
    level: str
    seed: int
    puzzle: str | None = None
    """For Boxoban."""
    bot: bool = False
    """Whether each View has the bot's advice, which must then be followed."""


@dataclass(frozen=True)
class Rules:
    instruction: str
    actions: list[str]
    default_action: str
    most_steps: int | None = None
    """The level's own limit."""


@dataclass(frozen=True)
class View:
    observation: dict[str, Any]
    """The only field that the agent gets."""
    ending: str | None = None
    """How the episode ended, once it has."""
    won: bool = False
    milestones: list[str] = field(default_factory=list)
    """For NetHack: the dungeon and experience levels reached so far."""
    advice: str | None = None


class Simulator(Protocol):
    """Each game's module has `start(setup)`, which returns one."""

    rules: Rules
    view: View

    def step(self, action: str) -> None: ...

    def close(self) -> None: ...


def instruction(goal: str, actions: Mapping[str, str], hints: str) -> str:
    listed = "\n".join(f"{action}: {meaning}" for action, meaning in actions.items())
    return f"{goal}\n\nActions:\n{listed}\n\n{hints}\n{REPLY_FORM}"


def text(long_term: str, short_term: str = "") -> dict[str, Any]:
    return {"text": {"long_term_context": long_term, "short_term_context": short_term}}


def offset(*legs: tuple[int, str, str]) -> str:
    """Such as "2 steps left and 1 step up". A leg is a distance, and the words for below and above zero."""
    return " and ".join(
        f"{abs(steps)} step{'s' * (abs(steps) > 1)} {negative if steps < 0 else positive}"
        for steps, negative, positive in legs
        if steps
    )
