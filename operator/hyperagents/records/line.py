"""The line of runs that a successor continues."""

from datetime import datetime

from hyperagents.api.base import ApiModel
from hyperagents.api.spend import Spend
from hyperagents.api.verdict import Verdict


class EarlierRun(ApiModel):
    name: str
    uid: str
    archive: str | None = None
    finished_at: datetime | None = None
    models: dict[str, str] = {}
    """Each role's model."""
    seed: str
    """The commit of its seed, whose bundle every successor has. The next run's seed is this run's best agent."""
    added: list[str] = []
    """The seed's files that came from the product, and not from the user."""
    agent_path: str | None = None
    """The annotation `agent-path` of this run, or else of the newest run before it that had one."""
    verdict: Verdict | None = None
    spend: Spend = Spend()


class Line(ApiModel):
    runs: list[EarlierRun] = []
    """The oldest first. Empty for a run that continues none."""
