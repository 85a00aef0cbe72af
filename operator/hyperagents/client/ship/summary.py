"""An agent's verdict in Markdown, for a commit's message, a pull request and `report`.

Headings are bold lines, because git drops a line that begins with `#` when a message is edited.
"""

import difflib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hyperagents.agents.paths import MOST_NAMED
from hyperagents.api.generation import Generation
from hyperagents.api.verdict import Comparison, ControlVerdict, TaskCost, Verdict
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.archive.tree import File
from hyperagents.client import markdown
from hyperagents.client.ship.merge import Merged, Remark, against_seed
from hyperagents.client.ship.place import Place, recorded_places
from hyperagents.client.ship.quotes import quoting
from hyperagents.client.ship.versions import load_versions
from hyperagents.client.wording import OFFLINE_NOTICE, ROUND_WORDS, dollars, money, pasted_tasks, sentence, uses_offline
from hyperagents.reconcile.verdict_plan import UNPAID
from hyperagents.records.line import Line
from hyperagents.verdict.controls import NOT_FREE
from hyperagents.verdict.doubts import CONTROLS_IN_WORDS

SIGNATURE = "Written by HyperAgents from the run"
# GitHub takes 65,536 characters in a pull request.
LONGEST_NAME, LONGEST_LINE, LONGEST_LIST, MOST_FILES, MOST_EDITS, MOST_COMPARED_LINES = 26, 500, 12_000, 30, 10, 20_000
# Stored verdicts can quote a test answer, or an error that came from a test task, in these places.
SHARED_ANSWER = re.compile(r"(answers say) .*(, and none of the seed's)", re.DOTALL)
FAILED_CONTROL = re.compile(r"^(the control \S+ did not run):.*", re.DOTALL)
OF_A_GRADE = re.compile(
    r"^(\S+: in [\d,]+ of the seed's [\d,]+ trials(?: and [\d,]+ of agent \d+'s)?), (.*)", re.DOTALL
)
# Only these are repeated from a control's message.
CONTROL_REASONS = re.compile(
    "|".join(map(re.escape, [*NOT_FREE.values(), UNPAID]))
    + r"|it failed on most tasks|at temperature 0 every sample is the same|no domain has a test split"
    + r"|it needs grading by a model|^\d+( or \d+)* samples? a task"
)


def verdict_of(objects: RunObjects, index: int) -> Verdict | None:
    """No agent shows another's verdict."""
    verdict = objects.run.status.verdict
    return verdict if verdict and verdict.generation == index and not verdict.outdated else None


def doubts(objects: RunObjects, index: int) -> list[str]:
    """Why the agent is not convincing. Empty if it is."""
    status = objects.run.status
    if verdict := verdict_of(objects, index):
        stated = objections_of(verdict)
        return [] if verdict.convincing else stated or ["an earlier release reached its verdict, with no controls"]
    if not status.verdict:
        return [f"agent {index} has no verdict yet, since the run is {status.phase}"]
    if status.verdict.outdated:
        return [f"the verdict is outdated: {status.verdict.outdated}"]
    return [f"agent {index} has no verdict, since the run tested agent {status.verdict.generation}"]


def objections_of(verdict: Verdict) -> list[str]:
    """Without a control's error, which may come from a test task."""
    return [FAILED_CONTROL.sub(r"\1", each) for each in verdict.objections]


async def cautions_of(objects: RunObjects, store: Store, verdict: Verdict) -> list[str]:
    """Without what they quote of a task."""
    hidden = await quoting(objects, store, _of_grades(verdict))
    return [_without_quotes(each, hidden) for each in verdict.cautions]


def _of_grades(verdict: Verdict | None) -> list[str]:
    return [found[2] for each in (verdict.cautions if verdict else ()) if (found := OF_A_GRADE.match(each))]


def _without_quotes(caution: str, hidden: Collection[str]) -> str:
    if (found := OF_A_GRADE.match(caution)) and found[2] in hidden:
        return f"{found[1]}, the domain gave a caution that quotes a task"
    return SHARED_ANSWER.sub(r"\1 the same sentence\2", caution)


def may_replace(file: Path) -> bool:
    """Whether it is empty or an earlier summary, so that nothing of the user's is lost."""
    if not file.is_file():
        return False
    lines = file.read_bytes().splitlines()
    return not lines or lines[-1].startswith(SIGNATURE.encode())


