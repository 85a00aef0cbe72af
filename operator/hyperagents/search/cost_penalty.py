"""Prefers cheaper agents: a price on what a task costs them, a cap on it, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from hyperagents.api.evaluation import ScoreTable
from hyperagents.api.generation import Generation
from hyperagents.api.run import PreparedDomain
from hyperagents.api.search import CostPreference
from hyperagents.search.policy import Extension


class MeanUsage(NamedTuple):
    tokens: float
    usd: float


@dataclass(frozen=True)
class CostPenalty(Extension):
    preference: CostPreference

    def notes_for_editor(self) -> list[str]:
        note = f"Cost counts. {_in_words(self.preference)}"
        return [*self.base.notes_for_editor(), note]

    def fitness(self, agent: Generation, domains: Sequence[PreparedDomain]) -> float | None:
        fitness, used = self.base.fitness(agent, domains), usage_for_a_task(domains, agent.status.domains)
        if fitness is None or used is None:
            return fitness
        # The seed is exempt from the cap, so that there is always a parent.
        if agent.spec.index and is_over_cap(used, self.preference):
            return None
        price = used.tokens / 1000 * (self.preference.per_thousand_tokens or 0)
        return round(max(0, fitness - price - used.usd * (self.preference.per_dollar or 0)), 9)


def is_over_cap(used: MeanUsage, preference: CostPreference) -> bool:
    return any(
        cap and amount > cap for amount, cap in zip(used, (preference.max_tokens, preference.max_usd), strict=True)
    )


def usage_for_a_task(domains: Sequence[PreparedDomain], scores: ScoreTable) -> MeanUsage | None:
    """The mean usage of a task, with domains weighted as in scores. None if usage was not recorded.

    It is measured on train, because meta agents are told about it.
    """
    means = []
    for domain in domains:
        if not (train := scores.get(domain.name, {}).get("train")) or not train.usage:
            return None
        means.append((train.usage.tokens / train.scored, train.usage.usd / train.scored))
    return MeanUsage(*(fmean(each, [domain.weight for domain in domains]) for each in zip(*means, strict=True)))


def _in_words(preference: CostPreference) -> str:
    sentences = {
        "Each 1,000 tokens that a task uses on average take {:g} off the score.": preference.per_thousand_tokens,
        "Each dollar that a task costs on average takes {:g} off the score.": preference.per_dollar,
        "An agent that uses more than {:,} tokens a task on average is discarded.": preference.max_tokens,
        "An agent that costs more than ${:g} a task on average is discarded.": preference.max_usd,
    }
    return " ".join(sentence.format(figure) for sentence, figure in sentences.items() if figure)
