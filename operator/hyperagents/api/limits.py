"""What one task or one edit may use."""

from typing import Annotated

from pydantic import Field

from hyperagents.api.base import ApiModel, Positive

DEFAULT_CALLS = 200


class Limits(ApiModel):
    """What one task or one edit may use. Once a limit is reached, its further model calls are refused."""

    calls: Positive | None = None
    """The most model calls. Default: 200, or for a task the domain's own limit."""
    usd: Annotated[float, Field(gt=0)] | None = None
    """The most US dollars. Default: a quarter of the budget for an edit, and a tenth for a task."""
    tokens: Positive | None = None
    """The most tokens. Default: a quarter of the budget for an edit, and a tenth for a task."""
