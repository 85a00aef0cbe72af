"""What a run that has ended leaves for its successor."""

from hyperagents.api.base import ApiModel
from hyperagents.api.inheritance import Origin
from hyperagents.api.run import Prepared
from hyperagents.records.orders import Tried


class LeftAgent(ApiModel):
    origin: Origin
    commit: str
    editor_commit: str | None = None
    """Set if its own editor came from a quarantined agent. It then gets the editor of this commit."""


class Legacy(ApiModel):
    """A summary, so that a successor need not read every agent."""

    stamp: str
    """A digest of the state of the run that it sums up. It is out of date if the run's differs."""
    leaders: list[LeftAgent]
    """The best agent first."""
    editors: list[LeftAgent]
    """An agent for each of the editors with the best records, the best first."""
    history: list[str]
    """The keys of the bundles that hold all those agents, in the order to load them."""
    agents: int
    """How many agents the run and its predecessors made."""
    tried: list[Tried]
    noted: dict[int, str]
    """The latest agents whose edits left notes, with the Job whose result has them."""


class Heritage(ApiModel):
    """A successor's copy of the legacy, with what else its prepare Job needs to know of the earlier run."""

    run: str
    legacy: Legacy
    prepared: Prepared
    agent_folder: str | None = None
    first_seed: str
    notices: list[str] = []
