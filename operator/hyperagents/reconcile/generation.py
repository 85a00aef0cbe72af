"""A Generation: its edit, then its stages, then its ensemble if the run has them, then its outcome."""

from dataclasses import dataclass

from hyperagents.api.base import Split
from hyperagents.api.evaluation import Evaluation, SplitScore, Window
from hyperagents.api.generation import Generation, GenerationStatus, Outcome
from hyperagents.api.progress import Reason
from hyperagents.api.records import AgentSummary, EditOrder, Order
from hyperagents.api.spend import Spend
from hyperagents.reconcile import names
from hyperagents.reconcile.attempts import advance
from hyperagents.reconcile.racing import estimate_if_behind
from hyperagents.reconcile.state import Action, Create, Observed, StartJob, status_change
from hyperagents.reconcile.work import is_being_scored
from hyperagents.search.stages import (
    SEARCH_SPLITS,
    best_on_train,
    failed_gate,
    has_stage,
    score_so_far,
    selection_score,
    stage_tasks,
)

# How many agents' full records a meta agent gets.
SHOWN_ANCESTORS, SHOWN_BEST, SHOWN_NEWEST = 4, 2, 2

Scores = dict[str, dict[Split, SplitScore]]
Next = tuple[GenerationStatus, list[Action]]


@dataclass(frozen=True)
class _Ending:
    outcome: Outcome
    message: str = ""
    estimate: float | None = None


def reconcile_generation(generation: Generation, observed: Observed) -> list[Action]:
    status, actions = (_evaluate if generation.status.commit else _edit)(generation, observed)
    if status.outcome and not status.finished_at:
        status = status.but(finished_at=observed.now.replace(microsecond=0))
    return status_change(generation, status) + actions


def _done(status: GenerationStatus, outcome: Outcome, message: str) -> Next:
    return status.but(phase="Done", outcome=outcome, message=message), []


def _edit(generation: Generation, observed: Observed) -> Next:
    status, parent = generation.status, generation.spec.parent
    if parent is None:
        return status.but(
            phase="Evaluating", commit=observed.prepared.seed_commit, tree=observed.prepared.seed_tree
        ), []
    job = names.edit_job(generation, status.edit.attempt)
    step = advance(status.edit, job, observed)
    status = status.but(phase="Editing", edit=step.progress, spend=step.progress.spend, message=step.message)
    if step.result and (edit := step.result.edit):
        status = status.but(commit=edit.commit, tree=edit.tree, changed_meta_agent=edit.changed_meta_agent)
        return _done(status, edit.outcome, edit.message) if edit.outcome else (status.but(phase="Evaluating"), [])
    if step.exhausted:
        return _done(status, "Unscored", step.message)
    return status, [StartJob(job, edit_order(generation.spec.index, parent, observed))] if step.start else []


def _evaluate(generation: Generation, observed: Observed) -> Next:
    """One step at a time, each written to the status before the next."""
    status = generation.status
    if not status.outcome and (ending := _ending(generation, observed)):
        return _finish(generation, ending, observed)
    wanted = next_stage(generation, observed)
    scores = _gather(wanted, status.domains, status, f"stage {status.stages + 1}", observed)
    if not isinstance(scores, dict):
        if status.outcome and scores[0].outcome == "Unscored":  # a further batch was lost, and what it has stands
            return status.but(outcome="StoppedEarly", message=scores[0].message), []
        return scores
    status = status.but(stages=status.stages + 1, domains=scores, spend=status.spend + _spend(wanted, observed))
    if status.outcome and (ending := _ending(generation.but(status=status), observed)):
        return _finish(generation.but(status=status), ending, observed)
    return status, []


def _ending(generation: Generation, observed: Observed) -> _Ending | None:
    """Why the stages that it has finished are its last, if they are."""
    domains, status, number = observed.prepared.searched, generation.status, generation.status.stages
    if not has_stage(domains, number):
        return _Ending("Scored")
    if not number or is_being_scored(generation, observed):
        return None
    if reason := next(
        filter(None, (failed_gate(d, number - 1, status.domains[d.name]["train"]) for d in domains)), None
    ):
        return _Ending("StoppedEarly", reason)
    met = sum(splits["train"].scored for splits in status.domains.values())
    if (estimate := estimate_if_behind(generation.spec.index, status, observed)) is not None:
        return _Ending(
            "StoppedEarly", f"it is behind the leaders on {met} train tasks; its score is an estimate", estimate
        )
    if observed.run.spec.search.parent_selection.type == "Clade":
        return _Ending("Scored", f"on {met} train tasks so far")
    return None


