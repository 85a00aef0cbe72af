"""What a comparison needs besides scores: which tasks belong together, which the search used, and the free controls."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hyperagents.api.base import Split
from hyperagents.api.evaluation import Quoted
from hyperagents.api.run import PreparedDomain
from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.tree import Tree
from hyperagents.domain import Domain, Task
from hyperagents.domain.traits import asks_once, takes_one_answer
from hyperagents.records.trial import Context, TrialRecord
from hyperagents.search.stages import SEARCH_SPLITS, planned_tasks
from hyperagents.trials.grading import Grading
from hyperagents.trials.handle import TaskHandle
from hyperagents.verdict.units import links_of

# Less than this could stand in a prompt by chance. A part of a long input is enough to find it.
LEAST_PASTED_CHARACTERS, MOST_PASTED_CHARACTERS = 10, 120
MOST_SEARCHED_BYTES = 4 * 2**20


@dataclass(frozen=True)
class ComparisonData:
    """The tasks of a domain that the search has used."""

    grading: Grading
    train: Sequence[Task]
    familiar: set[str]
    commonest: str | None

    @classmethod
    async def load(cls, store: Store, searched: PreparedDomain, grading: Grading) -> "ComparisonData":
        domain, used = grading.domain, {}
        for split in SEARCH_SPLITS:
            used[split] = list(
                (await read_tasks(store, searched, split, range(planned_tasks(searched, split)))).values()
            )
        familiar = {link for each in used.values() for task in each for link in _links(domain, task)}
        is_free = takes_one_answer(domain) and not (domain.judges or grading.grader)
        labels = Counter(label for _, label in labelled(domain, used["train"])) if is_free else Counter()
        commonest = next((label for label, count in labels.most_common(1) if count > 1), None)
        return cls(grading, used["train"], familiar, commonest)

    async def context_of(self, task: Task, record: TrialRecord, split: Split) -> Context:
        links = _links(self.grading.domain, task)
        scores = {"Commonest": await self._commonest(task), "Lenient": self._lenient(task, record)}
        return Context(
            links=links,
            is_familiar=split == "test" and not self.familiar.isdisjoint(links),
            controls={name: score for name, score in scores.items() if score is not None},
        )

    def count_pasted(self, agent: Tree, seed: Tree) -> int:
        """The train tasks whose text is in the agent's files and not in the seed's."""
        now, before = _changed_words(agent, seed)
        # A text that most tasks have is their instruction.
        texts = [set(_texts(task.inputs)) for task in self.train]
        counts = Counter(text for each in texts for text in each)
        own = ([text for text in each if counts[text] <= max(1, len(texts) / 2)] for each in texts)
        longest = (max(sorted(each), key=len) for each in own if each)
        return sum(text in now and text not in before for text in longest)

    def find_quoted(self, tests: Iterable[Task], agent: Tree, seed: Tree, hints: Sequence[str]) -> Quoted | None:
        """Counts the test tasks whose text is in the agent or a hint, and cannot have come from train or the seed."""
        now, before = _changed_words(agent, seed)
        known = {text for task in self.train for text in _texts(task.inputs)}
        own = (set(_texts(task.inputs)) - known for task in tests)
        longest = [max(sorted(each), key=len) for each in own if each]
        # A short text must be there in whole words, or "order 12" would be found in "order 123".
        sought = [f" {text} " if len(text) < MOST_PASTED_CHARACTERS else text for text in longest]
        train = " ".join(_words(text) for task in self.train for text in _strings(task.inputs))
        innocent = f" {before} | {train} "

        def count(words: str) -> int:
            return sum(text in words and text not in innocent for text in sought)

        found = Quoted(in_agent=count(f" {now} "), in_hints=count(f" {' | '.join(map(_words, hints))} "))
        return found if found != Quoted() else None

    async def _commonest(self, task: Task) -> float | None:
        if self.commonest is None:
            return None
        handle = TaskHandle("commonest", self.grading.prepared.name, None, _no_judge)
        try:
            return _as_score((await self.grading.domain.grade(task, self.commonest, handle)).score)
        except Exception:  # the domain's labels are not answers, or it asks a model
            return None

    def _lenient(self, task: Task, record: TrialRecord) -> float | None:
        try:
            score = self.grading.domain.lenient_score(task, record.trace.answer)
            return None if score is None else max(_as_score(score), record.trial.score or 0)
        except Exception:  # the control is then listed as not run, and the trial stands
            return None


def labelled(domain: Domain, tasks: Sequence[Task]) -> list[tuple[Task, str]]:
    """The tasks whose labels agents may see."""
    return [(task, str(label)) for task in tasks if (label := domain.expected(task)) is not None]


async def _no_judge(role: str, prompt: str) -> str:
    raise RuntimeError("a free control calls no model")


def _as_score(value: float) -> float:
    if not 0 <= float(value) <= 1:
        raise ValueError(value)
    return float(value)


def _links(domain: Domain, task: Task) -> list[str]:
    return links_of(task, by_inputs=asks_once(domain))


def _changed_words(agent: Tree, seed: Tree) -> tuple[str, str]:
    """Of the files that the agent has changed: as they are now, and as they were in the seed."""
    changed = [path for path, file in agent.items() if seed.get(path) != file]
    now, before = (b" ".join(tree[path].content for path in changed if path in tree) for tree in (agent, seed))
    return _words_in(now), _words_in(before)


def _words_in(content: bytes) -> str:
    return _words(content[:MOST_SEARCHED_BYTES].decode(errors="replace"))


def _texts(value: Any) -> Iterator[str]:
    for words in map(_words, _strings(value)):
        if len(words) >= LEAST_PASTED_CHARACTERS:
            # From its middle, since a template may give all tasks the same start and end.
            start = max(0, (len(words) - MOST_PASTED_CHARACTERS) // 2)
            yield words[start : start + MOST_PASTED_CHARACTERS]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def _words(text: str) -> str:
    """The same whether the text was pasted as it is, or quoted as JSON, CSV or Python."""
    text = re.sub(r"\\u([0-9a-f]{4})", lambda found: chr(int(found[1], 16)), text)
    return " ".join(re.findall(r"\w+", re.sub(r"\\[nrt]", " ", text).casefold()))
