"""The archive as a tree of lines."""

from collections import Counter

from rich.console import Group
from rich.text import Text

from hyperagents.cli.terminal.console import plain
from hyperagents.cli.terminal.status import one_line
from hyperagents.client.family import best_lineage, children_of, levels
from hyperagents.client.run import Run
from hyperagents.client.wording import OFFLINE_NOTICE, uses_offline


def family_tree(run: Run) -> Group:
    """One child of each agent continues in its parent's column, as in `git log --graph`, to keep the tree narrow."""
    objects = run.objects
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
        lines.append(one_line(run, agent, Text.assemble((guides, "dim"), (mark, style), gap)))
    key = "\n● scored  ◆ changed its editor  ○ no score\nThe first column leads to the best agent."
    notes = [key if rows else f"{run.name} has no agent yet: {run.status.message}"]
    if uses_offline(run.spec):
        notes.append(OFFLINE_NOTICE)
    return Group(*lines, *(plain(note, "dim") for note in notes))
