"""How a person can steer a run in progress, and the record of those actions."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from hyperagents.api.agent import BY_NAME
from hyperagents.api.base import ApiModel, Positive, Rule, ShortName
from hyperagents.api.source import Source

ActKind = Literal["Hint", "Unhint", "Quarantine", "Release", "Add", "Patience", "Look"]
MOST_HINTS, MOST_HINT_CHARACTERS, MOST_QUARANTINED, MOST_ADDITIONS = 32, 2000, 256, 64
Hint = Annotated[str, Field(min_length=1, max_length=MOST_HINT_CHARACTERS)]


class Addition(ApiModel):
    name: ShortName
    """The edit's name."""
    parent: Annotated[int, Field(ge=0)]
    """The index of the agent that you edited."""
    source: Source
    """The agent's whole folder, with your edit. You may leave out the files that the run added to the seed."""


class Steering(ApiModel):
    hints: Annotated[list[Hint], Field(max_length=MOST_HINTS)] = []
    """Hints for the meta agent. Every edit that starts from now on finds them in its `README.md`."""
    quarantine: Annotated[list[Positive], Field(max_length=MOST_QUARANTINED)] = []
    """Agents to exclude.

    They and their descendants cannot be parents or the best agent, and are hidden from meta agents.
    """
    add: Annotated[list[Addition], Field(max_length=MOST_ADDITIONS, json_schema_extra=BY_NAME)] = []
    """Your own edits. Each becomes a child, and is scored like one. They do not count against `generations`."""
    looks: Annotated[int, Field(ge=0)] = 0
    """Above 0 once the viewer has shown test tasks, which counts as one look however often it happens.

    The viewer sets this.
    """

    rules = (
        Rule(
            "",  # the API server enforces this through the list's key
            lambda steering: len({each.name for each in steering.add}) == len(steering.add),
            "two entries of add have the same name; rename one",
        ),
    )

    def additions_by_field(self) -> dict[str, Addition]:
        return {f"spec.steering.add[{number}].source": each for number, each in enumerate(self.add)}


class Act(ApiModel):
    at: datetime
    """When the run applied the action."""
    kind: ActKind
    """What was done."""
    text: str = ""
    """The hint, the added edit's name, or the new patience."""
    agent: int | None = None
    """The agent that was quarantined or released, or an added edit's parent."""


class Change(ApiModel):
    """A request for one steering action. Applying it twice has the same effect as applying it once."""

    kind: ActKind
    hint: Hint | None = None
    number: int | None = None
    """The agent, the patience, or the count of looks."""
    addition: Addition | None = None


class InForce(ApiModel):
    """The parts of a spec that a person can steer."""

    steering: Steering = Steering()
    patience: int | None = None

    def changes_to(self, later: "InForce") -> list[Change]:
        old, new = self.steering, later.steering
        return [
            *(Change(kind="Unhint", hint=each) for each in old.hints if each not in new.hints),
            *(Change(kind="Hint", hint=each) for each in new.hints if each not in old.hints),
            *(Change(kind="Release", number=each) for each in old.quarantine if each not in new.quarantine),
            *(Change(kind="Quarantine", number=each) for each in new.quarantine if each not in old.quarantine),
            *(Change(kind="Add", addition=each) for each in new.add if each not in old.add),
            *([Change(kind="Patience", number=later.patience)] if later.patience != self.patience else []),
            *([Change(kind="Look", number=new.looks)] if new.looks > old.looks else []),
        ]

    def after(self, change: Change) -> "InForce":
        steering, kind = self.steering, change.kind
        if kind == "Patience":
            return self.but(patience=change.number)
        if kind in ("Hint", "Unhint"):
            others = [each for each in steering.hints if each != change.hint]
            steering = steering.but(hints=[*others, change.hint] if kind == "Hint" else others)
        elif kind in ("Quarantine", "Release"):
            agents = [each for each in steering.quarantine if each != change.number]
            steering = steering.but(quarantine=[*agents, change.number] if kind == "Quarantine" else agents)
        elif change.addition:
            additions = [each for each in steering.add if each.name != change.addition.name]
            steering = steering.but(add=[*additions, change.addition])
        else:
            steering = steering.but(looks=max(steering.looks, change.number or 0))
        return self.but(steering=steering)
