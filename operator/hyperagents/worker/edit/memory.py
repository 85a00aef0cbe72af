"""What editors remember: the earlier edits with what came of each on train, and the notes that editors left.

The order names the edits, and leaves out those that must be withheld. A status message is never shown, since it may
tell of validation.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from hyperagents.agents.paths import in_words
from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.api.spend import Spend
from hyperagents.archive import layout
from hyperagents.archive.store import parsed, read, several
from hyperagents.archive.train_results import TrainScore, train_scores
from hyperagents.records.orders import EditResult, JobResult, Memo, Order, Tried
from hyperagents.worker.edit.context import Edit
from hyperagents.worker.edit.focus import as_data, train_rounds

MOST_IDS = 10
TaskKey = tuple[str, int]
"""A domain, and a position in its train split."""
Scores = Mapping[TaskKey, TrainScore]


@dataclass(frozen=True)
class EarlierEdit:
    tried: Tried
    memo: Memo
    problem: str
    """Why the edit itself made no child, or a broken one."""
    before: Scores
    after: Scores

    @property
    def shared(self) -> list[TaskKey]:
        """The tasks that the parent and the child were both scored on, and that neither has pasted."""
        both = sorted(self.before.keys() & self.after.keys())
        return [key for key in both if not (self.before[key].is_pasted or self.after[key].is_pasted)]

    @property
    def fixed(self) -> list[TaskKey]:
        return [key for key in self.shared if self.after[key].score > self.before[key].score]

    @property
    def broke(self) -> list[TaskKey]:
        return [key for key in self.shared if self.after[key].score < self.before[key].score]

    @property
    def pasted(self) -> int:
        return sum(score.is_pasted for score in self.after.values())

    def as_json(self) -> Json:
        tried, spend = self.tried, self.tried.spend or Spend()
        facts: Json = {"index": tried.index, "parent": tried.parent, "outcome": tried.outcome, "problem": self.problem}
        facts |= {"summary": self.memo.summary, "files": self.memo.files, "usd": spend.usd, "tokens": spend.tokens}
        facts |= {"tasks": len(self.shared), "parent_score": self._mean(self.before), "score": self._mean(self.after)}
        for name, keys in (("fixed", self.fixed), ("broke", self.broke)):
            facts[name] = [{"domain": key[0], "id": self.after[key].task} for key in keys]
        return facts | {"pasted": self.pasted}

    def as_line(self, summary_characters: int) -> str:
        tried, facts = self.tried, []
        if tried.outcome == "NoGain" and tried.screen and tried.screen.child is not None:
            facts.append(f"dropped, as it did no better on the {tried.screen.tasks} tasks that it aimed at")
        if self.shared:
            scores = f"{self._mean(self.before):.2f} to {self._mean(self.after):.2f}"
            facts.append(f"{scores} on the {len(self.shared)} train tasks that both were scored on")
            facts += [self._tasks("fixed", self.fixed), self._tasks("broke", self.broke)]
        if self.pasted:
            facts.append(f"{self.pasted} train tasks are pasted into it, and do not count")
        if self.problem:
            facts.append(as_data(self.problem))
        parts = [f"- Agent {tried.index}, from {tried.parent}, {tried.outcome} ({'; '.join(facts) or 'no scores'})."]
        if self.memo.files:
            parts.append(f"Changed {as_data(in_words(self.memo.files))}.")
        if tried.spend and tried.spend.tokens:
            parts.append(f"The edit cost {cost_in_words(tried.spend)}.")
        if self.memo.summary:
            parts.append(f"Its editor said: {as_data(shorten(self.memo.summary, summary_characters))}")
        return " ".join(parts)

    def _mean(self, scores: Scores) -> float | None:
        return round(fmean(scores[key].score for key in shared), 6) if (shared := self.shared) else None

    def _tasks(self, verb: str, keys: Sequence[TaskKey]) -> str:
        ids = [shorten(self.after[key].task, 40) for key in keys[:MOST_IDS]]
        return f"{verb} {len(keys)}" + (f"{', such as' if keys[MOST_IDS:] else ':'} {as_data(ids)}" if ids else "")


@dataclass(frozen=True)
class Memory:
    edits: Sequence[EarlierEdit]
    """The oldest first."""
    notes: Mapping[int, str]
    """By the agent whose edit left them."""


def cost_in_words(spend: Spend) -> str:
    return f"{spend.tokens:,} tokens" + (f" (${spend.usd:.2g})" if spend.usd else "")


async def recall(edit: Edit) -> Memory:
    store, work, rounds = edit.relay.gateway, edit.work, train_rounds(edit)

    async def result_of(job: str) -> EditResult:
        result = await read(store, layout.result(job), JobResult)
        return (result and result.edit) or EditResult()

    async def scores_of(commit: str) -> Scores:
        by_domain = {each.name: await train_scores(store, commit, each, rounds) for each in edit.prepared.searched}
        return {(name, position): score for name, each in by_domain.items() for position, score in each.items()}

    jobs = list({*work.noted.values(), *(each.job for each in work.tried if each.job)})
    commits = list({commit for each in work.tried if each.commit for commit in (each.commit, each.parent_commit or "")})
    results = dict(zip(jobs, await several(map(result_of, jobs)), strict=True))
    scores = dict(zip(commits, await several(map(scores_of, commits)), strict=True))
    edits = []
    for each in work.tried:
        result = results.get(each.job or "", EditResult())
        memo = result.memo or Memo(summary=each.summary or "")
        before, after = (scores.get(commit or "", {}) for commit in (each.parent_commit, each.commit))
        edits.append(EarlierEdit(each, memo, shorten(result.message, 400), before, after))
    return Memory(edits, {index: left.notes for index, job in work.noted.items() if (left := results[job].memo)})


async def may_show_transcript(edit: Edit, job: str) -> bool:
    """An edit's transcript quotes its briefing, and so the notes and edits of agents that were quarantined since."""
    if not (quarantined := set(edit.order.spec.steering.quarantine)):
        return True
    if not (packed := await edit.relay.gateway.get(layout.order(job))):
        return False
    work = parsed(layout.order(job), packed, Order.unpack).work
    return work.type == "edit" and quarantined.isdisjoint({*work.noted, *(agent.index for agent in work.agents)})
