"""The archive as a tree: its shape for the report, and its lines for the terminal. Neither recurses, for a lineage
may be thousands of agents long."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from rich.console import Group
from rich.text import Text

from hyperagents.archive.objects import RunObjects
from hyperagents.report import terminal


def children_of(objects: RunObjects) -> dict[int | None, list[int]]:
    """An agent whose parent is missing, as a deleted Generation is for a moment, stands beside the seed under None."""
    present, children = {each.spec.index for each in objects.generations}, defaultdict(list)
    for each in objects.generations:
        children[each.spec.parent if each.spec.parent in present else None].append(each.spec.index)
    return children


def levels(objects: RunObjects) -> list[list[int]]:
    """The agents at each depth, in the order of their parents, so that no edges cross."""
    children, found = children_of(objects), []
    level = children[None]
    while level:
        found.append(level)
        level = [child for parent in level for child in children[parent]]
    return found


def best_lineage(objects: RunObjects) -> list[int]:
    return [each.spec.index for each in objects.ancestry(objects.best)] if objects.run.status.best else []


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


def as_text(objects: RunObjects) -> Group:
    """One child of each agent goes on in its parent's column, as in `git log --graph`, so the tree stays narrow."""
    children, lineage, sizes = children_of(objects), set(best_lineage(objects)), Counter[int]()
    for index in (index for level in reversed(levels(objects)) for index in level):
        sizes[index] = 1 + sum(sizes[child] for child in children[index])

    rows, waiting = [], [(root, "", "") for root in reversed(children[None])]
    while waiting:
        index, own, below = waiting.pop()
        rows.append((index, own))
        if children[index]:
            heir = max(children[index], key=lambda child: (child in lineage, sizes[child], child))
            waiting.append((heir, below, below))
            waiting += [(child, f"{below}├─", f"{below}│ ") for child in reversed(children[index]) if child != heir]

    lines, width = [], max((len(guides) for _, guides in rows), default=0)
    for index, guides in rows:
        agent = objects.agent(index)
        mark = "○" if agent.status.score is None else "◆" if agent.status.changed_meta_agent else "●"
        style, gap = "bold cyan" if index in lineage else "", " " * (width - len(guides))
        lines.append(terminal.one_line(objects, agent, Text.assemble((guides, "dim"), (mark, style), gap)))
    key = "\n● scored  ◆ changed its meta agent  ○ no score\nThe first column leads to the best agent."
    notes = [key if rows else f"{objects.run.name} has no agent yet: {objects.run.status.message}"]
    notes += [terminal.OFFLINE_NOTICE] * terminal.uses_offline(objects.run.spec)
    return Group(*lines, *(terminal.plain(note, "dim") for note in notes))
