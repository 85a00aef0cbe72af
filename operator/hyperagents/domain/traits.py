"""Properties of a domain that follow from which methods it overrides."""

from hyperagents.domain.interface import Domain


def is_conversation(domain: Domain) -> bool:
    return domain.has_tools or domain.has_user


def asks_once(domain: Domain) -> bool:
    """Whether the agent gets a task's inputs just as they are stored, and hears nothing else of what is wanted."""
    return type(domain).attempt is Domain.attempt and not domain.has_user


def takes_prompt(domain: Domain) -> bool:
    """Whether a text agent can attempt its tasks."""
    return type(domain).attempt is Domain.attempt and not (domain.grades_in_sandbox or domain.has_containers)


def takes_one_answer(domain: Domain) -> bool:
    """A conversation does not: what was done in it counts, and that cannot be voted on or copied from an example."""
    return takes_prompt(domain) and not is_conversation(domain)
