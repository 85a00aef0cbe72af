"""A successor's line of runs, as people are shown it."""

from dataclasses import dataclass
from datetime import datetime

from hyperagents.api.spend import Spend
from hyperagents.api.verdict import Verdict
from hyperagents.archive.line import read_line
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store


@dataclass(frozen=True)
class RunInLine:
    name: str
    finished_at: datetime | None
    models: list[str]
    """Those that answered tasks."""
    verdict: Verdict | None
    spend: Spend


async def load_line(objects: RunObjects, store: Store) -> list[RunInLine]:
    """The oldest first, and this run last. Empty for a run that continues none."""
    run, status = objects.run, objects.run.status
    if not (run.spec.continues and (earlier := (await read_line(store)).runs)):
        return []

    def answering(models: dict[str, str]) -> list[str]:
        return sorted({models.get(domain.model) or models.get("task", "") for domain in run.spec.domains})

    complete = status.condition("Complete") if status.phase == "Succeeded" else None
    own = RunInLine(
        run.name,
        complete.last_transition_time if complete else None,
        answering({role: model.name for role, model in run.spec.models.items()}),
        status.verdict if status.phase == "Succeeded" else None,
        status.spend,
    )
    return [*(RunInLine(e.name, e.finished_at, answering(e.models), e.verdict, e.spend) for e in earlier), own]
