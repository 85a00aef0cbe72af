"""Has an agent's editor and the seed's each make children of the seed, and scores those on validation.

Each child is an Evaluation whose name is derived from the run, the editor and the child's number. So the command pays
for no child twice, and running it again cannot draw a luckier sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.agents.transplant import transplant
from hyperagents.api.base import BadInput
from hyperagents.api.evaluation import Evaluation, EvaluationSpec, NewChild
from hyperagents.api.generation import Generation
from hyperagents.api.rounds import TASK_AGENT
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spend import Spend
from hyperagents.archive.history import load_tree
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.archive.tree import BadTree
from hyperagents.client.editor_result import EditorsCompared, compare_editors
from hyperagents.client.evaluations import (
    Say,
    Unfinished,
    as_they_stand,
    carry_out,
    delete,
    new_evaluation,
    obstacle,
    require_engine,
)
from hyperagents.client.run import Run
from hyperagents.client.wording import money
from hyperagents.embedded.isolation import SandboxFlags
from hyperagents.inputs.manifest import Manifest
from hyperagents.reconcile.names import short_name
from hyperagents.search.policies import policy_of

LOOK = "editors"
# Children are asked for a few at a time, so that an interrupted command leaves little work behind.
FEWEST_AT_ONCE = 4


def evaluate_editor(
    run: Run, agent: int, children: int, flags: SandboxFlags, manifest: Manifest | None, say: Say
) -> EditorsCompared:
    """For a run in a folder, `manifest` supplies the Secrets."""
    require_engine(run, flags, manifest)
    plan, at_once = _Plan(agent, _domains(run)), max(FEWEST_AT_ONCE, run.spec.parallelism)
    run.read(_require_own_editor, agent)
    say(f"Agent {agent}'s editor and the seed's each make {children} children of the seed.")
    for done in (*range(at_once, children, at_once), children):
        while unfinished := [each for each in plan.evaluations(run, done) if not each.status.is_over]:
            run = carry_out(run, unfinished, flags, manifest, say)
            _require_finished(run, as_they_stand(run, unfinished))
        _require_seed_scored(run, found := plan.evaluations(run, done))
        say(f"{done} of {children} each, for {money(sum((each.status.spend for each in found), Spend()))} so far.")
    return run.read(compare_editors, agent, plan.evaluations(run, children))


@dataclass(frozen=True)
class _Plan:
    agent: int
    domains: Sequence[PreparedDomain]

    def evaluations(self, run: Run, children: int) -> list[Evaluation]:
        """The seed's, and those of this many children. A child's further domains wait for its first."""
        present = {each.name: each for each in run.objects.evaluations}

        def of(agent: int, domain: PreparedDomain, child: NewChild | None = None) -> Evaluation:
            spec = EvaluationSpec(
                run=run.name, generation=agent, domain=domain.name, splits=["validation"], child=child
            )
            stem = f"{run.name}-editor-{agent}-child-{child.number}" if child else f"{run.name}-editor-start"
            name = short_name(stem, run.objects.run.metadata.uid, spec.hashed())
            return present.get(name) or new_evaluation(run, name, LOOK, spec)

        found = [of(0, domain) for domain in self.domains]
        for number in range(1, children + 1):
            for agent in (self.agent, 0):
                found.append(first := of(agent, self.domains[0], NewChild(number=number)))
                if first.status.phase == "Succeeded":
                    found += [of(agent, each, NewChild(number=number, made_by=first.name)) for each in self.domains[1:]]
        return found


async def _require_own_editor(objects: RunObjects, store: Store, agent: int) -> None:
    prepared, lineage = objects.run.status.prepared, objects.lineage(agent)
    assert prepared
    if objects.agent(agent).status.outcome == "Broken":
        raise BadInput(f"agent {agent} is Broken, so its editor may not even start; name another agent")
    files, seed = await load_tree(store, lineage), await load_tree(store, lineage[:1])
    try:
        editor = transplant(files, seed, objects.run.spec, prepared.editor_paths).editor
    except BadTree as error:
        raise BadInput(f"agent {agent}'s editor does not fit among the seed's files: {error}; name another") from None
    if editor == seed:
        changed = [str(each.spec.index) for each in objects.generations if _changed_editor(each)]
        fix = f"name one that changed it, such as {', '.join(changed[-5:])}" if changed else "no agent has changed it"
        raise BadInput(f"agent {agent}'s editor is the seed's, so there is nothing to compare; {fix}")


def _changed_editor(agent: Generation) -> bool:
    return bool(agent.status.changed_meta_agent) and agent.status.outcome != "Broken"


def _domains(run: Run) -> list[PreparedDomain]:
    if not run.status.prepared:
        raise BadInput(f"{run.name} has no agents yet; wait until it has made some")
    if policy_of(run.spec).staged_round != TASK_AGENT:
        raise BadInput("--editor scores task agents, and this run scores only ensembles; name another run")
    if not (domains := [domain for domain in run.status.prepared.searched if domain.sizes["validation"] > 1]):
        raise BadInput(
            f"--editor scores children on validation, and {run.name} has no domain with two or more validation tasks;"
            " start a run whose data has a validation split"
        )
    return domains


def _require_finished(run: Run, evaluations: Sequence[Evaluation]) -> None:
    if stuck := next((each for each in evaluations if not each.status.is_over), None):
        why = obstacle(run, stuck) or f"{stuck.name} did not finish: {stuck.status.message or run.status.message}"
        kept = "What was made is kept: the same command goes on from there, and a lower --children reports on it"
        raise Unfinished(f"{why.removesuffix('.')}. {kept}")


def _require_seed_scored(run: Run, evaluations: Sequence[Evaluation]) -> None:
    if failed := [each for each in evaluations if not each.spec.child and each.status.phase == "Unscored"]:
        delete(run, failed)  # or the same command would never try again
        raise Unfinished(f"{str(obstacle(run, failed[0])).removesuffix('.')}. Run the same command again")
