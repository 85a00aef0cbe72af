"""A first pass over an export, which finds its agents with their tools and ratings. It keeps no conversation."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from hyperagents.domain import BadInput
from hyperagents_domains.traces.prompts import WORD, Likeness
from hyperagents_domains.traces.ratings import SeenRatings
from hyperagents_domains.traces.recording import Recording, Turn
from hyperagents_domains.traces.tool_definitions import SeenTools

MOST_AGENTS = 50
# If no agent has this share of the turns, the prompts are taken to be written anew for each conversation.
LEAST_AGENTS_SHARE = 0.1
# One prompt took over from another if they ran side by side for at most this share of their time.
MOST_OVERLAP = 0.25
LEAST_CONVERSATIONS, LEAST_SHARED_WORDS = 3, 0.3


@dataclass(eq=False)
class Agent:
    """The turns whose system prompts are alike."""

    prompt: str = ""
    """The first of those prompts."""
    turns: int = 0
    conversations: int = 0
    tools: SeenTools = field(default_factory=SeenTools)
    ratings: SeenRatings = field(default_factory=SeenRatings)
    first: float = math.inf
    last: float = -math.inf
    """When its conversations began, or without times, their places in the export."""
    is_timed: bool = True

    def __post_init__(self) -> None:
        self.likeness = Likeness.of(self.prompt)

    def takes_over_from(self, other: "Agent") -> bool:
        """Whether its prompt is a rewrite of the other's. Another agent would run beside that one."""
        if not (other.first < self.first and other.last < self.last):
            return False
        if other.last - self.first > MOST_OVERLAP * (self.last - other.first):
            return False
        if self.tools and other.tools:
            return not self.tools.names.isdisjoint(other.tools.names)
        ours, theirs = ({w for w in WORD.findall(each.prompt.casefold()) if len(w) > 3} for each in (self, other))
        if len(ours & theirs) > LEAST_SHARED_WORDS * min(len(ours), len(theirs)):
            return True
        return all(each.is_timed and each.conversations >= LEAST_CONVERSATIONS for each in (self, other))

    def add(self, recording: Recording, turns: Iterable[Turn]) -> None:
        self.conversations += 1
        when, self.is_timed = recording.started or recording.position, self.is_timed and bool(recording.started)
        self.first, self.last = min(self.first, when), max(self.last, when)
        for turn in turns:
            self.turns += 1
            self.tools.add(turn)
            for rating in turn.ratings:
                self.ratings.add(rating)


class Survey:
    def __init__(self, recordings: Callable[[], Iterable[Recording]], words: str | None = None, like: str = "") -> None:
        """With `words`, the agent is the one whose system prompts have them. Otherwise it is the busiest, or if any
        has a prompt `like` the given one, the busiest of those. Its rewritten prompts are the same agent.
        """
        self._words = words and " ".join(words.casefold().split())
        self._read(recordings(), ())
        alike = [each for each in self._agents if like and each.likeness.matches(Likeness.of(like))]
        if words and not (self._named.turns or alike):
            raise BadInput(f"options.agent: no system prompt has {words!r:.100}; copy a few words from your agent's")
        candidates = [self._named] if self._named.turns else alike or self._agents
        lines = [[each] if words and not like else self._versions_of(each) for each in candidates]
        line = max(lines, key=lambda agents: sum(each.turns for each in agents), default=[])
        if len(line) > 1:  # tools and ratings are counted by agent, so this takes another pass
            self._read(recordings(), [each.likeness for each in line if each is not self._named])
        if len(line) > 1 and not (words or self._agents):
            self.agent = self.everyone
        elif self._named.turns:
            self.agent = self._named
        else:
            self.agent = line[0] if alike and len(self._agents) > 1 else self._busiest()

    def _read(self, recordings: Iterable[Recording], versions: Sequence[Likeness]) -> None:
        self._versions = versions
        self.everyone, self._unprompted, self._named = Agent(), Agent(), Agent()
        self._agents: list[Agent] = []
        self._agent_of = lru_cache(maxsize=256)(self._find_agent)
        for recording in recordings:
            self._add(recording)

    def _versions_of(self, agent: Agent) -> list[Agent]:
        """The agent, with those that it took over from and those that took over from it."""
        line, others = [agent], [each for each in self._agents if each is not agent]
        while later := [each for each in others if each.takes_over_from(line[-1])]:
            line.append(min(later, key=lambda each: each.first))
        while earlier := [each for each in others if line[0].takes_over_from(each)]:
            line.insert(0, max(earlier, key=lambda each: each.last))
        return line

    @property
    def others(self) -> list[Agent]:
        """The agents that are left out, the busiest first."""
        others = [] if self.agent is self.everyone else [each for each in self._agents if each is not self.agent]
        return sorted(others, key=lambda agent: -agent.turns)

    def takes(self, turn: Turn) -> bool:
        return self.agent is self.everyone or self._agent_of(turn.system) is self.agent

    def _add(self, recording: Recording) -> None:
        self.everyone.add(recording, recording.turns)
        agents = [self._agent_of(turn.system) for turn in recording.turns]
        for agent in filter(None, dict.fromkeys(agents)):
            agent.add(recording, (turn for turn, its in zip(recording.turns, agents, strict=True) if its is agent))

    def _find_agent(self, prompt: str) -> Agent | None:
        if not prompt.strip():
            return self._unprompted
        if self._words and self._words in " ".join(prompt.casefold().split()):
            return self._named
        likeness = Likeness.of(prompt)
        if any(map(likeness.matches, self._versions)):
            return self._named
        if found := next((each for each in self._agents if each.likeness.matches(likeness)), None):
            return found
        if len(self._agents) == MOST_AGENTS:
            return None
        self._agents.append(Agent(prompt))
        return self._agents[-1]

    def _busiest(self) -> Agent:
        """Turns without a system prompt may be anyone's, so they are left out only where there are several agents."""
        busiest = max([*self._agents, self._unprompted], key=lambda agent: agent.turns)
        is_rare = busiest.conversations < 3 or busiest.turns < LEAST_AGENTS_SHARE * self.everyone.turns
        is_alone = len(self._agents) <= 1 and busiest is not self._unprompted
        return self.everyone if is_rare or is_alone or not self._agents else busiest
