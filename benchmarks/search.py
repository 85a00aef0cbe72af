"""A seeded simulation of whole searches, with the product's own `search/` code and made-up agents.

python benchmarks/search.py [SEEDS [FIRST_SEED]]
"""

import math
import random
import sys
from dataclasses import dataclass, field
from statistics import NormalDist, fmean, stdev

from landscapes import BROKEN_EDITS, DIFFICULTY_SPREAD, FLAT, LANDSCAPES, SEED_ABILITY, Landscape, Traits

from hyperagents.api.search import ParentSelection, Racing, Search
from hyperagents.api.spec import Stage
from hyperagents.search import clade, racing, selection
from hyperagents.search.stages import in_batches
from hyperagents.verdict.interval import Paired, interval

TASKS, CHILDREN = 100, 100
EDIT_TOKENS = 330_000
TASK_TOKENS = {"paper review": 5_000, "IMO grading": 1_100}
STAGES = [Stage(tasks=10, score_above=0), Stage()]
CLADE = ParentSelection(type="Clade")
METHODS = {
    "paper": Search(),
    "racing": Search(racing=Racing()),
    "Clade": Search(parent_selection=CLADE),
    "Best, racing": Search(parent_selection=ParentSelection(type="Best"), racing=Racing()),
}
ALL_DIFFICULTIES = [NormalDist(0, DIFFICULTY_SPREAD).inv_cdf((n + 0.5) / 200) for n in range(200)]


def sigmoid(value: float) -> float:
    return 1 / (1 + math.exp(-value))


@dataclass
class Agent:
    traits: Traits
    luck: list[float]
    parent: int | None = None
    train: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    stages: int = 0
    stopped: bool = False
    score: float = 0
    children: int = 0

    @property
    def quality(self) -> float:
        """Its score on endless new tasks."""
        return fmean(sigmoid(self.traits[0] - difficulty) for difficulty in ALL_DIFFICULTIES)


