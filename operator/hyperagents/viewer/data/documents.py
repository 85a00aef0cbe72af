"""The documents that the page asks for by path. A server reads each on demand, and a saved page holds a selection.

edit/AGENT                                  why it was made, its diff, its drafts and its transcript
files/AGENT/AGENT                           the files in which two agents differ; a saved page has one `files`
scores/DOMAIN/SPLIT                         the grid's columns
tasks/DOMAIN/SPLIT                          its rows
trial/DOMAIN/SPLIT/COLUMN/POSITION          one cell: each try of the task
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from hyperagents.api.base import BadInput, Json, Split
from hyperagents.api.rounds import Series
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store, several
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.trials import StoredTrial, list_trials
from hyperagents.client import family
from hyperagents.viewer.data.agent_files import differing_files
from hyperagents.viewer.data.details import WHOLE, edit_detail, task_details, trial_detail
from hyperagents.viewer.data.grid import Column, ScoreReader, Scores, columns_of, sheets
from hyperagents.viewer.data.images import FOR_IMAGES, task_images

# What a saved page may hold, in characters, so that it can be mailed.
FOR_ONE_TEXT = 300_000
# The best agent's lineage is what people read, so it has room of its own.
FOR_LINEAGE, FOR_OTHER_EDITS = 3_000_000, 5_000_000
FOR_TASKS, FOR_TRIALS, FOR_FILES = 2_000_000, 6_000_000, 3_000_000
MOST_TRIALS, MOST_COMPARED = 2000, 200


class Hidden(BadInput):
    """Test tasks were asked for without a look at the test split."""


@dataclass(frozen=True)
class _Sheet:
    domain: str
    split: Split
    columns: dict[str, Column]
    scores: dict[str, Scores]

    @property
    def size(self) -> int:
        """The number of rows, up to the last task that any agent was scored on."""
        return 1 + max((max(each, default=-1) for each in self.scores.values()), default=-1)

    def grid(self) -> Json:
        def listed(scores: Scores) -> list[float | None]:
            return [scores.get(position) for position in range(max(scores, default=-1) + 1)]

        columns = [
            {"key": key, "title": column.title, "agent": column.agent, "scores": listed(self.scores[key])}
            for key, column in self.columns.items()
        ]
        return {"size": self.size, "columns": columns}


@dataclass
class Documents:
    """The documents of a run at one moment. Pass `score_reader` on to the next Documents, to reuse its cache."""

    objects: RunObjects
    score_reader: ScoreReader = field(default_factory=ScoreReader)
    _sheets: dict[tuple[str, str], _Sheet] = field(default_factory=dict, init=False)
    _listings: dict[Series, dict[int, StoredTrial]] = field(default_factory=dict, init=False)

    async def read(self, store: Store, path: str, *, with_test: bool) -> Any:
        objects = self.objects
        match path.split("/"):
            case ["edit", agent]:
                return await edit_detail(objects.agent(_number(agent)), store, WHOLE)
            case ["files", first, second]:
                return await differing_files(objects, store, [_number(first), _number(second)], WHOLE)
            case ["scores", domain, split]:
                return (await self._sheet(store, domain, split, with_test)).grid()
            case ["tasks", domain, split]:
                return await self._tasks(store, await self._sheet(store, domain, split, with_test), WHOLE)
            case ["images", domain, split, position]:
                return await self._images(store, await self._sheet(store, domain, split, with_test), _number(position))
            case ["trial", domain, split, key, position]:
                sheet = await self._sheet(store, domain, split, with_test)
                if _number(position) not in sheet.scores.get(key, ()):
                    raise BadInput(f"{key} has no score for task {position} of {domain}, {split}")
                return await self._trials(store, sheet.columns[key], int(position), WHOLE)
        raise BadInput(f"there is no document {path!r}")

    async def select(self, store: Store, *, with_test: bool) -> Json:
        """The documents for a saved page, by path: as many as it has room for."""
        objects, lineage = self.objects, set(family.best_lineage(self.objects))
        narrow = _share(FOR_OTHER_EDITS, len(objects.generations) - len(lineage))
        wide = max(narrow, _share(FOR_LINEAGE, len(lineage)))
        limits = {each.spec.index: wide if each.spec.index in lineage else narrow for each in objects.generations}
        edits = await several(edit_detail(objects.agent(index), store, limit) for index, limit in limits.items())
        found: Json = {f"edit/{index}": edit for index, edit in zip(limits, edits, strict=True)}

        compared = [each.spec.index for each in objects.generations if each.status.commit]
        if len(compared) > MOST_COMPARED:
            compared = sorted(lineage)
        # The seed and the best come first, since room for texts may run out.
        compared.sort(key=lambda index: index not in (0, objects.best))
        found["files"] = await differing_files(objects, store, compared, FOR_FILES)

        shown = [
            await self._sheet(store, *each, with_test) for each in sheets(objects) if with_test or each[1] != "test"
        ]
        limit = _share(FOR_TASKS, sum(sheet.size for sheet in shown))
        for sheet in shown:
            found[f"scores/{sheet.domain}/{sheet.split}"] = sheet.grid()
            found[f"tasks/{sheet.domain}/{sheet.split}"] = await self._tasks(store, sheet, limit)

        cells = ((*cell, number) for number, sheet in enumerate(shown) for cell in _ranked(objects, sheet, lineage))
        chosen = [(shown[number], key, position) for _, position, key, number in heapq.nsmallest(MOST_TRIALS, cells)]
        series = [each for sheet, key, _ in chosen for each in sheet.columns[key].series]
        limit = _share(FOR_TRIALS, len(series))
        await several(self._listing(store, each) for each in set(series))
        trials = await several(self._trials(store, sheet.columns[key], at, limit) for sheet, key, at in chosen)
        paths = (f"trial/{sheet.domain}/{sheet.split}/{key}/{position}" for sheet, key, position in chosen)
        room = FOR_IMAGES
        for sheet, _, position in chosen:
            place = f"{sheet.domain}/{sheet.split}"
            if (
                room > 0
                and f"images/{place}/{position}" not in found
                and found[f"tasks/{place}"][position].get("hasImages")
            ):
                found[f"images/{place}/{position}"] = urls = await self._images(store, sheet, position)
                room -= sum(map(len, urls))
        return found | dict(zip(paths, trials, strict=True))

    async def _sheet(self, store: Store, domain: str, named: str, with_test: bool) -> _Sheet:
        if named == "test" and not with_test:
            raise Hidden("test tasks are hidden; choose the test split under Tasks to reveal them")
        if (domain, named) not in self._sheets:
            if not (place := next((each for each in sheets(self.objects) if each == (domain, named)), None)):
                raise BadInput(f"no agent has been scored on {domain}, {named}")
            columns = columns_of(self.objects, *place)
            found = await several(self.score_reader.scores(store, column) for column in columns)
            scores = {column.key: each for column, each in zip(columns, found, strict=True) if each}
            self._sheets[place] = _Sheet(*place, {each.key: each for each in columns if each.key in scores}, scores)
        return self._sheets[domain, named]

    async def _tasks(self, store: Store, sheet: _Sheet, limit: int) -> list[Json]:
        prepared = self.objects.run.status.prepared
        assert prepared
        tasks = await read_tasks(store, prepared.domain(sheet.domain), sheet.split, range(sheet.size))
        return task_details(list(tasks.values()), limit)

    async def _images(self, store: Store, sheet: _Sheet, position: int) -> list[str]:
        prepared = self.objects.run.status.prepared
        assert prepared
        if position >= sheet.size:
            raise BadInput(f"no agent has been scored on task {position} of {sheet.domain}, {sheet.split}")
        domain = prepared.domain(sheet.domain)
        tasks = await read_tasks(store, domain, sheet.split, range(position, position + 1))
        return await task_images(store, domain.digest, tasks[position])

    async def _trials(self, store: Store, column: Column, position: int, limit: int) -> list[Json]:
        stored = [(await self._listing(store, series)).get(position) for series in column.series]
        return [trial_detail(await each.record(store), limit) for each in stored if each and each.grading is not None]

    async def _listing(self, store: Store, series: Series) -> dict[int, StoredTrial]:
        if series not in self._listings:
            self._listings[series] = {each.position: each for each in await list_trials(store, series)}
        return self._listings[series]


async def select_documents(objects: RunObjects, store: Store, with_test: bool) -> Json:
    return await Documents(objects).select(store, with_test=with_test)


def _ranked(objects: RunObjects, sheet: _Sheet, lineage: set[int]) -> Iterator[tuple[int, int, str]]:
    """Each cell's rank, position and column. The lower the rank, the sooner a reader opens it."""
    for key, column in sheet.columns.items():
        parent = None if column.agent is None else objects.agent(column.agent).spec.parent
        before, is_compared = sheet.scores.get(str(parent), {}), column.agent in (None, 0, objects.best)
        for position, score in sheet.scores[key].items():
            has_changed = before.get(position, score) != score
            if is_compared:
                yield 0 if score < 1 else 1, position, key
            elif column.agent in lineage:
                yield 1 if has_changed else 3, position, key
            else:
                yield 2 if has_changed else 4 if score < 1 else 5, position, key


def _share(characters: int, texts: int) -> int:
    return min(FOR_ONE_TEXT, characters // max(1, texts))


def _number(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise BadInput(f"{text!r} is not a number of an agent or a task")
    return int(text)
