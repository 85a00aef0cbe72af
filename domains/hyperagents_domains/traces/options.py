"""The options of the `traces` domain."""

from typing import Annotated

from pydantic import Field

from hyperagents.domain import Options

LEAST_CONVERSATIONS = 3
"""One for each split."""
DEFAULT_RUBRIC = (
    "The reply does what the user's last message asks, or asks for what it needs to do so. It agrees with the "
    "conversation and with the tools' results, claims nothing that was not done, and is no longer than it needs to be."
)


class TracesOptions(Options):
    feedback: str | None = None
    """The name of the rating that people gave. By default it is guessed, and an empty name means none."""
    approved: Annotated[list[bool | float | str], Field(min_length=1)] | None = None
    """The values of that rating which approve of a reply. Any other value then rejects it."""
    rubric: Annotated[str, Field(pattern=r"\S")] = DEFAULT_RUBRIC
    sample: Annotated[int, Field(ge=LEAST_CONVERSATIONS)] = 300
    """The most turns that become tasks."""
    agent: Annotated[str, Field(min_length=1)] | None = None
    """Words from the system prompt of the agent to improve, where the export has several agents."""
    whole_data: bool | None = None
    """In a successor, whether earlier turns that the export lacks are dropped. By default its overlap decides."""
