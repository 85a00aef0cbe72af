"""A first pass over an export, which finds its agents with their tools and ratings. It keeps no conversation."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from hyperagents.domain import BadInput
from hyperagents_domains.traces.prompts import Likeness
from hyperagents_domains.traces.ratings import SeenRatings
from hyperagents_domains.traces.recording import Recording, Turn
from hyperagents_domains.traces.tool_definitions import SeenTools

MOST_AGENTS = 50
# If no agent has this share of the turns, the prompts are taken to be written anew for each conversation.
LEAST_AGENTS_SHARE = 0.1


@dataclass(eq=False)
class Agent:
    """The turns whose system prompts are alike."""

    prompt: str = ""
    """The first of those prompts."""
    turns: int = 0
    conversations: int = 0
    tools: SeenTools = field(default_factory=SeenTools)
    ratings: SeenRatings = field(default_factory=SeenRatings)

    def __post_init__(self) -> None:
        self.likeness = Likeness.of(self.prompt)

    def add(self, turns: Iterable[Turn]) -> None:
        self.conversations += 1
        for turn in turns:
            self.turns += 1
            self.tools.add(turn)
            for rating in turn.ratings:
                self.ratings.add(rating)


class Survey:
    def __init__(self, recordings: Iterable[Recording], words: str | None = None, like: str = "") -> None:
        """With `words`, the agent is the one whose system prompts have them. Otherwise it is the busiest, or if any
        has a prompt `like` the given one, the busiest of those.
        """
        self._words = words and " ".join(words.casefold().split())
        self.everyone, self._unprompted, self._named = Agent(), Agent(), Agent()
        self._agents: list[Agent] = []
        self._agent_of = lru_cache(maxsize=256)(self._find_agent)
        for recording in recordings:
            self._add(recording)
        if words and not self._named.turns:
            raise BadInput(f"options.agent: no system prompt has {words!r:.100}; copy a few words from your agent's")
        self.agent = self._chosen(Likeness.of(like))

    @property
    def others(self) -> list[Agent]:
        """The agents that are left out, the busiest first."""
        others = [] if self.agent is self.everyone else [each for each in self._agents if each is not self.agent]
        return sorted(others, key=lambda agent: -agent.turns)

    def takes(self, turn: Turn) -> bool:
        return self.agent is self.everyone or self._agent_of(turn.system) is self.agent

    def _add(self, recording: Recording) -> None:
        self.everyone.add(recording.turns)
        agents = [self._agent_of(turn.system) for turn in recording.turns]
        for agent in filter(None, dict.fromkeys(agents)):
            agent.add(turn for turn, its in zip(recording.turns, agents, strict=True) if its is agent)

    def _find_agent(self, prompt: str) -> Agent | None:
        if not prompt.strip():
            return self._unprompted
        if self._words and self._words in " ".join(prompt.casefold().split()):
            return self._named
        likeness = Likeness.of(prompt)
        if found := next((each for each in self._agents if each.likeness.matches(likeness)), None):
            return found
        if len(self._agents) == MOST_AGENTS:
            return None
        self._agents.append(Agent(prompt))
        return self._agents[-1]

    def _chosen(self, like: Likeness) -> Agent:
        """Turns without a system prompt may be anyone's, so they are left out only where there are several agents."""
        if self._words:
            return self._named
        if len(self._agents) > 1 and (alike := [each for each in self._agents if each.likeness.matches(like)]):
            return max(alike, key=lambda agent: agent.turns)
        busiest = max([*self._agents, self._unprompted], key=lambda agent: agent.turns)
        is_rare = busiest.conversations < 3 or busiest.turns < LEAST_AGENTS_SHARE * self.everyone.turns
        is_alone = len(self._agents) <= 1 and busiest is not self._unprompted
        return self.everyone if is_rare or is_alone or not self._agents else busiest
