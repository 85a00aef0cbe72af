"""Which judges a run has, and whether they can be checked against people."""

from collections.abc import Sequence

from hyperagents.api.base import BadInput
from hyperagents.api.judges import JUDGE, SECOND_JUDGE, JudgeCheck
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spec import RunSpec
from hyperagents.domain import Domain
from hyperagents.domain.registry import judges_of
from hyperagents.verdict.judges import NO_RATINGS, unchecked

NOT_IN_PREPARE = "it grades in a sandbox or an image of its own, where rated answers are not tried"


def judges_to_check(domain: Domain, name: str, spec: RunSpec, *, has_ratings: bool) -> list[JudgeCheck]:
    """As they stand before any check. A domain that asks several models is checked as a whole."""
    if not (own := judges_of(domain)):
        return []
    roles = [
        JUDGE if JUDGE in own else own[0],
        *([SECOND_JUDGE] if JUDGE in own and SECOND_JUDGE in spec.models else []),
    ]
    why = NOT_IN_PREPARE if has_ratings and not can_be_checked(domain) else NO_RATINGS
    return [unchecked(name, role, spec, why) for role in roles]


def can_be_checked(domain: Domain) -> bool:
    """Whether the prepare Job can grade, which has no sandbox and the plain worker's image."""
    needs_sandbox = domain.grades_in_sandbox or domain.has_containers or domain.has_grader
    return bool(domain.judges) and not needs_sandbox and domain.worker_image == Domain.worker_image


def check_second_judge(spec: RunSpec, domains: Sequence[PreparedDomain]) -> None:
    """`domains` are those that could be read."""
    if SECOND_JUDGE not in spec.models:
        return
    only = f"only the verdict may use {SECOND_JUDGE}"
    if SECOND_JUDGE in (spec.agent.models or ()):
        raise BadInput(f"spec.agent.models: {only}; remove it from the list")
    for index, domain in enumerate(spec.domains):
        if domain.model == SECOND_JUDGE:
            raise BadInput(f"spec.domains[{index}].model: {only}; name another model")
    is_used = any(check.role == SECOND_JUDGE for domain in domains for check in domain.judges or ())
    if not is_used and len(domains) == len(spec.domains):
        raise BadInput(f"spec.models.{SECOND_JUDGE}: no domain grades with a judge, so it has no use; remove it")
