"""Which models their providers have retired, or soon will, by litellm's bundled list."""

from datetime import date, timedelta

from hyperagents.api.spec import OFFLINE
from hyperagents.gateway.providers import pricing

SOON = timedelta(days=90)


def retirement_date(name: str) -> date | None:
    """None if no date is announced, or litellm does not know the model."""
    if name == OFFLINE:
        return None
    litellm = pricing.load_litellm()
    name = name.replace("/responses/", "/")  # a route, and no part of the model's name
    try:
        # get_model_info finds the entry under any of its names, but leaves the date out.
        entry = litellm.model_cost.get(name) or litellm.model_cost[litellm.get_model_info(name)["key"]]
        return date.fromisoformat(entry["deprecation_date"])
    except Exception:  # litellm raises a bare Exception for a model that it does not know
        return None


def retirement_warning(name: str, today: date) -> str | None:
    ends = retirement_date(name)
    if ends is None or ends > today + SOON:
        return None
    if ends <= today:
        return f"{name} was retired on {ends}, by litellm's list"
    return f"{name} retires on {ends}, by litellm's list, and a run cannot change its models once it has begun"
