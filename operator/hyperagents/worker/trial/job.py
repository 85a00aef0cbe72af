"""The Job that runs one agent on some tasks of one domain."""

import json
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from hyperagents.api.base import SPLITS, BadInput, Split
from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.api.records import EvaluateOrder, JobResult, Order, ShardResult
from hyperagents.api.spend import Spend
from hyperagents.api.trial import Series, Trial
from hyperagents.archive import layout
from hyperagents.archive.history import load_tree
from hyperagents.archive.store import several
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.tree import Tree
from hyperagents.archive.trials import list_trials
from hyperagents.sandbox.environment import Environments
from hyperagents.search.policies import required_modules
from hyperagents.worker.prepare.datasets import open_domain
from hyperagents.worker.relay import Relay
from hyperagents.worker.roles import agent_of, grader_of, import_failure, require_programs, start_failure
from hyperagents.worker.trial import members
from hyperagents.worker.trial.answering import Answering, ThroughDomain
from hyperagents.worker.trial.causes import CauseWatch
from hyperagents.worker.trial.grading import Grading
from hyperagents.worker.trial.series import SeriesRun


async def run_trials(
    order: Order, work: EvaluateOrder, environments: Environments, relay: Relay, scratch: Path
) -> JobResult:
    gateway, grading = relay.gateway, await _grading(order, work, relay, scratch)
    await grading.require_fit_sandbox(environments)
    agent = agent_of(order.spec, await load_tree(gateway, work.lineage), work.answerer)
    if broken := await _why_broken(agent.tree, order, work, grading, environments):
        return JobResult(broken=broken)
    role = order.spec.domain(work.domain).model
    usual = Answering(ThroughDomain(agent, grading), grading, role, work.purpose, by_seed=work.agent == 0)

    trials: dict[Split, list[Trial]] = {}
    # Train goes first, because meta agents read its transcripts: no held-out input has been in the sandbox by then.
    for split in (split for split in SPLITS if split in work.positions):
        tasks = await read_tasks(gateway, grading.prepared, split, range(*work.positions[split]))
        run = SeriesRun(
            Series(work.lineage[-1], work.round, work.domain, split), tasks, usual, environments, work.lineage[0]
        )
        if work.answerer != "task_agent":
            run.answering = replace(usual, respondent=await members.respondent(agent, work, run))
        if split == "train" and work.purpose == "search":
            run.watch = CauseWatch(work, gateway, strict=order.spec.preflight == "Strict")
        await run.score(work.twin)
        await _report(run, grading, work.totals[split])
        trials[split] = [run.graded[position] for position in tasks]
    return JobResult(
        shard=ShardResult(
            scores={split: [trial.score or 0 for trial in each] for split, each in trials.items()},
            invalid={split: sum(not trial.valid for trial in each) for split, each in trials.items()},
        ),
        spend=sum((trial.spend for each in trials.values() for trial in each if trial.spend), Spend()),
    )


async def _grading(order: Order, work: EvaluateOrder, relay: Relay, scratch: Path) -> Grading:
    assert order.prepared
    prepared = order.prepared.domain(work.domain)
    try:
        domain = await open_domain(relay.gateway, order.spec.domain(work.domain), prepared, scratch)
    except BadInput as error:
        raise Blocked(Reason.GRADER_FAILED, str(error)) from None
    grader = None
    if prepared.grader:
        grader = grader_of(await load_tree(relay.gateway, prepared.grader), prepared.grader_settings)
    return Grading(domain, prepared, order.spec, relay, grader, after_search=work.purpose != "search")


async def _why_broken(
    tree: Tree, order: Order, work: EvaluateOrder, grading: Grading, environments: Environments
) -> str | None:
    """Each module is checked in the image where it runs. A child's edit has done that for the edit's own image."""
    has_own_image = order.has_own_image(grading.prepared)
    is_first = work.purpose == "search" and any(start == 0 for start, _ in work.positions.values())
    modules = required_modules(order.spec)
    wanted = modules.in_trials if has_own_image else modules.all
    # The seed's meta command too, while spec.agent can still be fixed.
    commands = wanted if not work.agent and is_first and order.spec.generations else modules.in_trials
    if unstartable := await start_failure(order.spec, tree, commands, environments):
        await require_programs(
            order.spec, await load_tree(grading.relay.gateway, work.lineage[:1]), commands, environments
        )
        if is_first:
            return shorten(f"with the child's files, in the sandbox of {work.domain}, {unstartable}")
    if work.agent and not (has_own_image and is_first):
        return None
    if not (failure := await import_failure(order.spec, tree, wanted, environments)):
        return None
    if work.agent:
        return shorten(f"the child does not import in the sandbox of {work.domain}: {failure}")
    if not is_first:
        raise Blocked(Reason.SANDBOX_UNFIT, f"the seed does not import in the sandbox of {work.domain}: {failure}")
    fix = "Fix it, list what it needs in spec.agent.requirements, or fix the sandbox's image"
    return shorten(f"spec.agent.source: the agent does not import. {fix}: {failure}")


async def _report(run: SeriesRun, grading: Grading, total: int) -> None:
    """The domain's own figures, over earlier stages too. Of an Evaluation's Jobs, the last to finish writes them."""
    gateway, number = grading.relay.gateway, grading.prepared.grading
    stored = [each for each in await list_trials(gateway, run.series) if each.grading == number]
    if len(stored) < total:
        return
    others = await several(each.trial(gateway) for each in stored if each.position not in run.graded)
    results = [trial.as_result() for trial in (*others, *run.graded.values())]
    figures = {"tasks": len(results), "score": fmean(result.score for result in results)}
    try:
        report = json.dumps(figures | grading.domain.report(results))
    except Exception as error:  # the scores stand without it
        report = json.dumps(figures | {"error": shorten(f"the domain's report failed: {error!r}")})
    await gateway.put(layout.report(run.series, number, len(results)), report.encode())
