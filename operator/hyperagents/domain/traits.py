"""Properties of a domain that follow from which methods it overrides."""

from hyperagents.domain.interface import Domain


def asks_once(domain: Domain) -> bool:
    """Whether the agent gets a task's inputs just as they are stored."""
    return type(domain).attempt is Domain.attempt


def takes_one_answer(domain: Domain) -> bool:
    return asks_once(domain) and not (domain.grades_in_sandbox or domain.has_containers)
