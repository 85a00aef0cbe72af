"""An agent's own score, with its basis. The search may rank the agent by another figure, which is never shown."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from hyperagents.api.generation import GenerationStatus
from hyperagents.api.run import PreparedDomain
from hyperagents.search.ensemble import is_ensemble_better
from hyperagents.search.policy import Policy
from hyperagents.search.stages import has_stage, planned_tasks

# Release 0.2.0 stored a link's rank as its score, and said so in its message.
BORROWED = ", and has its parent's score for now"
TOO_FEW_TASKS = ", and has tried too few other tasks for a score"


class OwnScore(NamedTuple):
    value: float
    basis: str


def own_score(status: GenerationStatus, policy: Policy, domains: Sequence[PreparedDomain]) -> OwnScore | None:
    """The weighted mean over domains of the agent's trials on validation, or on train where a domain has none."""
    is_only_checked = not policy.traits.first_stage_gives_score and status.outcome == "Scored" and status.stages == 1
    if status.rank is None or (is_only_checked and has_stage(domains, 1)):
        return None
    totals, by_ensemble = [], False
    for domain in domains:
        is_better = is_ensemble_better(domain, status)
        totals.append((status.ensemble if is_better else status.domains)[domain.name][domain.selection_split])
        by_ensemble |= is_better
    scored = sum(total.scored for total in totals)
    planned = sum(planned_tasks(domain, domain.selection_split) for domain in domains)
    basis = f"estimated from {scored:,} of {planned:,} tasks" if scored < planned else f"measured on {scored:,} tasks"
    value = round(fmean([total.score or 0 for total in totals], [domain.weight for domain in domains]), 6)
    return OwnScore(value, basis + ", with its ensemble" * by_ensemble)


def with_own_score(status: GenerationStatus, policy: Policy, domains: Sequence[PreparedDomain]) -> GenerationStatus:
    """Sets the score and its basis. This also corrects a status that an earlier release stored."""
    score, basis = own_score(status, policy, domains) or (None, None)
    if (score, basis) == (status.score, status.score_basis):
        return status
    message = status.message.replace(BORROWED, TOO_FEW_TASKS)
    return status.but(score=score, score_basis=basis, ranked_by=status.rank, message=message)
