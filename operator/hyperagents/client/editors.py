"""Each version of a run's editor, and what its children gained."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from hyperagents.api.spend import Spend
from hyperagents.archive.objects import RunObjects
from hyperagents.search.credit import Gain, editors_of
from hyperagents.verdict.interval import Paired, interval


@dataclass(frozen=True)
class EditorRow:
    editor: str
    first_agent: int
    children: int
    """Those that have an outcome."""
    gain: float | None
    """The mean over the children whose gain is known. None if there is none."""
    low: float | None
    high: float | None
    spend: Spend
    """On making and scoring its children."""


def editor_rows(objects: RunObjects) -> list[EditorRow]:
    editors = editors_of({agent.spec.index: agent for agent in objects.generations})
    largest = max((abs(gain.amount) for editor in editors for gain in editor.gains), default=0)
    rows = []
    for editor in editors:
        children = sum(turn.child.status.outcome is not None for turn in editor.turns)
        gain, low, high = mean_gain(editor.gains, largest) if editor.gains else (None, None, None)
        rows.append(EditorRow(editor.version, editor.carriers[0].spec.index, children, gain, low, high, editor.spend))
    return rows


def mean_gain(gains: Sequence[Gain], largest_in_run: float) -> tuple[float, float, float]:
    """The mean, and the ends of its 95% interval.

    Like the verdict's, the interval allows for one rare child that a small sample has missed. That child gains or
    loses as much as any in the run, and more if there are few, since those say little of what an editor can do.
    """
    mean, measurements = fmean(gain.amount for gain in gains), len({gain.measured_on for gain in gains})
    scale = max(largest_in_run, min(1, 2 / measurements))
    ends = interval([Paired([0] * len(gains), [gain.amount / scale for gain in gains])])
    widening = math.sqrt(len(gains) / measurements)  # the links of a chain are not independent evidence
    low, high = (min(1, max(-1, mean + (end * scale - mean) * widening)) for end in ends)
    return round(mean, 6), round(low, 6), round(high, 6)
