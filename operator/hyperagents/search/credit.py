"""What each version of the editor has earned: how much its children gained over their parents, and what they cost.

Gains come from validation, so nothing here may reach an editor.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hyperagents.api.generation import Generation
from hyperagents.api.inheritance import EditorCredit
from hyperagents.api.spend import Spend

FAILED = ("NoChange", "Broken", "NoGain")


@dataclass(frozen=True)
class Gain:
    amount: float
    measured_on: int
    """The agent whose score it comes from. The links of a chain share one."""


@dataclass(frozen=True)
class Turn:
    """One child that an editor made, or is making."""

    child: Generation
    gain: Gain | None
    """None while it is unknown, and for a child whose Jobs could not finish."""


@dataclass
class Editor:
    version: str
    carriers: list[Generation] = field(default_factory=list)
    """The agents that have this version, the first one first."""
    turns: list[Turn] = field(default_factory=list)

    @property
    def gains(self) -> list[Gain]:
        return [turn.gain for turn in self.turns if turn.gain]

    @property
    def inherited(self) -> EditorCredit | None:
        """What it earned in earlier runs."""
        earned = (each.spec.inherited.credit for each in self.carriers if each.spec.inherited)
        return next((each for each in earned if each and each.version == self.version), None)

    @property
    def spend(self) -> Spend:
        return sum((turn.child.status.spend for turn in self.turns), Spend())


def editors_of(agents: Mapping[int, Generation]) -> list[Editor]:
    """In the order of their first agents. This reads every agent."""
    editors: dict[str, Editor] = {}
    in_order, gains = [agent for _, agent in sorted(agents.items())], _gains(agents)
    for agent in in_order:
        if version := agent.status.editor:
            editors.setdefault(version, Editor(version)).carriers.append(agent)
    for agent in in_order:
        if editor := editors.get(agent.status.made_by or ""):
            editor.turns.append(Turn(agent, gains.get(agent.spec.index)))
    return list(editors.values())


def _gains(agents: Mapping[int, Generation]) -> dict[int, Gain]:
    gains: dict[int, Gain] = {}
    for index, agent in sorted(agents.items()):
        status, parent = agent.status, agents.get(agent.spec.parent or 0)
        if not agent.is_child or not parent or status.outcome in (None, "Unscored"):
            continue
        is_dropped_link = status.score is None and (status.rank or 0) < (parent.status.rank or 0)
        if status.outcome in FAILED or status.changed_only_editor or is_dropped_link:
            gains[index] = Gain(0, index)
        if status.score is None or status.changed_only_editor:
            continue
        edits, start = _since_last_score(agent, agents)
        if start is None:
            continue
        gained = status.score - start
        if status.outcome == "StoppedEarly":  # it fell behind, and a high score on its few tasks is luck
            gained = min(0, gained)
        gains |= dict.fromkeys(edits, Gain(gained / len(edits), index))
    return gains


def _since_last_score(agent: Generation, agents: Mapping[int, Generation]) -> tuple[list[int], float | None]:
    """The edits of the task agent since the nearest ancestor that has a score, and that score.

    There is more than one in a `Chain`, whose links have no scores of their own.
    """
    edits = []
    while agent.spec.parent is not None and (parent := agents.get(agent.spec.parent)):
        if not agent.status.changed_only_editor:
            edits.append(agent.spec.index)
        if parent.status.score is not None:
            return edits, parent.status.score
        agent = parent
    return edits, None
