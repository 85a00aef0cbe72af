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
from hyperagents.archive.past import read_past
from hyperagents.archive.store import parsed, several
from hyperagents.archive.train_results import Scores, TaskKey, TrainScore, edit_result, scores_by_task
from hyperagents.records.orders import EditResult, Memo, Order, Tried
from hyperagents.records.past import Past, PastEdit
from hyperagents.worker.edit.context import Edit
from hyperagents.worker.edit.focus import as_data, train_rounds
from hyperagents.worker.edit.memo import has_memory

MOST_IDS = 10


@dataclass(frozen=True)
class EarlierEdit:
    tried: Tried
    memo: Memo
    problem: str
    """Why the edit itself made no child, or a broken one."""
    before: Scores
    after: Scores
    runs_ago: int = 0
    is_in_parent: bool = False
    """For an edit of an earlier run, whether the agent that is being edited descends from it."""

    @classmethod
    def of(cls, past: PastEdit, earlier_index: int | None) -> "EarlierEdit":
        before = {(e.domain, e.position): TrainScore(e.task, e.before, is_pasted=False) for e in past.scores}
        after = {(e.domain, e.position): TrainScore(e.task, e.after, is_pasted=False) for e in past.scores}
        return cls(past.tried, past.memo, past.problem, before, after, past.runs_ago, earlier_index in past.kept_by)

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
        if self.runs_ago:
            facts |= {"runs_ago": self.runs_ago, "in_your_agent": self.is_in_parent}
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
        which = f"Agent {tried.index}, from {tried.parent}"
        if self.runs_ago:  # its index would be taken for one of this run's
            which = f"An edit {runs_ago(self.runs_ago)}, which your agent {'has' if self.is_in_parent else 'lacks'}"
        parts = [f"- {which}, {tried.outcome} ({'; '.join(facts) or 'no scores'})."]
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
    past: Past | None = None
    """Of the runs that this one continues."""
    earlier_index: int | None = None

    @property
    def all_edits(self) -> list[EarlierEdit]:
        past = self.past.edits if self.past else ()
        return [*(EarlierEdit.of(each, self.earlier_index) for each in past), *self.edits]

    @property
    def all_notes(self) -> list[Json]:
        past = self.past.notes if self.past else ()
        older = [{"index": each.index, "notes": each.text, "runs_ago": each.runs_ago} for each in past]
        return [*older, *({"index": index, "notes": text} for index, text in self.notes.items())]


def runs_ago(count: int) -> str:
    return "in the last run" if count == 1 else f"{count} runs ago"


def cost_in_words(spend: Spend) -> str:
    return f"{spend.tokens:,} tokens" + (f" (${spend.usd:.2g})" if spend.usd else "")


async def recall(edit: Edit) -> Memory:
    store, work, rounds = edit.relay.gateway, edit.work, train_rounds(edit)

    jobs = list({*work.noted.values(), *(each.job for each in work.tried if each.job)})
    commits = list({commit for each in work.tried if each.commit for commit in (each.commit, each.parent_commit or "")})
    results = dict(zip(jobs, await several(edit_result(store, job) for job in jobs), strict=True))
    found = await several(scores_by_task(store, commit, edit.prepared.searched, rounds) for commit in commits)
    scores = dict(zip(commits, found, strict=True))
    edits = []
    for each in work.tried:
        result = results.get(each.job or "", EditResult())
        memo = result.memo or Memo(summary=each.summary or "")
        before, after = (scores.get(commit or "", {}) for commit in (each.parent_commit, each.commit))
        edits.append(EarlierEdit(each, memo, shorten(result.message, 400), before, after))
    notes = {index: left.notes for index, job in work.noted.items() if (left := results[job].memo)}
    # `eval --editor` compares editors that start with no memory.
    has_past = edit.prepared.inheritance and has_memory(edit) and not work.outside_id
    return Memory(edits, notes, await read_past(store) if has_past else None, work.earlier_index)


async def may_show_transcript(edit: Edit, job: str) -> bool:
    """An edit's transcript quotes its briefing, and so the notes and edits of agents that were quarantined since."""
    if not (quarantined := set(edit.order.spec.steering.quarantine)):
        return True
    if not (packed := await edit.relay.gateway.get(layout.order(job))):
        return False
    work = parsed(layout.order(job), packed, Order.unpack).work
    return work.type == "edit" and quarantined.isdisjoint({*work.noted, *(agent.index for agent in work.agents)})
