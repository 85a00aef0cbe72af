"""What the fork server does once, so that no worker has to. A child of a prompt takes several short Jobs."""

import gc
from importlib.metadata import entry_points

import cloudpickle  # noqa: F401
from pydantic import BaseModel

from hyperagents.api.source import Source
from hyperagents.api.verdict import TaskCost
from hyperagents.embedded import workers  # noqa: F401
from hyperagents.gateway.protocol import AccountRequest, Statement
from hyperagents.records.orders import EditResult, JobResult, Order, ShardResult
from hyperagents.records.trial import TaskResult, Trace, Trial
from hyperagents.runtime.settings import WorkerSettings

# The options of the domains that most runs use. Loading them imports those domains.
ENTRY_POINTS = "hyperagents.preload"

_MODELS: list[type[BaseModel]] = [
    *(WorkerSettings, Order, Source, AccountRequest, Statement),
    *(Trial, Trace, TaskCost, TaskResult, JobResult, EditResult, ShardResult),
    *(entry.load() for entry in entry_points(group=ENTRY_POINTS)),
]
for _model in _MODELS:
    _model.model_rebuild()
gc.freeze()  # or a worker's first collections would copy the pages that it shares