class Simulation:
    def __init__(self, landscape: Landscape, search: Search, seed: int, task_tokens: int) -> None:
        self.landscape, self.search, self.seed, self.task_tokens = landscape, search, seed, task_tokens
        self.chance = random.Random(seed)
        self.difficulties = [self.chance.gauss(0, DIFFICULTY_SPREAD) for _ in range(3 * TASKS)]
        self.ranks_on_partial_scores = bool(search.racing) or search.parent_selection.type == "Clade"
        self.stages = in_batches(STAGES, TASKS) if self.ranks_on_partial_scores else STAGES
        self.agents = [Agent((SEED_ABILITY, False), [self.chance.random() for _ in self.difficulties])]
        self.is_clade = search.parent_selection.type == "Clade"
        self.tokens = self.edits = 0
        self.score(self.agents[0])

    def run(self, *, children: float = math.inf, tokens: float = math.inf) -> Agent:
        """Returns the agent that the search ranks best."""
        while self.edits < children and self.tokens + EDIT_TOKENS + 2 * TASKS * self.task_tokens <= tokens:
            candidates, generator = self.candidates(), selection.generator(self.seed, self.tokens)
            open = {n for n, agent in enumerate(self.agents) if not agent.stopped and len(agent.train) < TASKS}
            scored = sum(each.tasks for each in candidates)
            if open and not clade.wants_child(scored, self.edits, self.search.parent_selection.expansion):
                self.score(self.agents[clade.draw_to_score(candidates, open, generator)])
            elif self.is_clade:
                self.edit(clade.draw_parent(candidates, generator))
            else:
                self.edit(selection.draw_parent(candidates, self.search.parent_selection.type, self.seed, self.edits))
        return self.agents[selection.best(self.candidates(), cautious=self.ranks_on_partial_scores).index]

    def candidates(self) -> list[selection.Candidate]:
        return [
            selection.Candidate(n, agent.score, agent.children, parent=agent.parent, tasks=len(agent.validation))
            for n, agent in enumerate(self.agents)
        ]

    def edit(self, index: int) -> None:
        self.edits, self.tokens, parent = self.edits + 1, self.tokens + EDIT_TOKENS, self.agents[index]
        if self.chance.random() >= BROKEN_EDITS:
            draw, kept = self.chance.random, self.landscape.luck_kept
            luck = [each if draw() < kept else draw() for each in parent.luck]
            self.agents.append(Agent(self.landscape.edit(parent.traits, self.chance), luck, index))
            parent.children += 1
            self.score(self.agents[-1])

    def results(self, agent: Agent, start: int, stop: int) -> list[float]:
        return [float(agent.luck[n] < sigmoid(agent.traits[0] - self.difficulties[n])) for n in range(start, stop)]

    def score(self, agent: Agent) -> None:
        """Through every stage that it passes, or under Clade through one."""
        while not agent.stopped and len(agent.train) < TASKS:
            stage, done = self.stages[agent.stages], len(agent.train)
            agent.train += self.results(agent, done, stage.tasks or TASKS)
            agent.validation += self.results(agent, TASKS + done, TASKS + len(agent.train))
            self.tokens += 2 * (len(agent.train) - done) * self.task_tokens
            agent.stages += 1
            agent.score = sum(agent.validation) / (len(agent.validation) if self.ranks_on_partial_scores else TASKS)
            agent.stopped = stage.score_above is not None and fmean(agent.train) <= stage.score_above
            if self.search.racing and not agent.stopped and len(agent.train) < TASKS:
                self.race(agent, self.search.racing.confidence)
            if self.is_clade:
                break

    def race(self, agent: Agent, confidence: float) -> None:
        finished = [each for each in self.agents if len(each.train) == TASKS]
        leaders = sorted(finished, key=lambda each: sum(each.train))[-racing.LEADERS :]
        if len(leaders) == racing.LEADERS:
            shared = [Paired([fmean(each.train[n] for each in leaders) for n in range(len(agent.train))], agent.train)]
            if racing.is_behind(shared, confidence):
                agent.stopped, agent.score = True, racing.estimate(shared, fmean(each.score for each in leaders))

    def verdict(self, best: Agent) -> str:
        before, after = (self.results(agent, 2 * TASKS, 3 * TASKS) for agent in (self.agents[0], best))
        low, high = (0, 0) if best is self.agents[0] else interval([Paired(before, after)])
        return "Improved" if low > 0 else "Regressed" if high < 0 else "Inconclusive"


def main(count: int = 100, first: int = 0) -> None:
    seeds, start = range(first, first + count), Agent((SEED_ABILITY, False), []).quality
    print(f"A simulation, over {count} seeds. True quality of the chosen agent; the seed's is {start:.3f}.")
    for costs, task_tokens in TASK_TOKENS.items():
        print(f"\nAt the token costs of {costs}. In brackets, the gap to the first column and its 95% margin.\n")
        print(f"| Landscape | Paper, {CHILDREN} children | " + " | ".join(f"Half: {name}" for name in METHODS) + " |")
        print("| --- " * (2 + len(METHODS)) + "|")
        for name, landscape in LANDSCAPES.items():
            whole = [Simulation(landscape, Search(), seed, task_tokens) for seed in seeds]
            baseline = [each.run(children=CHILDREN).quality for each in whole]
            cells = [f"{fmean(baseline):.3f} for {fmean(each.tokens for each in whole) / 1e6:.0f}M tokens"]
            for search in METHODS.values():
                runs = (
                    Simulation(landscape, search, each.seed, task_tokens).run(tokens=each.tokens / 2) for each in whole
                )
                gaps = [best.quality - theirs for best, theirs in zip(runs, baseline, strict=True)]
                margin = 1.96 * stdev(gaps) / len(gaps) ** 0.5
                cells.append(f"{fmean(baseline) + fmean(gaps):.3f} ({fmean(gaps):+.3f} ± {margin:.3f})")
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"\nWhere nothing improves, the share of {5 * count} runs of 30 children whose verdict is Improved:")
    for name, search in METHODS.items():
        flat = (Simulation(FLAT, search, seed, 0) for seed in range(first, first + 5 * count))
        print(f"  {name}: {fmean(each.verdict(each.run(children=30)) == 'Improved' for each in flat):.1%}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