async def summary_of_run(objects: RunObjects, store: Store) -> str:
    """The best agent's, with no repository at hand."""
    run = objects.run
    if not run.status.best:
        opening = f"No verdict yet: {_name(objects)}", f"The run is {run.status.phase}, and no agent has a score."
        return "\n\n".join([*opening, *_costs(objects), f"{SIGNATURE} {markdown.code(run.name)}.\n"])
    versions = await load_versions(objects, store, objects.best)
    merged = against_seed(versions, next(iter(recorded_places(run, versions.line)), Place()))
    return await summary(objects, store, objects.best, merged, versions.line)


async def summary(objects: RunObjects, store: Store, index: int, merged: Merged, line: Line) -> str:
    """The first line is a commit's subject."""
    verdict = verdict_of(objects, index)
    edits = [each for each in objects.ancestry(index)[1:] if not each.status.changed_only_editor]
    written = [each.status.summary for each in edits[-MOST_EDITS:] if each.status.summary]
    hidden = await quoting(objects, store, [*_of_grades(verdict), *written])
    parts = _Summary(objects, index, verdict, merged, line, edits, hidden).parts()
    return "\n\n".join(filter(None, parts)) + "\n"


@dataclass(frozen=True)
class _Summary:
    objects: RunObjects
    index: int
    verdict: Verdict | None
    merged: Merged
    line: Line
    edits: Sequence[Generation]
    hidden: Collection[str]
    """The texts that quote a task."""

    def parts(self) -> Iterator[str]:
        run, verdict, against = self.objects.run, self.verdict, doubts(self.objects, self.index)
        if verdict and not against:
            yield f"Improve {_name(self.objects)} from {verdict.seed_score:.3f} to {verdict.best_score:.3f} on test"
        else:
            yield f"Not convincing: agent {self.index} of {_name(self.objects)}"
            yield "**Not convincing**"
            yield _bullets(against)
        yield self._opening()
        unmeasured = (Remark.DIFFERS, Remark.OLDER, Remark.REPLACED, Remark.IGNORED, Remark.GUARDED)
        yield from (_remark(each, paths) for each, paths in self.merged.remarks.items() if each in unmeasured)
        if verdict:
            yield from _tables(verdict) if verdict.difference is not None else ()
            yield from _section("The judge", _bullets([each.message for each in verdict.judges or ()]))
            checks = {each.message for each in verdict.judges or ()}
            cautions = [_without_quotes(each, self.hidden) for each in verdict.cautions if each not in checks]
            yield from _section("Cautions", _bullets(cautions))
        yield from _section("What changed", self._files())
        yield from (_remark(each, paths) for each, paths in self.merged.remarks.items() if each not in unmeasured)
        if pasted := pasted_tasks(self.objects.agent(self.index).status):
            yield f"The agent's files hold the text of {pasted:,} train {'task' if pasted == 1 else 'tasks'}."
        yield from _section("The edits, in their editors' words", self._edits())
        yield from _costs(self.objects)
        commit = str(self.objects.agent(self.index).status.commit)[:12]
        yield f"{SIGNATURE} {markdown.code(run.name)}, where this is agent {self.index}, `{commit}`."

    def _opening(self) -> str:
        verdict, status, said = self.verdict, self.objects.agent(self.index).status, []
        if verdict and verdict.difference is not None and self.index:
            said.append(
                f"On {verdict.tasks:,} held-out test tasks, agent {self.index} scores {verdict.best_score:.3f} and the "
                f"seed {verdict.seed_score:.3f}. The difference is {verdict.difference:+.3f}, with a 95% interval of "
                f"{verdict.low:+.3f} to {verdict.high:+.3f}."
            )
            said += ["The gain is convincing."] if verdict.convincing else []
        elif status.score is not None:
            basis = f" ({status.score_basis})" if status.score_basis else ""
            said.append(
                f"In the search, agent {self.index} scores {status.score:.3f}{basis}. That is no held-out score."
            )
        if self.line.runs:
            said.append(f"The seed is the best agent of the run {markdown.code(self.line.runs[-1].name)}.")
        if verdict and (phase := self.objects.run.status.phase) != "Succeeded":
            said.append(f"The run has gone on since this verdict, and is {phase}.")
        return " ".join(said)

    def _files(self) -> str:
        changes = list(self.merged.changes.items())
        rows = [
            f"- {_path(path)}: {_change(self.merged.before.get(path), file)}" for path, file in changes[:MOST_FILES]
        ]
        rows += [f"- and {len(changes) - MOST_FILES:,} more files"] if changes[MOST_FILES:] else []
        return "\n".join(rows) or "No file of the task agent."

    def _edits(self) -> str:
        rows = [f"{len(self.edits) - MOST_EDITS:,} earlier edits"] if self.edits[MOST_EDITS:] else []
        for agent in self.edits[-MOST_EDITS:]:
            if agent.spec.added:
                rows.append(f"Agent {agent.spec.index} was made by a person")
            elif agent.status.summary in self.hidden:
                rows.append(f"Agent {agent.spec.index}'s summary is left out, because it may quote a task")
            elif agent.status.summary:
                rows.append(f"Agent {agent.spec.index}: {agent.status.summary}")
        return _bullets(rows)


