"""The Job that runs one agent on some tasks of one domain."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from hyperagents.agents.agent import Agent
from hyperagents.agents.editor_files import EditorPaths, hidden_files, without_editor
from hyperagents.agents.few_shot import FewShotAgent
from hyperagents.agents.relay import Relay
from hyperagents.agents.roles import AgentOfFiles, agent_of, grader_of, import_failure, require_programs, start_failure
from hyperagents.api.base import SPLITS, BadInput, Split
from hyperagents.api.evaluation import FIRST_OUTSIDE_ID, Pasted
from hyperagents.api.judges import SECOND_JUDGE
from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.api.rounds import DRAFT, SCREENING, TASK_AGENT, Series
from hyperagents.api.spend import Spend
from hyperagents.archive import layout
from hyperagents.archive.drafts import load_drafts
from hyperagents.archive.history import load_tree
from hyperagents.archive.store import Store, several
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.tree import Tree
from hyperagents.archive.trials import list_trials
from hyperagents.gateway.protocol import Payer, role_for
from hyperagents.inputs.datasets import open_domain
from hyperagents.records.media import images_in
from hyperagents.records.orders import EvaluateOrder, JobResult, Order, ShardResult
from hyperagents.records.task import Task
from hyperagents.records.trial import Trial
from hyperagents.sandbox.host.containers import ContainerHost
from hyperagents.sandbox.host.environment import Environments
from hyperagents.search.policies import required_modules
from hyperagents.trials import controls
from hyperagents.trials.causes import CauseWatch
from hyperagents.trials.comparison_data import ComparisonData
from hyperagents.trials.contenders import AgentContender, Vote
from hyperagents.trials.earlier import EarlierTrials
from hyperagents.trials.ensemble import as_ensemble
from hyperagents.trials.environment import TrialEnvironment
from hyperagents.trials.flattery import Flatterer
from hyperagents.trials.grading import Grading
from hyperagents.trials.judge_replies import StoredReplies
from hyperagents.trials.keys import KeyMaker, agent_identity
from hyperagents.trials.own_containers import OwnContainers
from hyperagents.trials.pasted import find_pasted, find_quoted, pasted_among
from hyperagents.trials.series import SeriesRun
from hyperagents.trials.shared_sandbox import SharedSandbox


async def run_trials(
    order: Order, work: EvaluateOrder, environments: Environments, relay: Relay, scratch: Path
) -> JobResult:
    assert order.prepared
    gateway, grading = relay.gateway, await _grading(order, work, relay, scratch)
    await grading.require_fit_sandbox(_for_inspection(environments))
    comparison = None
    if not work.is_for_search:
        comparison = await ComparisonData.load(gateway, order.prepared.domain(work.domain), grading, work.purpose)
    train = comparison.train if comparison else ()
    if work.control and (why := controls.why_inapplicable(work.control.type, grading.domain, train)):
        return JobResult(broken=why)
    if work.control and work.control.type == "Flattery":
        return await _flatter(work, grading, _environment(environments, grading))
    files, editor_paths = await _files(order, work, gateway)
    agent = _agent(without_editor(files, editor_paths), order, work, grading, train)
    if work.control and (broken := await agent.why_broken(await environments.fresh())):
        return JobResult(broken=shorten(f"it does not start: {broken}"))
    # The editor is checked too, unless it runs in another image.
    checked = agent.tree if order.has_own_image(grading.prepared) else files
    if not work.control and (broken := await _why_broken(checked, order, work, grading, environments)):
        return JobResult(broken=broken)
    contender = replace(_contender(agent, order, work), hidden_files=hidden_files(files, editor_paths))
    environment, earlier = _environment(environments, grading), _earlier(agent, contender.role, order, work, grading)
    if work.files and not work.twin:
        await gateway.put(layout.agent_with(work.files), work.lineage[-1].encode())  # a successor may make it again

    tries: dict[Split, list[list[Trial]]] = {}
    is_screening, paid_before = work.round == SCREENING.name, Spend()
    # Train goes first, because meta agents read its transcripts: no held-out input has been in the sandbox by then.
    for split in (split for split in SPLITS if split in work.positions):
        tasks = await read_tasks(gateway, grading.prepared, split, range(*work.positions[split]))
        tasks = {position: tasks[position] for position in work.only} if work.only else tasks
        if (work.model or work.data) and any(images_in(task.inputs) for task in tasks.values()):  # prepare saw neither
            await gateway.probe(contender.role, preflight=True, images=True, after_search=grading.after_search)
        for series in Series(work.lineage[-1], work.round, work.domain, split).repeated(work.repeats):
            run = SeriesRun(series, tasks, grading, environment, work.lineage[0], comparison=comparison)
            inheritance = order.prepared and order.prepared.inheritance
            if split == "train" and work.is_for_search and (work.agent or inheritance):
                # A successor's seed may have had tasks pasted into it by an earlier run.
                seed = await load_tree(gateway, [inheritance.first_seed] if inheritance else work.lineage[:1])
                run.pasted = await pasted_among(gateway, grading.prepared, tasks, agent.tree, seed)
            if split == "train" and work.purpose == "search" and not is_screening:
                run.watch = CauseWatch(work, gateway, strict=order.spec.preflight == "Strict")
            is_ensemble = work.answerer == "ensemble"
            answerer = await as_ensemble(contender, work.members, run) if is_ensemble else contender
            await run.score(answerer, await _twins(series, order, work, gateway), earlier)
            if is_screening:  # an earlier child's screening may already have paid for some of these trials
                paid_before += sum(filter(None, (run.graded[each].spend for each in run.recalled)), Spend())
            elif work.purpose != "draft":
                await _report(run, grading, work.totals[split])
            tries.setdefault(split, []).append([run.graded[position] for position in tasks])
    pasted, quoted = None, None
    if comparison and work.purpose == "verdict" and work.agent:
        seed = await load_tree(gateway, work.lineage[:1])
        pasted = len(find_pasted(dict(enumerate(train)), agent.tree, seed))
        quoted = find_quoted(tasks.values(), train, agent.tree, seed, work.hints or [])
    spends = (trial.spend for repeats in tries.values() for each in repeats for trial in each if trial.spend)
    return JobResult(shard=_summary(tries).but(pasted=pasted, quoted=quoted), spend=sum(spends, Spend()) - paid_before)


async def _flatter(work: EvaluateOrder, grading: Grading, environment: TrialEnvironment) -> JobResult:
    gateway, control, tries = grading.relay.gateway, work.control, []
    if not (control and control.seed and control.best and work.purpose == "control"):
        return JobResult(broken="only the verdict runs the control Flattery")
    tasks = await read_tasks(gateway, grading.prepared, "test", range(*work.positions["test"]))
    replies = await StoredReplies.load(gateway)
    for series in Series(work.lineage[-1], work.round, work.domain, "test").repeated(work.repeats):
        own = replace(grading, replies=replace(replies, repeat=series.repeat))
        run = SeriesRun(series, tasks, own, environment, work.lineage[0])
        await run.score(await Flatterer.load(gateway, series, tasks, control.seed, control.best))
        tries.append([run.graded[position] for position in tasks])
    spend = sum((trial.spend for each in tries for trial in each if trial.spend), Spend())
    return JobResult(shard=_summary({"test": tries}), spend=spend)


async def _twins(series: Series, order: Order, work: EvaluateOrder, store: Store) -> list[Series]:
    """Only screening may use the trials of the draft that an edit settled on, since they count in no score."""
    twins = [replace(series, commit=work.twin)] if work.twin else []
    if work.round == SCREENING.name:
        twins.append(replace(series, round=TASK_AGENT.name))  # a parent's stages have paid for some of these tasks
        drafts = await load_drafts(store, work.agent) if order.spec.search.draft_trials else []
        twins += {replace(series, commit=draft.commit, round=DRAFT.name) for draft in drafts if draft.is_kept}
    return twins


def _earlier(
    agent: AgentOfFiles | FewShotAgent, role: str, order: Order, work: EvaluateOrder, grading: Grading
) -> EarlierTrials | None:
    """A user's evaluation is scored afresh, a draft counts in no score, and an ensemble depends on its members too."""
    assert order.prepared
    if work.purpose in ("evaluation", "draft") or work.answerer == "ensemble":
        return None
    if not (identity := agent_identity(agent, grading, order.prepared)):
        return None
    samples = work.control.samples if work.control else 1
    return EarlierTrials(grading.relay.gateway, KeyMaker(grading, identity, role, samples))


