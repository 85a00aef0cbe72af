"""A Generation: its edit, then its stages, then its outcome."""

from itertools import count
from statistics import fmean

from hyperagents.api.base import Split
from hyperagents.api.evaluation import Evaluation, SplitScore
from hyperagents.api.generation import Generation, GenerationStatus, Outcome
from hyperagents.api.progress import Reason
from hyperagents.api.records import AgentSummary, EditOrder, Order, ShownAgent
from hyperagents.reconcile import names
from hyperagents.reconcile.attempts import advance
from hyperagents.reconcile.state import Action, Create, Observed, StartJob, status_change
from hyperagents.search.stages import failed_gate, selection_score, stage_tasks

# How many agents' full records a meta agent gets.
SHOWN_ANCESTORS, SHOWN_BEST, SHOWN_NEWEST = 4, 2, 2


def reconcile_generation(generation: Generation, observed: Observed) -> list[Action]:
    status, actions = (_evaluate if generation.status.commit else _edit)(generation, observed)
    return status_change(generation, status) + actions


def _done(status: GenerationStatus, outcome: Outcome, message: str) -> tuple[GenerationStatus, list[Action]]:
    return status.but(phase="Done", outcome=outcome, message=message), []


def _edit(generation: Generation, observed: Observed) -> tuple[GenerationStatus, list[Action]]:
    status, parent = generation.status, generation.spec.parent
    if parent is None:
        return status.but(phase="Evaluating", commit=observed.prepared.seed_commit), []
    job = names.edit_job(generation, status.edit.attempt)
    step = advance(status.edit, job, observed)
    status = status.but(phase="Editing", edit=step.progress, message=step.message)
    if step.result and (edit := step.result.edit):
        status = status.but(commit=edit.commit, changed_meta_agent=edit.changed_meta_agent)
        return _done(status, edit.outcome, edit.message) if edit.outcome else (status.but(phase="Evaluating"), [])
    if step.exhausted:
        return _done(status, "Unscored", step.message)
    return status, [StartJob(job, _edit_order(generation.spec.index, parent, observed))] if step.start else []


def _evaluate(generation: Generation, observed: Observed) -> tuple[GenerationStatus, list[Action]]:
    domains = observed.prepared.domains
    scores: dict[str, dict[Split, SplitScore]] = {domain.name: {} for domain in domains}
    status = generation.status.but(domains=scores)
    for number in count():
        if not (wanted := _stage(generation, number, observed)):
            break
        gates = (failed_gate(d, number - 1, scores[d.name]["train"]) for d in domains) if number else ()
        if reason := next(filter(None, gates), None):
            return _done(status.but(score=selection_score(domains, scores)), "StoppedEarly", reason)
        found = [observed.evaluations[each.name] for each in wanted if each.name in observed.evaluations]
        found = [evaluation for evaluation in found if observed.owns(evaluation)]
        if len(found) < len(wanted):
            return status, [Create(each) for each in wanted if each.name not in {f.name for f in found}]
        for shard in (shard for evaluation in found for shard in evaluation.status.shards):
            if shard.problem and shard.problem.reason is Reason.SEED_BROKEN:
                return _done(status, "Broken", shard.problem.message)
        message = next((evaluation.status.message for evaluation in found if evaluation.status.message), "")
        if not all(evaluation.status.is_over for evaluation in found):
            return status.but(message=message or f"stage {number + 1}"), []
        if any(evaluation.status.phase == "Unscored" for evaluation in found):
            return _done(status, "Unscored", message)
        for evaluation in found:
            totals = scores[evaluation.spec.domain]
            for split, result in evaluation.status.splits.items():
                totals[split] = totals.get(split, SplitScore()) + result
    return _done(status.but(score=selection_score(domains, scores)), "Scored", "")


def _stage(generation: Generation, number: int, observed: Observed) -> list[Evaluation]:
    return [
        names.new_evaluation(observed.run, generation.spec.index, domain.name, f"stage{number + 1}", *tasks)
        for domain in observed.prepared.domains
        if (tasks := stage_tasks(domain, number))[0]
    ]


def _edit_order(index: int, parent: int, observed: Observed) -> Order:
    agents = [
        AgentSummary(
            index=number,
            parent=agent.spec.parent,
            outcome=agent.status.outcome,
            commit=agent.status.commit,
            train={name: splits["train"] for name, splits in agent.status.domains.items() if "train" in splits},
        )
        for number, agent in sorted(observed.generations.items())
        if agent.status.outcome
    ]
    scored = [agent for agent in agents if agent.outcome == "Scored"]
    scored.sort(key=lambda agent: fmean(result.score or 0 for result in agent.train.values()))
    shown = {ancestor.spec.index for ancestor in observed.ancestry(parent)[-SHOWN_ANCESTORS:]}
    shown |= {agent.index for agent in scored[-SHOWN_BEST:] + agents[-SHOWN_NEWEST:]}
    work = EditOrder(
        index=index,
        parent=parent,
        lineage=observed.lineage(parent),
        iterations_left=max(0, observed.run.spec.generations - index),
        agents=agents,
        shown=[ShownAgent(index=i, edit_job=observed.generations[i].status.edit.finished_job) for i in sorted(shown)],
    )
    return Order(spec=observed.run.spec, prepared=observed.prepared, work=work)
