"""Scores an archived agent afresh, beside the seed: again, on new data, or with another model."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hyperagents.api.base import GROUP, LOOK_LABEL, RUN_LABEL, BadInput, Metadata, Split
from hyperagents.api.errors import did_you_mean, parse
from hyperagents.api.evaluation import Evaluation, EvaluationSpec, NewData
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spend import Spend
from hyperagents.api.verdict import Comparison, DomainVerdict
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.archive.trials import list_trials, require_graded
from hyperagents.client.cluster.kubectl import Kubectl
from hyperagents.client.embedded import evaluate_in_folder
from hyperagents.client.follow import PAUSE_SECONDS
from hyperagents.client.locate import InCluster
from hyperagents.client.new_data import add_data
from hyperagents.client.run import Run, load_from
from hyperagents.embedded.isolation import SandboxFlags
from hyperagents.inputs.manifest import Manifest
from hyperagents.reconcile.attempts import current_problem
from hyperagents.reconcile.names import short_name
from hyperagents.search.policies import policy_of
from hyperagents.verdict.comparison import Match, Tries, compare
from hyperagents.verdict.doubts import Case, has_answers_in_words, of_the_scores
from hyperagents.verdict.inheritance import left_out_in_words

Say = Callable[[str], None]


@dataclass(frozen=True)
class Asked:
    agent: int
    domain: str | None = None
    split: Split | None = None
    data: Path | None = None
    model: str | None = None
    repeats: int = 1


class Evaluated(Comparison):
    """`best` is the agent that was asked for."""

    generation: int
    split: Split | None
    """None for new data."""
    model: str | None
    repeats: int
    domains: list[DomainVerdict]
    cautions: list[str]
    spend: Spend
    test_looks: int
    evaluations: list[str]


class Unfinished(Exception):
    """The evaluation could not finish. The message says why."""


def evaluate(run: Run, asked: Asked, flags: SandboxFlags, manifest: Manifest | None, say: Say) -> Evaluated:
    """Scores the agent beside the seed. For a run in a folder, `manifest` supplies the Secrets."""
    location = run.location
    if isinstance(location, InCluster):
        if manifest or flags != SandboxFlags():
            raise BadInput("--manifest, --no-sandbox and --rootfs are for a run in a folder; leave them out")
    elif not isinstance(location.location, Path):
        raise BadInput("nothing runs on an archive in a bucket; `hyperagents restore` it, and give the run's name")
    elif run.status.phase != "Succeeded" or not run.objects.run.is_over:
        fix = "finish it with `hyperagents run`, if need be with spec.generations lowered"
        raise BadInput(f"{run.name} has work left, and scoring here would resume its search; {fix}")
    wanted = _evaluations(run, _specs(run, asked, say))
    say(f"Scoring {f'agent {asked.agent} and ' if asked.agent else ''}the seed: {', '.join(e.name for e in wanted)}")
    if isinstance(location, InCluster):
        run = _on_cluster(location, wanted, say)
    else:
        run = evaluate_in_folder(run, wanted, flags, manifest, say)
    found = _as_they_stand(run, wanted)
    if why := next(filter(None, (_obstacle(run, each) for each in found)), None):
        raise Unfinished(f"{why.removesuffix('.')}. {_tidy_up(run, found)}")
    return run.read(_compare, found, asked)


def _specs(run: Run, asked: Asked, say: Say) -> list[EvaluationSpec]:
    run.objects.lineage(asked.agent)
    if asked.data and asked.split:
        raise BadInput("--data scores all of the file's tasks, so it takes no --split; leave one out")
    domains, split = _domains(run, asked), asked.split or "test"
    data: NewData | None = run.read(add_data, domains[0], asked.data, asked.agent, say) if asked.data else None
    policy, specs = policy_of(run.spec), []
    for domain in domains:
        for index in sorted({0, asked.agent}):
            round = policy.round_on_test(domain, run.objects.agent(index).status)
            fields = {
                "run": run.name,
                "generation": index,
                "domain": domain.name,
                "splits": [split],
                "data": data and data.wire(),
            }
            fields |= {"model": asked.model, "repeats": asked.repeats, "ensemble": round.has_members}
            specs.append(
                parse(EvaluationSpec, {name: each for name, each in fields.items() if each is not None}, "eval")
            )
    return specs


def _domains(run: Run, asked: Asked) -> list[PreparedDomain]:
    assert run.status.prepared
    domains, split = run.status.prepared.domains, asked.split or "test"
    names = [domain.name for domain in domains]
    if asked.domain and asked.domain not in names:
        raise BadInput(f"--domain: the run has no domain {asked.domain!r}; {did_you_mean(asked.domain, names)}")
    domains = [domain for domain in domains if asked.domain in (None, domain.name)]
    if asked.data and len(domains) > 1:
        raise BadInput(f"--data: the run has several domains; name one of {', '.join(names)} with --domain")
    if not (domains := [domain for domain in domains if asked.data or domain.sizes[split]]):
        raise BadInput(f"there is no {split} split to score; give --data, or another --split")
    return domains


def _evaluations(run: Run, specs: Sequence[EvaluationSpec]) -> list[Evaluation]:
    """The Evaluations to run. If the same command left some unfinished, they are reused, so nothing is paid twice."""
    by_look: dict[str, list[Evaluation]] = {}
    for each in run.objects.evaluations:
        if look := each.metadata.labels.get(LOOK_LABEL):
            by_look.setdefault(look, []).append(each)
    for earlier in by_look.values():
        is_same = sorted(each.spec.hashed() for each in earlier) == sorted(spec.hashed() for spec in specs)
        if is_same and not all(each.status.is_over for each in earlier):
            return earlier
    look = secrets.token_hex(4)

    def metadata(spec: EvaluationSpec) -> Metadata:
        name = short_name(f"{run.name}-eval-{spec.generation}-{spec.domain.replace('_', '-')}", look, spec.hashed())
        labels = {RUN_LABEL: run.name, LOOK_LABEL: look}
        return Metadata(name=name, namespace=run.objects.run.metadata.namespace, labels=labels)

    return [Evaluation(metadata=metadata(spec), spec=spec) for spec in specs]


def _on_cluster(location: InCluster, wanted: Sequence[Evaluation], say: Say) -> Run:
    documents = [
        each.wire() | {"metadata": {"name": each.name, "labels": each.metadata.labels}, "status": {}}
        for each in wanted
        if not each.metadata.uid
    ]
    if documents:
        Kubectl(location.namespace).send("create", documents)
    said = set[str]()
    while True:
        run = load_from(location)
        found = _as_they_stand(run, wanted)
        if all(each.status.is_over or _obstacle(run, each) for each in found):
            return run
        for message in {each.status.message for each in found if each.status.message} - said:
            said.add(message)
            say(f"Waiting: {message}")
        time.sleep(PAUSE_SECONDS)


def _as_they_stand(run: Run, wanted: Sequence[Evaluation]) -> list[Evaluation]:
    present = {each.name: each for each in run.objects.evaluations}
    if gone := [each.name for each in wanted if each.name not in present]:
        raise Unfinished(f"the Evaluation {gone[0]} was deleted; run the command again")
    return [present[each.name] for each in wanted]


def _obstacle(run: Run, evaluation: Evaluation) -> str | None:
    status, who = evaluation.status, f"agent {evaluation.spec.generation} was not scored"
    if status.phase == "Succeeded":
        return None
    if run.spec.suspend or run.status.phase == "Failed":
        return f"{who}: the run is {run.status.phase}: {run.status.message}"
    problems = filter(None, (current_problem(shard, run.objects.run) for shard in status.shards))
    lasting = next((problem.message for problem in problems if not problem.reason.is_transient), None)
    is_stuck = status.is_over or run.has_engine() is False or (status.phase == "Pending" and status.message)
    return f"{who}: {lasting or status.message}" if lasting or is_stuck else None


def _tidy_up(run: Run, found: Sequence[Evaluation]) -> str:
    """Deletes Evaluations that never began, as with a misspelt model, or they would be retried for ever."""
    if run.read(_have_trials, found):
        return "What was scored is kept, and the same command goes on from there"
    if isinstance(location := run.location, InCluster):
        Kubectl(location.namespace).call("delete", f"evaluations.{GROUP}", *(each.name for each in found))
    else:
        for each in found:
            Path(location.location, layout.record(each)).unlink()
    return "Nothing was scored"


async def _have_trials(objects: RunObjects, store: Store, found: Sequence[Evaluation]) -> bool:
    firsts = (each.series(objects.lineage(each.spec.generation)[-1], each.spec.splits[0])[0] for each in found)
    return any([await list_trials(store, series) for series in firsts])


async def _compare(objects: RunObjects, store: Store, found: Sequence[Evaluation], asked: Asked) -> Evaluated:
    prepared, split = objects.run.status.prepared, found[0].spec.splits[0]
    assert prepared
    tries: dict[tuple[int, str], Tries] = {}
    for each in found:
        index, domain = each.spec.generation, prepared.domain(each.spec.domain)
        positions, series = each.positions(split, domain.sizes[split]), each.series(objects.lineage(index)[-1], split)
        tries[index, domain.name] = [await require_graded(store, one, positions) for one in series]
    own = {each.spec.domain: each.round for each in found if each.spec.generation == asked.agent}
    matches = [Match(name, prepared.domain(name).weight, tries[0, name], tries[asked.agent, name]) for name in own]
    case = Case(asked.agent, matches, has_answers_in_words=has_answers_in_words(map(prepared.domain, own)))
    cautions = of_the_scores(case)
    if (data := found[0].spec.data) and data.learned:
        cautions.insert(0, left_out_in_words(data.learned, data.learned + data.tasks))
    if split != "test":
        cautions.append(f"the search used the {split} split, so its scores flatter the agents that it favoured")
    return Evaluated(
        **dict(case.overall),
        generation=asked.agent,
        split=None if asked.data else split,
        model=asked.model,
        repeats=asked.repeats,
        domains=[DomainVerdict(name=m.domain, **dict(compare([m]))).in_round(own[m.domain]) for m in matches],
        cautions=cautions,
        spend=sum((shard.spend for each in found for shard in each.status.shards), Spend()),
        test_looks=objects.run.status.looks.count,
        evaluations=[each.name for each in found],
    )