def _finish(generation: Generation, ending: _Ending, observed: Observed) -> Next:
    domains, search, status = observed.prepared.searched, observed.run.spec.search, generation.status
    if search.ensemble and not search.ensemble_only:
        if status.members is None:
            own = generation.but(status=status.but(outcome=ending.outcome))
            agents = [AgentSummary.of(each) for each in (*observed.generations.values(), own)]
            return status.but(
                members=[each.index for each in best_on_train(domains, agents, search.ensemble.members)]
            ), []
        scores = _gather(wanted := _ensemble(generation, observed), {}, status, "its ensemble", observed)
        if not isinstance(scores, dict):
            return scores
        status = status.but(ensemble=scores, spend=status.spend + _spend(wanted, observed))
    if (score := ending.estimate) is None:
        whole = selection_score(domains, status.domains, status.ensemble)
        score = score_so_far(domains, status.domains) if search.is_frugal else whole
    return _done(status.but(score=score), ending.outcome, ending.message)


def _gather(
    wanted: list[Evaluation], before: Scores, status: GenerationStatus, doing: str, observed: Observed
) -> Scores | Next:
    """The scores with these Evaluations' results added, if all have succeeded. Otherwise what comes next."""
    found = [observed.evaluations[each.name] for each in wanted if each.name in observed.evaluations]
    found = [evaluation for evaluation in found if observed.owns(evaluation)]
    if len(found) < len(wanted):
        return status, [Create(each) for each in wanted if each.name not in {f.name for f in found}]
    for shard in (shard for evaluation in found for shard in evaluation.status.shards):
        if shard.problem and shard.problem.reason is Reason.SEED_BROKEN:
            return _done(status, "Broken", shard.problem.message)
    message = next((evaluation.status.message for evaluation in found if evaluation.status.message), "")
    if not all(evaluation.status.is_over for evaluation in found):
        return status.but(message=message or doing), []
    if any(evaluation.status.phase == "Unscored" for evaluation in found):
        return _done(status, "Unscored", message)
    scores = {name: dict(splits) for name, splits in before.items()}
    for evaluation in found:
        totals = scores.setdefault(evaluation.spec.domain, {})
        for split, result in evaluation.status.splits.items():
            totals[split] = totals.get(split, SplitScore()) + result
    return scores


def _spend(finished: list[Evaluation], observed: Observed) -> Spend:
    return sum((shard.spend for each in finished for shard in observed.evaluations[each.name].status.shards), Spend())


def next_stage(generation: Generation, observed: Observed) -> list[Evaluation]:
    run, index, number = observed.run, generation.spec.index, generation.status.stages
    return [
        names.new_evaluation(run, index, d.name, names.stage(number), *tasks, ensemble=run.spec.search.ensemble_only)
        for d in observed.prepared.searched
        if (tasks := stage_tasks(d, number))[0]
    ]


def _ensemble(generation: Generation, observed: Observed) -> list[Evaluation]:
    return [
        names.new_evaluation(
            observed.run,
            generation.spec.index,
            domain.name,
            "ensemble",
            [split for split in SEARCH_SPLITS if domain.sizes[split]],
            Window(count=domain.stages[-1].tasks),
            ensemble=True,
        )
        for domain in observed.prepared.searched
    ]


def edit_order(index: int, parent: int, observed: Observed) -> Order:
    spec = observed.run.spec
    agents = [AgentSummary.of(agent) for _, agent in sorted(observed.generations.items()) if agent.status.outcome]
    shown = {ancestor.spec.index for ancestor in observed.ancestry(parent)[-SHOWN_ANCESTORS:]}
    best = best_on_train(observed.prepared.searched, agents, SHOWN_BEST)
    shown |= {agent.index for agent in best + agents[-SHOWN_NEWEST:]}
    if spec.search.parent_selection.type == "Latest":  # the ablation has no archive to learn from either
        agents, shown = [agent for agent in agents if agent.index == parent], {parent}
    work = EditOrder(
        index=index,
        parent=parent,
        lineage=observed.lineage(parent),
        iterations_left=max(0, spec.generations - index),
        agents=[agent if agent.index in shown else agent.but(commit=None) for agent in agents],
        shown={each: observed.generations[each].status.edit.finished_job for each in sorted(shown)},
    )
    return Order(spec=spec, prepared=observed.prepared, work=work)