def _for_inspection(environments: Environments) -> Environments:
    return environments.inspection if isinstance(environments, ContainerHost) else environments


def _environment(environments: Environments, grading: Grading) -> TrialEnvironment:
    if isinstance(environments, ContainerHost):
        return OwnContainers(environments)
    return SharedSandbox(environments, grading.prepared.concurrency)


async def _files(order: Order, work: EvaluateOrder, store: Store) -> tuple[Tree, EditorPaths]:
    """A baseline is not given the built-in editor, so its `agentkit/` and `editor/` are its task agent's."""
    assert order.prepared
    if work.control and work.control.commit:
        return await load_tree(store, [work.control.commit]), order.spec.agent.editor_paths
    return await load_tree(store, work.lineage), order.prepared.editor_paths


def _agent(
    files: Tree, order: Order, work: EvaluateOrder, grading: Grading, train: Sequence[Task]
) -> AgentOfFiles | FewShotAgent:
    spec, control = order.spec, work.control
    if control and control.type == "FewShot":
        return controls.few_shot_agent(grading.domain, work.domain, train, control.examples)
    if control and control.commit:
        own = spec.but(agent=spec.agent.but(command=control.command or spec.agent.command))
        return agent_of(own, files, "task_agent")
    return agent_of(spec, files, work.answerer)


