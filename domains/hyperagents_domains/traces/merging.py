"""Merges new traces into the earlier run's tasks. A whole export and its new part alone give the same result."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from hyperagents.api.base import SPLITS, Json
from hyperagents.domain import Split, Task
from hyperagents_domains.labels.splits import in_fair_order
from hyperagents_domains.successors import Changes, interleaved, places_for_new
from hyperagents_domains.traces.earlier import EarlierTraces
from hyperagents_domains.traces.extract import Extract
from hyperagents_domains.traces.options import TracesOptions
from hyperagents_domains.traces.splits import by_age
from hyperagents_domains.traces.tasks import MaskedTurn
from hyperagents_domains.traces.versions import Versions


@dataclass(frozen=True)
class Merge:
    splits: Mapping[Split, Sequence[Task]]
    versions: Versions
    notes: list[str]
    has_new: bool
    is_sampled: bool


def merged(
    found: Extract,
    earlier: EarlierTraces,
    options: TracesOptions,
    seed: int,
    splits_of: Callable[[Sequence[Task]], Mapping[str, Split]],
    *,
    lacks_turns: bool,
) -> Merge:
    """`lacks_turns` is set for a sample that was drawn with no knowledge of the earlier run's turns."""
    again = {turn.id: turn for turn in found.turns if turn.id in earlier.tasks}
    overlaps = earlier.is_overlapped_by(len(again))
    new = [
        turn
        for turn in found.turns
        if turn.id not in again and not (overlaps and earlier.passed_over(turn.started, turn.position, options.sample))
    ]
    updated = {id: _with_rating(earlier.tasks[id], turn, earlier) for id, turn in again.items()}
    corrected = sum(task != earlier.tasks[id] for id, task in updated.items())
    said_whole = False if lacks_turns else options.whole_data
    changes = Changes(len(again) - corrected, corrected, len(earlier.tasks) - len(again), len(new), said_whole)
    known = updated if changes.is_whole else earlier.tasks | updated

    standings = {turn.id: turn.standing for turn in new}
    versions = Versions(found.prompts_of(new), earlier.prompts)
    tasks = [_with_earlier_tools(turn, earlier, found).task(versions.instructions) for turn in new]

    def in_order(some: Sequence[Task]) -> list[Task]:
        return in_fair_order(sorted(some, key=lambda task: task.id), seed, lambda task: standings[task.id])

    places = places_for_new(options.sample, len(known), len(new))
    admitted = {task.id for task in in_order(tasks)[:places]}
    tasks, staying = [task for task in tasks if task.id in admitted], _newest(known, options.sample - places, earlier)
    everyone = [*staying, *tasks]
    dealt = by_age(everyone, splits_of(everyone), seed, settled=earlier.splits)
    splits = {
        split: interleaved(
            [task for task in staying if earlier.splits[task.group] == split],
            in_order([task for task in dealt[split] if task.id in admitted]),
        )
        for split in SPLITS
    }
    notes, retired = list(changes.notes("turns")), len(known) - len(staying)
    if retired or places < len(new):
        notes.append(f"under options.sample, {places:,} new turns get in, and the {retired:,} oldest make room")
    return Merge(splits, versions, notes, bool(tasks), bool(retired or places < len(new)))


def _with_rating(task: Task, turn: MaskedTurn, earlier: EarlierTraces) -> Task:
    """Only the rating of a known turn can change. An export that lacks it, as one without scores does, changes none."""
    if turn.standing == "unrated":
        return task
    rated = turn.task(())
    hidden = task.hidden | {name: rated.hidden[name] for name in ("approved", "correction")}
    return replace(task, hidden=hidden, complaint=rated.complaint if earlier.splits[task.group] == "train" else None)


def _newest(known: Mapping[str, Task], room: int, earlier: EarlierTraces) -> list[Task]:
    """In the earlier run's order. Each split gives up the same share, its oldest conversations first."""
    ages: dict[str | None, int] = {name: age for age, name in enumerate(earlier.memory.oldest_first)}
    tasks, seen, ranks = [known[id] for id in earlier.tasks if id in known], Counter[Split](), {}
    sizes = Counter(earlier.splits[task.group] for task in tasks)
    for task in sorted(tasks, key=lambda task: -ages.get(task.group, -1)):
        split = earlier.splits[task.group]
        ranks[task.id] = seen[split] / sizes[split]
        seen[split] += 1
    staying = set(sorted(ranks, key=ranks.__getitem__)[:room])
    return [task for task in tasks if task.id in staying]


def _with_earlier_tools(turn: MaskedTurn, earlier: EarlierTraces, found: Extract) -> MaskedTurn:
    """Tools that no export defines are inferred from their calls, and a week's conversations may not call them all."""
    if not (inferred := earlier.memory.inferred_tools):
        return turn
    before = {tool["name"]: tool for task in earlier.tasks.values() for tool in task.hidden["tools"]}
    tools: dict[str, Json] = {name: before[name] for name in inferred if name in before}
    for tool in turn.tools:
        old = tools.get(tool["name"]) if tool["name"] in found.inferred_tools else None
        has_more = old is None or tool["parameters"]["properties"].keys() - old["parameters"]["properties"].keys()
        if has_more:
            tools[tool["name"]] = tool
    return replace(turn, tools=[tools[name] for name in sorted(tools)])
