"""Fixing a run in place.

The prepare Job reads the sources again. If it finds a new seed or grader it raises `prepared.revision`, and every
agent and Evaluation is then scored again. Stored answers are reused, so only grading is repeated.
"""

from collections.abc import Sequence
from datetime import timedelta

from hyperagents.api.evaluation import Evaluation, EvaluationStatus
from hyperagents.api.generation import Generation, GenerationStatus
from hyperagents.api.progress import JobProgress, Reason
from hyperagents.api.run import Prepared, RunStatus
from hyperagents.reconcile.state import Action, Observed, status_change
from hyperagents.reconcile.work import open_evaluations

# A changed ConfigMap or branch may fix these problems, but sends no event. So the sources are polled.
FIXED_IN_SOURCES = (Reason.GRADER_FAILED, Reason.SEED_FAILING, Reason.SANDBOX_UNFIT)
READ_AGAIN_AFTER = timedelta(seconds=60)


def preparing_again(status: RunStatus) -> RunStatus:
    return status.but(prepare=JobProgress(attempt=status.prepare.attempt + 1))


def with_prepared(status: RunStatus, prepared: Prepared, observed: Observed) -> RunStatus:
    before, seed = status.prepared, observed.generations.get(0)
    if before and seed and seed.status.outcome == "Broken":  # a new image may be all that it needed
        prepared = prepared.but(revision=before.revision + 1)
    if before and before.revision != prepared.revision:
        status = status.but(best=None, verdict=None)
    inherited = (prepared.inherited_looks or 0) - ((before.inherited_looks or 0) if before else 0)
    status = status.but(looks=status.looks.but(count=status.looks.count + inherited))
    return status.but(prepared=prepared, prepared_at=observed.now.replace(microsecond=0))


def outdated_agents(observed: Observed) -> Sequence[Generation]:
    return observed.inventory.agents_where(_must_start_over, observed.prepared.revision)


def _must_start_over(agent: Generation, revision: int) -> bool:
    status = agent.status
    return status.revision != revision and bool(status.commit) and not (agent.spec.index and status.outcome == "Broken")


def start_over(agent: Generation, observed: Observed) -> list[Action]:
    status = agent.status.without_scores().but(revision=observed.prepared.revision)
    return status_change(agent, status if agent.spec.index else with_seeds_files(status, observed.prepared))


def with_seeds_files(status: GenerationStatus, prepared: Prepared) -> GenerationStatus:
    return status.but(
        commit=prepared.seed_commit,
        tree=prepared.seed_tree,
        task_files=prepared.seed_task_files,
        editor=prepared.seed_editor,
    )


def is_outdated(evaluation: Evaluation, observed: Observed) -> bool:
    return _is_outdated(evaluation, observed.prepared.revision)


def _is_outdated(evaluation: Evaluation, revision: int) -> bool:
    """A draft is never graded again, since only its edit wanted the result."""
    return bool(evaluation.status.shards) and evaluation.status.revision != revision and not evaluation.spec.draft


def _agent_if_outdated(evaluation: Evaluation, revision: int) -> list[int]:
    return [evaluation.spec.generation] if _is_outdated(evaluation, revision) else []


def _must_reopen(evaluation: Evaluation, agents: list[Generation], revision: int) -> bool:
    return _is_outdated(evaluation, revision) and any(agent.status.outcome != "Broken" for agent in agents)


def reopen_evaluations(observed: Observed) -> list[Action]:
    """Reopens outdated Evaluations. Finished ones go a few at a time, so that their Jobs do not all start at once."""
    revision = observed.prepared.revision
    outdated = observed.inventory.evaluations_where(_must_reopen, revision, related=_agent_if_outdated)
    if not outdated:
        return []
    busy = sum(not any(shard.problem for shard in each.status.shards) for each in open_evaluations(observed))
    finished = sorted(
        (each for each in outdated if each.status.is_over), key=lambda each: (each.spec.generation, each.name)
    )
    chosen = [each for each in outdated if not each.status.is_over] + finished[
        : max(0, 1 + observed.run.spec.parallelism - busy)
    ]
    return [action for each in chosen for action in status_change(each, _reopened(each.status, observed))]


def _reopened(status: EvaluationStatus, observed: Observed) -> EvaluationStatus:
    shards = [JobProgress(attempt=shard.attempt + 1) for shard in status.shards]
    return status.afresh(phase="Running", shards=shards, revision=observed.prepared.revision)