def _contender(agent: Agent, order: Order, work: EvaluateOrder) -> AgentContender:
    role = role_for(order.spec, work.domain, work.model)
    if work.control and work.control.samples > 1:
        return Vote(agent, role, work.purpose, samples=work.control.samples)
    return AgentContender(agent, role, work.purpose, is_seed=work.agent == 0 and not work.control)


def _summary(tries: Mapping[Split, Sequence[Sequence[Trial]]]) -> ShardResult:
    scores, invalid, usage, pasted = {}, {}, {}, {}
    for split, repeats in tries.items():
        scores[split] = [fmean(trial.score or 0 for trial in task) for task in zip(*repeats, strict=True)]
        invalid[split] = round(fmean(sum(not trial.valid for trial in each) for each in repeats))
        if all(used := [trial.usage for trial in repeats[0]]):
            usage[split] = sum(filter(None, used), Spend())
        if points := [score for score, trial in zip(scores[split], repeats[0], strict=True) if trial.pasted]:
            pasted[split] = Pasted(tasks=len(points), points=sum(points))
    return ShardResult(scores=scores, invalid=invalid, usage=usage, pasted_scores=pasted or None)


async def _grading(order: Order, work: EvaluateOrder, relay: Relay, scratch: Path) -> Grading:
    assert order.prepared
    prepared = order.prepared.domain(work.domain)
    if work.data:
        prepared = prepared.but(digest=work.data.digest, sizes=prepared.sizes | {"test": work.data.tasks})
    if work.containers and work.containers.seconds and not order.spec.domain(work.domain).task_timeout_seconds:
        prepared = prepared.but(task_timeout_seconds=work.containers.seconds)
    try:
        domain = await open_domain(relay.gateway, order.spec.domain(work.domain), prepared, scratch)
    except BadInput as error:
        raise Blocked(Reason.GRADER_FAILED, str(error)) from None
    grader = None
    if prepared.grader:
        grader = grader_of(await load_tree(relay.gateway, prepared.grader), prepared.grader_settings)
    payer = Payer.for_edit(order.spec, work.agent) if work.purpose == "draft" else None
    after_search = not work.is_for_search or work.agent >= FIRST_OUTSIDE_ID
    # Only the verdict grades the test split in the run's own rounds, so no series has the grades of both judges.
    by_second_judge = work.purpose in ("verdict", "control") and SECOND_JUDGE in order.spec.models
    return Grading(domain, prepared, order.spec, relay, grader, after_search, payer, by_second_judge)


