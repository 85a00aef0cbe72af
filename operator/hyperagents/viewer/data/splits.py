"""The seed beside the best agent, on each domain and split."""

from dataclasses import dataclass

from hyperagents.api.base import SPLITS, Split
from hyperagents.api.evaluation import SplitScore
from hyperagents.api.verdict import DomainVerdict
from hyperagents.archive.objects import RunObjects
from hyperagents.client.wording import ROUND_WORDS


@dataclass(frozen=True)
class SplitRow:
    domain: str
    split: Split
    seed: SplitScore | None
    best: SplitScore
    verdict: DomainVerdict | None = None


def split_rows(objects: RunObjects) -> list[SplitRow]:
    status = objects.run.status
    if not status.best:
        return []
    seed, best, rows = objects.agent(0).status, objects.agent(objects.best).status, []
    # A run that was continued may have a new best agent, which its old verdict did not test.
    tested = status.verdict.domains if status.verdict and status.verdict.generation == objects.best else []
    for name in (domain.name for domain in objects.run.spec.domains):
        for round, after in best.tables().items():
            title, before = name + ROUND_WORDS[round].suffix, seed.tables()[round]
            scored = (split for split in SPLITS if split in after.get(name, {}))
            rows += [SplitRow(title, split, before.get(name, {}).get(split), after[name][split]) for split in scored]
        for verdict in (each for each in tested if each.name == name and each.tasks):
            old = _tested(verdict.seed_score, verdict.seed_invalid, verdict.tasks)
            new = _tested(verdict.best_score, verdict.best_invalid, verdict.tasks)
            rows.append(SplitRow(name + ROUND_WORDS[verdict.round].suffix, "test", old, new, verdict))
    return rows


def _tested(score: float | None, invalid: float | None, tasks: int) -> SplitScore:
    return SplitScore(score=score, scored=tasks, total=tasks, invalid=round((invalid or 0) * tasks))
