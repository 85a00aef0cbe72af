"""HyperAgents: a Kubernetes operator for self-improving agents."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hyperagents.api.base import BadInput
    from hyperagents.client.events import Event
    from hyperagents.client.evolve.project import evolve
    from hyperagents.client.run import Run, load
    from hyperagents.client.start import RunStopped, run

__all__ = ["BadInput", "Event", "Run", "RunStopped", "evolve", "load", "run"]

# Every worker and command imports this package, so these names are imported only when they are first used.
_MODULE_OF = {
    "BadInput": "hyperagents.api.base",
    "Run": "hyperagents.client.run",
    "load": "hyperagents.client.run",
    "Event": "hyperagents.client.events",
    "RunStopped": "hyperagents.client.start",
    "run": "hyperagents.client.start",
    "evolve": "hyperagents.client.evolve.project",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
