"""What the report shows when an agent is opened. Its texts share one size limit, so that the page can be mailed."""

from dataclasses import dataclass

from hyperagents.api.base import Json
from hyperagents.api.generation import Generation
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store, several
from hyperagents.client import family
from hyperagents.client.task_changes import TaskChanges
from hyperagents.client.wording import ANSWERERS, money, visible


@dataclass(frozen=True)
class _Room:
    characters: int
    """Of diff and transcript together."""
    answers: int
    """Tasks won that come with their answers, and as many lost."""

    def shared(self, agents: int) -> "_Room":
        agents = max(1, agents)
        characters, answers = self.characters // agents, max(1, self.answers // agents)
        return _Room(min(characters, FOR_ONE.characters), min(answers, FOR_ONE.answers))


FOR_ONE = _Room(300_000, 50)
# The best agent's lineage is what people read, so it has room of its own.
FOR_LINEAGE, FOR_THE_REST = _Room(3_000_000, 500), _Room(6_000_000, 2000)


async def load_details(objects: RunObjects, store: Store) -> dict[int, Json]:
    changes, children = TaskChanges(objects, store), family.children_of(objects)
    await several(changes.load_scores(agent) for agent in objects.generations if agent.status.domains)
    await changes.load_tasks()
    lineage = set(family.best_lineage(objects))
    wide, narrow = FOR_LINEAGE.shared(len(lineage)), FOR_THE_REST.shared(len(objects.generations) - len(lineage))

    async def detail(agent: Generation) -> tuple[int, Json]:
        index = agent.spec.index
        room = max(wide, narrow, key=lambda room: room.characters) if index in lineage else narrow
        found = _facts(agent) | await _texts(agent, store, room.characters)
        return index, found | {"children": children[index], "tasks": await changes.against_parent(agent, room.answers)}

    return dict(await several(map(detail, objects.generations)))


def _facts(agent: Generation) -> Json:
    status = agent.status
    scores = [
        {"where": f"{domain}{ANSWERERS[answerer].suffix}, {split}"} | score.wire()
        for answerer, domains in status.tables("task_agent").items()
        for domain, splits in domains.items()
        for split, score in sorted(splits.items())
    ]
    return {
        "parent": agent.spec.parent,
        "outcome": status.outcome or status.phase,
        "message": visible(status.message),
        "score": status.score,
        "changedMetaAgent": bool(status.changed_meta_agent),
        "spend": money(status.spend),
        "scores": scores,
    }


async def _texts(agent: Generation, store: Store, characters: int) -> Json:
    async def text(key: str | None) -> str:
        return ((await store.get(key) if key else None) or b"").decode(errors="backslashreplace")

    commit, job = agent.status.commit, agent.status.edit.finished_job
    diff = await text(layout.patch(commit) if commit and agent.spec.index else None)
    transcript = await text(layout.edit_transcript(job) if job else None)
    # Each may have half, and what the other leaves.
    for_diff = max(characters // 2, characters - len(transcript))
    return {"diff": _cut(diff, for_diff), "transcript": _cut(transcript, characters - min(len(diff), for_diff))}


def _cut(text: str, limit: int) -> Json:
    """Keeps both ends, in whole lines where there are any."""
    if len(text) <= limit:
        return {"head": visible(text), "cut": 0, "tail": ""}
    head, tail = text[: limit // 2], text[len(text) - limit // 2 :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return {"head": visible(head), "cut": len(text) - len(head) - len(tail), "tail": visible(tail)}
