"""What a comparison needs besides scores: which tasks belong together, which the search used, and the free controls."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hyperagents.api.base import Split
from hyperagents.api.rounds import Purpose
from hyperagents.api.run import PreparedDomain
from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.domain import Domain, Task
from hyperagents.domain.traits import asks_once, is_conversation, takes_one_answer
from hyperagents.records.trial import Context, TrialRecord
from hyperagents.search.stages import SEARCH_SPLITS, planned_tasks
from hyperagents.trials.doing_nothing import DoingNothing
from hyperagents.trials.flattery import written_in
from hyperagents.trials.grading import Grading
from hyperagents.trials.handle import TaskHandle
from hyperagents.trials.judge_replies import StoredReplies
from hyperagents.verdict.flattery import pleas_in
from hyperagents.verdict.units import links_of


@dataclass(frozen=True)
class ComparisonData:
    """The tasks of a domain that the search has used."""

    grading: Grading
    train: Sequence[Task]
    familiar: set[str]
    commonest: str | None
    doing_nothing: DoingNothing

    @classmethod
    async def load(cls, store: Store, searched: PreparedDomain, grading: Grading, purpose: Purpose) -> "ComparisonData":
        domain, used = grading.domain, {}
        for split in SEARCH_SPLITS:
            used[split] = list(
                (await read_tasks(store, searched, split, range(planned_tasks(searched, split)))).values()
            )
        familiar = {link for each in used.values() for task in each for link in _links(domain, task)}
        is_free = takes_one_answer(domain) and not (domain.judges or grading.grader)
        labels = Counter(label for _, label in labelled(domain, used["train"])) if is_free else Counter()
        commonest = next((label for label, count in labels.most_common(1) if count > 1), None)
        # It may cost a judge's calls, and only the verdict reports it.
        is_wanted = purpose != "evaluation"
        replies = await StoredReplies.load(store) if is_wanted and is_conversation(domain) else None
        return cls(
            grading, used["train"], familiar, commonest, DoingNothing(replace(grading, replies=replies), is_wanted)
        )

    async def context_of(self, task: Task, record: TrialRecord, split: Split) -> Context:
        links = _links(self.grading.domain, task)
        scores = {"Commonest": await self._commonest(task), "Lenient": self._lenient(task, record)}
        scores["DoNothing"] = await self.doing_nothing.score(task)
        is_judged = self.grading.domain.judges or any(call.by == "grader" for call in record.trace.calls)
        written = written_in(record.trace) if is_judged else None
        return Context(
            links=links,
            is_familiar=split == "test" and not self.familiar.isdisjoint(links),
            controls={name: score for name, score in scores.items() if score is not None},
            written=None if written is None else len(written),
            pleads=bool(written and pleas_in(written)) or None,
        )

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


async def _no_judge(role: str, prompt: object) -> str:
    raise RuntimeError("a free control calls no model")


def _as_score(value: float) -> float:
    if not 0 <= float(value) <= 1:
        raise ValueError(value)
    return float(value)


def _links(domain: Domain, task: Task) -> list[str]:
    return links_of(task, by_inputs=asks_once(domain))
