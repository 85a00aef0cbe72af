"""Carries out a check, in a temporary folder."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hyperagents.api.agent import ArchivedRun
from hyperagents.api.base import BadInput
from hyperagents.api.judges import SECOND_JUDGE
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.spec import OFFLINE
from hyperagents.api.spend import Spend
from hyperagents.api.steering import Steering
from hyperagents.archive import layout
from hyperagents.archive.journal import read_balance
from hyperagents.archive.store import Bucket
from hyperagents.client.blocking import cleaning_up_when_stopped, run_blocking
from hyperagents.client.check import sides
from hyperagents.client.check.data import Data, read_data
from hyperagents.client.check.result import Checked
from hyperagents.client.check.scoring import Scored, Scorer
from hyperagents.client.check.sides import Side
from hyperagents.client.wording import OFFLINE_NOTICE, money
from hyperagents.embedded.isolation import SandboxFlags, choose_sandbox, sandbox_settings
from hyperagents.inputs.git_revision import GitRevision
from hyperagents.inputs.manifest import Manifest
from hyperagents.runtime.scratch import scratch_folder
from hyperagents.verdict.comparison import Match
from hyperagents.verdict.doubts import grading_cautions
from hyperagents.verdict.judges import judge_cautions

Say = Callable[[str], None]


class NoResult(Exception):
    """The agents could not be compared, which says nothing about the one on disk."""


def check(manifest: Manifest, ref: str, margin: float | None, flags: SandboxFlags, say: Say) -> Checked:
    """Raises BadInput, Blocked or NoResult if there is no result."""
    if margin is not None and not 0 < margin < 1:
        raise BadInput("--margin is a loss of score between 0 and 1; for five points, give 0.05")
    with cleaning_up_when_stopped(), scratch_folder() as scratch:
        revision = GitRevision.named(ref, sides.folder_of(manifest), scratch)
        try:
            earlier = sides.manifest_at(revision, manifest)
        except BadInput as error:
            raise _broken_baseline(f"its manifest is not valid: {error}") from None
        folder = sides.baseline_folder(revision, manifest, earlier)
        data = read_data(_without_search(manifest), scratch)
        try:
            before = sides.at_revision(revision, folder, manifest, earlier, data, scratch)
        except BadInput as error:
            raise _broken_baseline(str(error)) from None
        cautions = [*data.cautions, *before.notes]
        if manifest.run.spec.search.ensemble:
            cautions.append("the task agent was checked, and not the ensemble")
        message = "The agent is the same as the baseline, so no model was called."
        found = Checked(passed=True, result="Unchanged", message=message, baseline=revision.commit, margin=margin)
        try:
            after = sides.on_disk(data, scratch)
        except BadInput as error:
            if not str(error).startswith(("spec.agent.source", "spec.agent.command")):
                raise  # the agent may work, and another setting is wrong
            return found.but(cautions=cautions).failing(str(error))
        found = found.but(changed=sides.differences(before, after), cautions=[*cautions, *after.notes])
        if not found.changed:
            return found
        scorer = _scorer(manifest, data, before.is_text and after.is_text, flags, scratch, say)
        return _compared(found, scorer, before, after, say)


def continuing(manifest: Manifest, earlier: Path) -> Manifest:
    """As if `spec.continues` named that folder, so that its run's test rows are not scored."""
    if not (earlier / layout.RUN).is_file():
        raise BadInput(f"--continues: {earlier} is no run's folder; name the --out folder of the latest run")
    spec = manifest.run.spec
    spec = spec.but(continues=ArchivedRun(archive=str(earlier.resolve())), agent=spec.agent.but(from_run=None))
    return replace(manifest, run=manifest.run.but(spec=spec))


def _without_search(manifest: Manifest) -> Manifest:
    """Without the parts that need another run or name its agents, or a model that only the verdict uses."""
    spec = manifest.run.spec
    models = {role: model for role, model in spec.models.items() if role != SECOND_JUDGE}
    spec = spec.but(models=models, search=spec.search.but(ensemble=None), steering=Steering())
    return replace(manifest, run=manifest.run.but(spec=spec))


def _scorer(manifest: Manifest, data: Data, are_text: bool, flags: SandboxFlags, scratch: Path, say: Say) -> Scorer:
    sandbox, out = sandbox_settings(manifest, flags, scratch), scratch / "run"
    if flags.rootfs or not are_text:
        chosen = choose_sandbox(manifest, flags, harmless=False, out=scratch)
        sandbox = chosen.settings
        if chosen.notice:
            say(chosen.notice)
    out.mkdir()
    return Scorer(manifest, data, run_blocking(data.archived(Bucket(out), scratch)), out, sandbox)


def _compared(found: Checked, scorer: Scorer, before: Side, after: Side, say: Say) -> Checked:
    data = scorer.data
    tasks = {each.prepared.name: each.dataset.splits.get("validation", ()) for each in data.domains}
    say(f"Scoring the baseline on {sum(map(len, tasks.values())):,} validation tasks")
    old = _score(scorer, "baseline", before, "the baseline")
    if old.failure:
        raise _broken_baseline(old.failure)
    say("Scoring the agent on disk")
    new = _score(scorer, "on-disk", after, "the agent on disk")
    prepared = new.status.prepared
    assert prepared
    matches = [Match(name, prepared.domain(name).weight, old.tries[name], tries) for name, tries in new.tries.items()]
    found = found.with_scores(matches, tasks) if matches else found
    cautions = [*found.cautions, *judge_cautions(prepared.judges, matches, data.spec), *new.status.notices]
    cautions += grading_cautions([prepared.domain(name) for name in data.scored], data.spec)
    if any(side.models[role].name == OFFLINE for side in (before, after) for role in side.answering.values()):
        cautions.append(OFFLINE_NOTICE)
    found = found.but(cautions=cautions, spend=_spent(scorer))
    return found.failing(new.failure) if new.failure else found


def _score(scorer: Scorer, name: str, side: Side, who: str) -> Scored:
    try:
        return run_blocking(scorer.score(name, side))
    except Blocked as blocked:
        why = str(blocked)
        if blocked.problem.reason is Reason.JUDGE_DISAGREES:  # the archive that it names is about to be deleted
            why = re.sub(r" The run's archive lists all .*", "", why)
        raise NoResult(f"{who} was not scored, after {money(_spent(scorer))}: {why}") from None


def _spent(scorer: Scorer) -> Spend:
    return run_blocking(read_balance(Bucket(scorer.out), Spend())).spent


def _broken_baseline(why: str) -> NoResult:
    return NoResult(f"the baseline is broken, so give --baseline a revision that works: {why}")