def _name(objects: RunObjects) -> str:
    return markdown.inert(_cut(objects.run.name, LONGEST_NAME))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def _path(path: str) -> str:
    return markdown.code(path if len(path) <= 100 else f"...{path[-97:]}")


def _section(title: str, content: str) -> list[str]:
    return [f"**{title}**", content] if content else []


def _bullets(lines: Sequence[str]) -> str:
    rows: list[str] = []
    for line in lines:
        if sum(map(len, rows)) > LONGEST_LIST:
            return "\n".join([*rows, f"- and {len(lines) - len(rows):,} more, which `hyperagents get` shows."])
        rows.append(f"- {markdown.text(sentence(_cut(line, LONGEST_LINE)))}")
    return "\n".join(rows)


def _remark(remark: Remark, paths: Sequence[str]) -> str:
    more = f" and {len(paths) - MOST_NAMED:,} more" if paths[MOST_NAMED:] else ""
    return f"{remark}: {', '.join(map(_path, paths[:MOST_NAMED]))}{more}."


def _gain(found: Comparison | ControlVerdict) -> str:
    return "" if found.difference is None else f"{found.difference:+.3f} ({found.low:+.3f} to {found.high:+.3f})"


def _tables(verdict: Verdict) -> Iterator[str]:
    def figures(score: float | None, cost: TaskCost | None) -> list[str]:
        spent = [f"{cost.tokens:,.0f}", dollars(cost.usd), f"{cost.seconds:.1f}"] if cost else ["", "", ""]
        return [f"{score:.3f}", *spent]

    agent = f"Agent {verdict.generation}"
    rows = [[agent, *figures(verdict.best_score, verdict.best_cost), ""]] if verdict.generation else []
    lead = f"{verdict.result} {_gain(verdict)}" if verdict.generation else ""
    rows.append(["Seed", *figures(verdict.seed_score, verdict.seed_cost), lead])
    rows += [
        [markdown.text(each.name), *figures(each.score, each.cost), f"{each.result} {_gain(each)}"]
        for each in verdict.controls
        if each.score is not None
    ]
    header = ["For a task", "Test score", "Tokens", "Dollars", "Seconds", f"{agent} against it (95% interval)"]
    yield markdown.table(header, rows)
    if len(tested := [each for each in verdict.domains if each.difference is not None]) > 1:
        names = [markdown.text(each.name + ROUND_WORDS[each.round].suffix) for each in tested]
        scores = [[f"{e.seed_score:.3f}", f"{e.best_score:.3f}", f"{e.result} {_gain(e)}"] for e in tested]
        rows = [[name, *figures] for name, figures in zip(names, scores, strict=True)]
        yield markdown.table(["Domain", "Seed", agent, "Gain (95% interval)"], rows)
    yield from _section("Controls", _bullets(list(map(_control, verdict.controls))))


def _control(control: ControlVerdict) -> str:
    reasons = "; ".join(dict.fromkeys(found[0] for found in CONTROL_REASONS.finditer(control.message)))
    if control.score is None:
        return f"{control.name} did not run" + (f": {reasons}" if reasons else "")
    where = ". It did not run on every domain" if "not on " in control.message else ""
    return f"{control.name} is {CONTROLS_IN_WORDS[control.type]}{where}" + (f" ({reasons})" if reasons else "")


def _change(before: File | None, after: File | None) -> str:
    if not (before and after):
        return "new" if after else "deleted"
    if before.content == after.content:
        return "its mode"
    old, new = (each.content.splitlines() for each in (before, after))
    if b"\0" in before.content + after.content or len(old) + len(new) > MOST_COMPARED_LINES:
        return "changed"
    kept = sum(block.size for block in difflib.SequenceMatcher(None, old, new).get_matching_blocks())
    return f"+{len(new) - kept:,} -{len(old) - kept:,} lines"


def _costs(objects: RunObjects) -> list[str]:
    run = objects.run
    models = ", ".join(f"{markdown.text(role)} {markdown.code(each.name)}" for role, each in run.spec.models.items())
    rows = [f"It spent {money(run.status.spend)}. Children made: {run.status.finished:,}.", f"Models: {models}."]
    rows += [OFFLINE_NOTICE] if uses_offline(run.spec) else []
    return _section("The run", "\n".join(f"- {each}" for each in rows))
