"""What differs between the engines: where objects live, and how Jobs and gateways run."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

from hyperagents.api.agent import ArchivedRun
from hyperagents.api.run import EvolutionRun
from hyperagents.archive.store import Bucket
from hyperagents.reconcile.state import Object, Observed
from hyperagents.records.orders import Order

AnyObject = TypeVar("AnyObject", bound=Object)


class Stale(Exception):
    """An object changed since it was observed. The pass ends, and the next one decides again."""


@dataclass(frozen=True)
class ArchiveLocation:
    """Where a run's archive is, or will be."""

    location: str
    adopted: bool = False


class Platform(Protocol):
    """Methods raise Stale, or Blocked when the platform refuses."""

    def observe(self, run: EvolutionRun) -> Observed:
        """The run's objects, Jobs and gateway, as now known. The driver adds what the archive says.

        This updates the run's shared inventory, so it must not be called during a pass over that run.
        """

    def admit(self, run: EvolutionRun) -> None:
        """Raises BadInput for a spec that the administrator does not allow."""

    def uploads(self, run: EvolutionRun) -> Bucket | None:
        """What `hyperagents submit` has sent to the run's namespace."""

    def archive_for(self, run: EvolutionRun) -> ArchiveLocation:
        """Raises BadInput for a `resumeFrom` that this run may not use."""

    def find(self, run: EvolutionRun, other: ArchivedRun, field: str) -> Bucket:
        """The archive of another run. Raises BadInput for one that this run may not read."""

    def open(self, location: str) -> Bucket: ...
    async def create(self, resource: AnyObject) -> AnyObject: ...
    async def write_status(self, before: Object, after: Object) -> None: ...
    async def start_job(self, run: EvolutionRun, name: str, order: Order) -> None: ...
    async def delete_job(self, run: EvolutionRun, name: str) -> None: ...
    async def set_gateway(self, run: EvolutionRun, running: bool) -> None: ...
