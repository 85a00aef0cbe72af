"""An edit must neither drop a placeholder nor invent one, since whoever sends the text fills only those it had."""

from collections.abc import Collection, Mapping

from hyperagents.agents.placeholders import listed, lookalikes, used_in


def placeholder_mistakes(name: str, old: str, new: str, inputs: Collection[str] | None) -> list[str]:
    """`inputs` are those that a text agent's prompt may name. None for an agent with code, which may fill anything."""
    if inputs is None:
        dropped = {each: written for each, written in lookalikes(old).items() if written not in new}
        invented = _without(lookalikes(new), lookalikes(old)) if lookalikes(old) else {}
    else:
        dropped = _without(used_in(old, inputs), used_in(new, inputs))
        invented = _without(lookalikes(new) | used_in(new, inputs), lookalikes(old) | used_in(old, inputs))
    changes = {"has lost the placeholder": dropped, "has the new placeholder": invented}
    return [f"{name} {change} {listed(found)}" for change, found in changes.items() if found]


def _without(placeholders: Mapping[str, str], others: Collection[str]) -> dict[str, str]:
    return {name: written for name, written in placeholders.items() if name not in others}