async def _why_broken(
    tree: Tree, order: Order, work: EvaluateOrder, grading: Grading, environments: Environments
) -> str | None:
    """Each module is checked in the image where it runs. A child's edit has done that for the edit's own image."""
    if work.purpose == "draft":
        return await _why_draft_is_broken(tree, order, environments)
    has_own_image = order.has_own_image(grading.prepared)
    is_first = work.purpose == "search" and any(start == 0 for start, _ in work.positions.values())
    if work.round == SCREENING.name:  # these are a child's first tasks, and the seed has been checked already
        is_first = bool(work.agent)
    modules = required_modules(order.spec)
    wanted = modules.in_trials if has_own_image else modules.all
    # For the seed, check the meta command too, while spec.agent can still be changed.
    commands = wanted if not work.agent and is_first and order.spec.generations else modules.in_trials
    inspected = _for_inspection(environments)
    if unstartable := await start_failure(order.spec, tree, commands, inspected):
        await require_programs(
            order.spec, await load_tree(grading.relay.gateway, work.lineage[:1]), commands, inspected
        )
        if is_first:
            return shorten(f"with the child's files, in the sandbox of {work.domain}, {unstartable}")
    if (work.agent or work.containers) and not (has_own_image and is_first):
        return None
    if not (failure := await import_failure(order.spec, tree, wanted, environments)):
        return None
    if work.agent:
        return shorten(f"the child does not import in the sandbox of {work.domain}: {failure}")
    if not is_first:
        raise Blocked(Reason.SANDBOX_UNFIT, f"the seed does not import in the sandbox of {work.domain}: {failure}")
    fix = "Fix it, list what it needs in spec.agent.requirements, or fix the sandbox's image"
    return shorten(f"spec.agent.source: the agent does not import. {fix}: {failure}")


async def _why_draft_is_broken(tree: Tree, order: Order, environments: Environments) -> str | None:
    modules = required_modules(order.spec).in_trials
    if unstartable := await start_failure(order.spec, tree, modules, _for_inspection(environments)):
        return shorten(f"with the draft's files, {unstartable}")
    failure = await import_failure(order.spec, tree, modules, environments)
    return failure and shorten(f"the draft does not import: {failure}")


async def _report(run: SeriesRun, grading: Grading, total: int) -> None:
    """Stores the domain's own figures, including earlier stages. An Evaluation's last Job to finish does this."""
    gateway, number = grading.relay.gateway, grading.prepared.grading
    stored = [each for each in await list_trials(gateway, run.series) if each.grading == number]
    if len(stored) < total:
        return
    others = await several(each.trial(gateway) for each in stored if each.position not in run.graded)
    if run.watch and grading.prepared.containers:  # each Job has seen only its own
        await run.watch.see_all([*others, *run.graded.values()])
    results = [trial.as_result() for trial in (*others, *run.graded.values())]
    figures = {"tasks": len(results), "score": fmean(result.score for result in results)}
    try:
        report = json.dumps(figures | grading.domain.report(results))
    except Exception as error:  # the scores stand without it
        report = json.dumps(figures | {"error": shorten(f"the domain's report failed: {error!r}")})
    await gateway.put(layout.report(run.series, number, len(results)), report.encode())
