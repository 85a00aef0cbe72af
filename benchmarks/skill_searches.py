"""Searches in the made-up worlds of `skills.py`: ours through the product's own `search/` code, and the `gepa` package.

Each gives a curve: the true quality of the agent that it would choose, whenever that changes, by the tokens spent.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from skills import TASKS, Made, World

from hyperagents.api.search import Search
from hyperagents.domain.interface import Dataset
from hyperagents.search import chain, climb, pareto, screening, selection, stages, survey

Curve = list[tuple[int, float]]
FAILURES_SHOWN = 3
GATE_TASKS = Dataset.stages[0].tasks or TASKS
"""An agent that fails them all is scored no further, as in every domain unless it says otherwise."""
BATCHES = [stage.tasks or TASKS for stage in stages.in_batches(Dataset.stages, TASKS)]


@dataclass
class Agent:
    index: int
    made: Made
    parent: int | None
    screened: dict[int, float] = field(default_factory=dict)
    failed: list[int] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    score: float = 0
    is_link: bool = False
    children: int = 0


class Ours:
    def __init__(self, world: World, search: Search, seed: int) -> None:
        self.world, self.search, self.seed = world, search, seed
        self.rule, self.steps, self.chance = search.parent_selection.type, 0, random.Random(seed)
        self.skips_train = self.rule in ("Chain", "Climb")
        self.agents = {0: Agent(0, world.seed, None)}
        self.complete(self.agents[0])

    def curve(self, tokens: int) -> Curve:
        points, chosen = [(0, self.world.quality(self.world.seed))], 0
        while self.world.tokens < tokens:
            self.step()
            if (best := self.best()) != chosen:
                points.append((self.world.tokens, self.world.quality(self.agents[chosen := best].made)))
        return points

    def best(self) -> int:
        return selection.best(self.candidates(), cautious=self.skips_train).index

    def candidates(self) -> list[selection.Candidate]:
        return [
            selection.Candidate(each.index, each.score, each.children, parent=each.parent, tasks=len(each.validation))
            for each in self.agents.values()
        ]

    def step(self) -> None:
        if self.rule == "Chain":
            tip, links = chain.tip_of(agents := [self.node(each) for each in self.agents.values()])
            if links >= chain.links_wanted(agents):
                self.complete(self.agents[tip])
                return
        self.steps += 1
        self.edit(self.agents[tip if self.rule == "Chain" else self.drawn()])

    def node(self, agent: Agent) -> chain.Node:
        return chain.Node(agent.index, agent.parent, agent.score, len(agent.validation) == TASKS, agent.is_link)

    def drawn(self) -> int:
        if self.rule == "Climb":
            return climb.parent_among(self.candidates())
        if self.rule != "Pareto":
            return selection.draw_parent(self.candidates(), self.rule, self.seed, self.steps)
        won = self.tasks_won()
        return pareto.draw_parent({each.index: won.get(each.index, 0) for each in self.ranked()}, self.seed, self.steps)

    def ranked(self) -> list[Agent]:
        return sorted(self.agents.values(), key=lambda each: (-each.score, -each.index))

    def tasks_won(self) -> dict[int, int]:
        return pareto.tasks_won({each.index: each.validation for each in self.ranked()[: pareto.MOST_AGENTS]})

    def edit(self, parent: Agent) -> None:
        parent.children += 1
        if not self.search.screening:
            shown = self.chance.sample(parent.failed, min(FAILURES_SHOWN, len(parent.failed)))
            self.admit(Agent(self.steps, self.world.edit(parent.made, shown), parent.index))
            return
        tasks, doublings = range(0), 0
        while (wider := screening.aimed_at(self.steps, self.search.screening.tasks, doublings, TASKS)) != tasks:
            tasks, doublings = wider, doublings + 1
            if self.screened(parent, tasks) < 1:
                break
        if self.skips_train:
            self.survey(parent, tasks)
        shown = [task for task in tasks if not parent.screened[task]][:FAILURES_SHOWN]
        child = Agent(self.steps, self.world.edit(parent.made, shown), parent.index)
        if screening.passes(self.screened(parent, tasks), self.screened(child, tasks)):
            self.admit(child)

    def survey(self, parent: Agent, tasks: range) -> None:
        wanted = survey.failures_wanted(self.search)
        while len(tasks) < TASKS and (failed := sum(not parent.screened[task] for task in tasks)) < wanted:
            count = min(TASKS, len(tasks) + survey.tasks_to_add(wanted, failed, len(tasks)))
            first = min(tasks.start, TASKS - count)
            self.screened(parent, tasks := range(first, first + count))

    def screened(self, agent: Agent, tasks: range) -> float:
        agent.screened |= {task: self.world.trial(agent.made, task) for task in tasks if task not in agent.screened}
        return fmean(agent.screened[task] for task in tasks)

    def admit(self, child: Agent) -> None:
        self.agents[child.index], inherited = child, self.agents[child.parent or 0].score
        if self.rule == "Chain":
            self.meet(child, chain.CHECK_TASKS, chain.CHECK_TASKS)
            if not selection.is_hopeless(child.score, chain.CHECK_TASKS, inherited):
                child.score, child.is_link = inherited, True
        elif self.rule == "Climb":
            leader = max((each.score for each in self.agents.values() if len(each.validation) == TASKS), default=0)
            for total in BATCHES:
                self.meet(child, GATE_TASKS, total)
                if len(child.failed) == GATE_TASKS or selection.is_hopeless(child.score, total, leader):
                    break
        else:
            self.complete(child)

    def complete(self, agent: Agent) -> None:
        agent.is_link = False
        self.meet(agent, GATE_TASKS, GATE_TASKS)
        if len(agent.failed) < GATE_TASKS:
            self.meet(agent, GATE_TASKS if self.skips_train else TASKS, TASKS)

    def meet(self, agent: Agent, train_total: int, validation_total: int) -> None:
        train, validation = (range(len(agent.validation), total) for total in (train_total, validation_total))
        agent.failed += [task for task in train if not self.world.trial(agent.made, task)]
        agent.validation += [self.world.trial(agent.made, TASKS + task) for task in validation]
        agent.score = round(sum(agent.validation) / (len(agent.validation) if self.skips_train else TASKS), 6)


class Silent:
    def log(self, message: str) -> None:
        pass


class GepaAdapter:
    """A candidate's text is its place in `made`."""

    def __init__(self, world: World) -> None:
        self.world, self.made, self.scored_at = world, [world.seed], dict[str, int]()

    def evaluate(self, batch: Sequence[int], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        from gepa import EvaluationBatch

        scores = [self.world.trial(self.made[int(candidate["text"])], task) for task in batch]
        if batch[0] >= TASKS:
            self.scored_at[candidate["text"]] = self.world.tokens
        return EvaluationBatch(scores, scores, list(batch) if capture_traces else None)

    def make_reflective_dataset(self, candidate: dict[str, str], results: Any, components: list[str]) -> Any:
        pairs = zip(results.trajectories, results.scores, strict=True)
        return {"text": [{"task": task} for task, score in pairs if not score]}

    def propose_new_texts(self, candidate: dict[str, str], records: Any, components: list[str]) -> dict[str, str]:
        shown = [record["task"] for record in records["text"]][:FAILURES_SHOWN]
        self.made.append(self.world.edit(self.made[int(candidate["text"])], shown))
        return {"text": str(len(self.made) - 1)}


def gepas_curve(world: World, seed: int, tokens: int) -> Curve:
    """With its usual settings, and its cache of evaluations switched on."""
    import gepa

    adapter = GepaAdapter(world)
    result = gepa.optimize(
        {"text": "0"},
        list(range(TASKS)),
        list(range(TASKS, 2 * TASKS)),
        adapter,
        stop_callbacks=lambda _: world.tokens >= tokens,
        logger=Silent(),
        cache_evaluation=True,
        track_best_outputs=False,
        seed=seed,
    )
    points, best = [(0, world.quality(world.seed))], result.val_aggregate_scores[0]
    for candidate, score in zip(result.candidates, result.val_aggregate_scores, strict=True):
        if score > best:
            best, text = score, candidate["text"]
            points.append((adapter.scored_at[text], world.quality(adapter.made[int(text)])))
    return points


def at(curve: Curve, tokens: float) -> float:
    return next(quality for spent, quality in reversed(curve) if spent <= tokens)
