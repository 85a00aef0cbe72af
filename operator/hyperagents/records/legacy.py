"""What a run that has ended leaves for its successor."""

from hyperagents.api.base import ApiModel
from hyperagents.api.inheritance import Origin
from hyperagents.api.run import Prepared
from hyperagents.records.orders import Tried
from hyperagents.records.past import Past


class LeftAgent(ApiModel):
    origin: Origin
    commit: str
    editor_commit: str | None = None
    """Set if its own editor came from a quarantined agent. It then gets the editor of this commit."""
    edits: list[int] = []
    """The latest edits that it descends from, itself included."""
    root: int | None = None
    """If its run is a successor too, the index that its inherited ancestor had in the run before."""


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
    past: Past
    """Its positions are those of the earlier run's tasks. Editors see only what the prepare Job makes of it."""
