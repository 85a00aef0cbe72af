"""The archive as a picture: the seed on the left, a column for each depth, and colour for score."""

from collections.abc import Sequence

from hyperagents.api.generation import Generation
from hyperagents.client import family
from hyperagents.client.run import Run
from hyperagents.viewer.axes import legend, like, stroke
from hyperagents.viewer.drawing import Box, Drawing, Label, Line, Mark, Point, Shape

WIDTH, USUAL_HEIGHT, LEGEND_HEIGHT, EDGE = 1080, 760, 44, 36
# Past these the picture grows, and scrolls, so that every agent stays large enough to click.
LEAST_ROW, LEAST_COLUMN = 9, 14
MOST_ROW, MOST_COLUMN = 40, 260
LEAST_NUMBERED_RADIUS = 10
# From low to high. Lightness rises throughout, so the order survives colour blindness and grey print.
RAMP = ((86, 52, 140), (56, 104, 172), (36, 156, 156), (110, 202, 98), (246, 226, 56))


def tip(agent: Generation) -> str:
    status = agent.status
    facts = [f"Agent {agent.spec.index}", status.outcome or status.phase]
    if status.score is not None:
        facts.append(f"{status.score:.3f}")
    if status.changed_meta_agent:
        facts.append("changed its meta agent")
    return ", ".join(facts)


def tree_plot(run: Run) -> Drawing | None:
    if not (levels := family.levels(run.objects)):
        return None
    widest, lineage = max(map(len, levels)), set(family.best_lineage(run.objects))
    row = min(MOST_ROW, max(LEAST_ROW, USUAL_HEIGHT / widest))
    column = min(MOST_COLUMN, max(LEAST_COLUMN, (WIDTH - 2 * EDGE) / max(1, len(levels) - 1)))
    radius, slots = min(14, row * 0.4, column * 0.36), _slots(run, levels, max(widest - 1, USUAL_HEIGHT / row / 2))
    top = min(slots.values())
    places = {
        index: (EDGE + depth * column, LEGEND_HEIGHT + 24 + (slots[index] - top) * row)
        for depth, level in enumerate(levels)
        for index in level
    }
    scores = [each.status.score for each in run.objects.generations if each.status.score is not None]
    low, high = (min(scores), max(scores)) if len(set(scores)) > 1 else (0, 1)

    edges, marks = list[Line](), list[Shape]()
    for agent in run.objects.generations:
        index, parent, score = agent.spec.index, agent.spec.parent, agent.status.score
        if parent is not None and parent in places:
            look = ("lineage", 2.5) if index in lineage else ("faint", 1.2 if row > 16 else 0.6)
            edges.append(Line(_curve(places[parent], places[index]), *look))
        share = None if score is None else (score - low) / (high - low)
        fill, outline = ("paper", "faint") if share is None else (_ramp(share), "paper")
        is_meta, (x, y) = bool(agent.status.changed_meta_agent), places[index]
        if index == run.objects.best and lineage:
            marks.append(Mark(x, y, radius + 4, "lineage", "lineage", is_meta))
        marks.append(Mark(x, y, radius, fill, "ink" if is_meta else outline, is_meta, index, tip(agent)))
        if radius >= LEAST_NUMBERED_RADIUS:
            ink = "muted" if share is None else "#ffffff" if share < 0.45 else "#10151d"
            marks.append(Label(x, y, str(index), ink, "middle", 12 if index < 100 else 10))
    edges.sort(key=lambda edge: edge.width)  # the lineage on top
    width, height = (max(place[axis] for place in places.values()) for axis in (0, 1))
    shapes = [*_legend(low, high, run), *edges, *marks]
    return Drawing("The archive", max(WIDTH, width + EDGE), height + 28, shapes)


def _slots(run: Run, levels: list[list[int]], room: float) -> dict[int, float]:
    """Each agent's row, as near its parent's as its neighbours allow."""
    slots: dict[int, float] = {}
    for level in levels:
        parents = (run.objects.agent(index).spec.parent for index in level)
        wanted = [slots[parent] if parent in slots else room / 2 for parent in parents]
        slots |= zip(level, spread(wanted, room), strict=True)
    return slots


def spread(wanted: Sequence[float], room: float) -> list[float]:
    """Places from 0 to `room`, in the same order, at least 1 apart, and as near the wanted ones as that allows."""
    groups: list[tuple[float, int]] = []  # neighbours that touch: where the first would like to be, summed; how many
    for number, place in enumerate(wanted):
        total, size = place - number, 1
        while groups and groups[-1][0] / groups[-1][1] > total / size:
            earlier = groups.pop()
            total, size = total + earlier[0], size + earlier[1]
        groups.append((total, size))
    starts = [min(max(0, total / size), room - len(wanted) + 1) for total, size in groups for _ in range(size)]
    return [start + number for number, start in enumerate(starts)]


def _curve(start: Point, end: Point) -> list[Point]:
    (x, y), across, down = start, end[0] - start[0], end[1] - start[1]
    parts = 1 if abs(down) < 1 else 16 if across > 90 else 8
    shares = (number / parts for number in range(parts + 1))
    return [(x + across * share, y + down * share**2 * (3 - 2 * share)) for share in shares]


def _ramp(share: float) -> str:
    number = min(int(share * (len(RAMP) - 1)), len(RAMP) - 2)
    beyond = share * (len(RAMP) - 1) - number
    return "#" + "".join(f"{round(a + (b - a) * beyond):02x}" for a, b in zip(*RAMP[number : number + 2], strict=True))


def _legend(low: float, high: float, run: Run) -> list[Shape]:
    keys = [
        (stroke("lineage", 2.5), f"Lineage of the best, agent {run.objects.best}"),
        (like(Mark(0, 0, 5, "faint", "ink", diamond=True)), "Changed its meta agent"),
        (like(Mark(0, 0, 5, "paper", "faint")), "No score"),
    ]
    ramp = [Box(88 + 4 * step, 5, 5, 10, _ramp(step / 39)) for step in range(40)]
    ends = [Label(82, 10, f"{low:.2f}", anchor="end"), Label(255, 10, f"{high:.2f}")]
    return [Label(0, 10, "Score", "ink"), *ramp, *ends, *legend(keys, WIDTH)]
