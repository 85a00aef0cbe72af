"""What happens in a run, as events for a Python caller."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from hyperagents.client.run import Run
from hyperagents.client.wording import act_in_words, gist, score_in_words

EventKind = Literal["prepared", "agent", "best", "steered", "notice", "ended"]


@dataclass(frozen=True)
class Event:
    kind: EventKind
    message: str
    run: Run = field(repr=False)
    """The run at the time of the event. A callback can steer it."""
    agent: int | None = None
    score: float | None = None


class Events:
    """Reports each event only once."""

    def __init__(self) -> None:
        self._told: set[Hashable] = set()
        self._best: int | None = None

    def new_in(self, run: Run) -> Iterator[Event]:
        for identity, event in _so_far(run):
            if (key := (identity or event.message, event.kind)) not in self._told:
                self._told.add(key)
                yield event
        # An agent can be the best again, if the one that overtook it falls back on further tasks or is quarantined.
        if (best := run.status.best) and best.generation != self._best:
            self._best = best.generation
            yield Event("best", f"The best is agent {best.generation}", run, best.generation, best.score)


def _so_far(run: Run) -> Iterator[tuple[Hashable, Event]]:
    status = run.status
    for domain in status.prepared.domains if status.prepared else ():
        sizes = ", ".join(f"{size:,} {split}" for split, size in domain.sizes.items())
        yield None, Event("prepared", f"{domain.name}: {sizes} tasks", run)
        yield from ((None, Event("notice", f"{domain.name}: {note}", run)) for note in domain.notes)
    troubles = [
        each.message for each in status.conditions if each.type in ("Waiting", "Unproductive") and each.status == "True"
    ]
    yield from ((None, Event("notice", said, run)) for said in (*status.notices, *troubles))
    yield from ((act.hashed(), Event("steered", act_in_words(act), run, act.agent)) for act in status.steered)
    for spec, own in ((each.spec, each.status) for each in run.objects.generations if each.status.phase == "Done"):
        who = f"Agent {spec.index}, from {spec.parent}" if spec.index else "The seed"
        if spec.index and spec.inherited:
            who = f"Agent {spec.index}, inherited ({spec.inherited.in_words})"
        said = [score_in_words(own) or own.outcome, own.message and gist(own.message)]
        # An agent that is scored on more tasks is reported again if its score changes, or is no longer an estimate.
        identity = spec.index, own.revision, own.outcome, own.score, own.is_estimated
        yield identity, Event("agent", f"{who}: {'; '.join(filter(None, said))}", run, spec.index, own.score)
