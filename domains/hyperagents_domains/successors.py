"""What tables and traces do alike when a successor gets new data: tell its kind, say what changed, keep the order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hyperagents.domain import Task

# Data that has this share of the earlier tasks is the whole data. Below the second share, repeats are an accident.
WHOLE_SHARE, STRAY_SHARE = 2 / 3, 0.1


@dataclass(frozen=True)
class Changes:
    """How the given data compares with the earlier run's tasks."""

    repeated: int
    corrected: int
    missing: int
    new: int
    said_whole: bool | None
    """The option `wholeData`."""

    @property
    def is_whole(self) -> bool:
        if self.said_whole is not None:
            return self.said_whole
        return self.repeated > 0 and self.repeated + self.corrected >= WHOLE_SHARE * self._earlier

    @property
    def _earlier(self) -> int:
        return self.repeated + self.corrected + self.missing

    def notes(self, rows: str) -> Iterator[str]:
        """`rows` is the word for what the data has."""
        removed = self.missing if self.is_whole else 0
        kind = "the whole data" if self.is_whole else "an addition to the earlier run's"
        kept = self.repeated + self.missing - removed
        counts = f"{kept:,} {rows} kept, {self.new:,} new, {self.corrected:,} corrected, {removed:,} removed"
        yield f"read as {kind}: {counts}"
        if (
            self.said_whole is None
            and not self.is_whole
            and self.missing
            and self.repeated > STRAY_SHARE * self._earlier
        ):
            yield (
                f"warning: the data repeats {self.repeated:,} earlier {rows} and lacks {self.missing:,}, which are "
                "kept; if you deleted them, set options.wholeData: true"
            )


def interleaved(known: Sequence[Task], new: Sequence[Task]) -> list[Task]:
    """Spreads the new tasks evenly. The known ones keep their order, so an agent's first stages are mostly paid for."""
    placed = [((n + 0.5) / len(tasks), task) for tasks in (known, new) for n, task in enumerate(tasks)]
    return [task for _, task in sorted(placed, key=lambda pair: pair[0])]


def places_for_new(limit: int, known: int, new: int) -> int:
    """Under a limit, new tasks get the free places, and at least half of all."""
    return min(new, max(limit - known, (limit + 1) // 2))
