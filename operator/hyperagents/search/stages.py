"""Staged scoring: which tasks each stage adds, who passes a gate, and the score that selection sees."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean

from hyperagents.api.base import BadInput, Split
from hyperagents.api.evaluation import ScoreTable, SplitScore, Window
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spec import Stage
from hyperagents.records.orders import AgentSummary

SEARCH_SPLITS: tuple[Split, ...] = ("train", "validation")
MOST_SHARDS = 32
FIRST_BATCH = 10


def check_stages(stages: Sequence[Stage], where: str) -> None:
    for number, (earlier, later) in enumerate(pairwise(stages)):
        if earlier.tasks is None:
            raise BadInput(f"{where}[{number}]: only the last stage may leave out tasks; set it")
        if later.tasks is not None and later.tasks <= earlier.tasks:
            raise BadInput(f"{where}[{number + 1}].tasks: it is a running total; make it more than {earlier.tasks}")
    if stages[-1].is_gate:
        raise BadInput(f"{where}[{len(stages) - 1}]: the last stage has nothing to gate; add a stage {{}} after it")


def in_batches(stages: Sequence[Stage], size: int) -> list[Stage]:
    """Adds a stage wherever the number of tasks has doubled. More would be slow, since each stage starts a Pod."""
    given, total, batches = [stage.tasks or size for stage in stages], FIRST_BATCH, []
    while total * 1.5 <= min(size, given[-1]):
        if all(max(total, other) >= 1.5 * min(total, other) for other in given):
            batches.append(Stage(tasks=total))
        total *= 2
    return [*sorted([*stages[:-1], *batches], key=lambda stage: stage.tasks or 0), stages[-1]]


def has_stage(domains: Sequence[PreparedDomain], number: int) -> bool:
    return any(stage_tasks(domain, number)[0] for domain in domains)


def stage_tasks(domain: PreparedDomain, number: int) -> tuple[list[Split], Window]:
    """The splits and tasks that a stage adds. No splits means that it has nothing left to add."""
    if number >= len(domain.stages):
        return [], Window()
    offset = (domain.stages[number - 1].tasks or 0) if number else 0
    end = domain.stages[number].tasks
    window = Window(offset=offset, count=None if end is None else end - offset)
    sizes = domain.sizes | {"train": min(domain.sizes["train"], domain.train_tasks or domain.sizes["train"])}
    return [split for split in SEARCH_SPLITS if window.positions(sizes[split])], window


def planned_tasks(domain: PreparedDomain, split: Split) -> int:
    return len(Window(count=domain.stages[-1].tasks).positions(domain.sizes[split]))


def failed_gate(domain: PreparedDomain, number: int, train: SplitScore) -> str | None:
    """Why the agent may not go on after this stage, if it may not."""
    if number >= len(domain.stages) or train.score is None:
        return None
    stage, scored = domain.stages[number], f"{domain.name}: {train.score:.3g} on {train.scored} train tasks"
    if stage.score_above is not None and train.score <= stage.score_above:
        return f"{scored} is not above {stage.score_above:g}"
    if stage.min_score is not None and train.score < stage.min_score:
        return f"{scored} is below {stage.min_score:g}"
    return None


def domain_score(domain: PreparedDomain, scores: ScoreTable) -> float:
    """Every planned task that the agent was not evaluated on counts as 0."""
    split = domain.selection_split
    return scores[domain.name][split].points / planned_tasks(domain, split) if domain.name in scores else 0


def selection_score(domains: Sequence[PreparedDomain], *tables: ScoreTable) -> float:
    """The weighted mean over domains. Each domain takes its best score from these tables."""
    better = [max(domain_score(domain, scores) for scores in tables) for domain in domains]
    return round(fmean(better, [domain.weight for domain in domains]), 6)


def score_so_far(domains: Sequence[PreparedDomain], scores: ScoreTable) -> float:
    """The weighted mean over domains, counting only the tasks that have been scored."""
    return round(fmean([scores[d.name][d.selection_split].score or 0 for d in domains], [d.weight for d in domains]), 6)


def effective_tasks(domains: Sequence[PreparedDomain], scores: ScoreTable) -> float:
    """The effective sample size: the number of tasks whose plain mean is as precise as the weighted mean."""
    spread = sum(domain.weight**2 / scores[domain.name][domain.selection_split].scored for domain in domains)
    return sum(domain.weight for domain in domains) ** 2 / spread


def best_on_train(domains: Sequence[PreparedDomain], agents: Sequence[AgentSummary], count: int) -> list[AgentSummary]:
    """Best first, and newest first among equals. Agents may see this order, since it does not use validation."""
    ranked = [(rank, agent) for agent in agents if (rank := rank_on_train(domains, agent))]
    return [agent for _, agent in sorted(ranked, key=lambda pair: pair[0], reverse=True)[:count]]


def rank_on_train(domains: Sequence[PreparedDomain], agent: AgentSummary) -> tuple[float, int] | None:
    """None for an agent that was not scored."""
    if agent.outcome not in ("Scored", "StoppedEarly"):
        return None
    return sum(d.weight * agent.train[d.name].points / planned_tasks(d, "train") for d in domains), agent.index


def shards(positions: Mapping[Split, range], tasks_per_job: int) -> list[dict[Split, range]]:
    longest = max(map(len, positions.values()), default=0)
    size = max(tasks_per_job, -(-longest // MOST_SHARDS))
    return [
        {split: part for split, whole in positions.items() if (part := whole[start : start + size])}
        for start in range(0, longest, size)
    ]


def train_tasks_scored(scores: ScoreTable) -> int:
    return sum(splits["train"].scored for splits in scores.values())


def batched(domain: PreparedDomain) -> PreparedDomain:
    return domain.but(stages=in_batches(domain.stages, max(domain.sizes[split] for split in SEARCH_SPLITS)))


def train_up_to_gates(domain: PreparedDomain) -> PreparedDomain:
    """Under screening, edits learn from the tasks that they aim at, so the stages need train only for their gates."""
    last = next((stage for stage in reversed(domain.stages) if stage.is_gate), domain.stages[0])
    return domain.but(train_tasks=last.tasks if domain.sizes["validation"] else None)
