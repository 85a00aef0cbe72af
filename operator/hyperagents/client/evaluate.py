"""Scores an archived agent afresh, beside the seed: again, on new data, or with another model."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hyperagents.api.base import LOOK_LABEL, BadInput, Split
from hyperagents.api.errors import did_you_mean, parse
from hyperagents.api.evaluation import Evaluation, EvaluationSpec, NewData
from hyperagents.api.judges import SECOND_JUDGE
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spend import Spend
from hyperagents.api.verdict import Comparison, DomainVerdict
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.archive.trials import list_trials, require_graded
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
from hyperagents.client.new_data import add_data
from hyperagents.client.run import Run
from hyperagents.embedded.isolation import SandboxFlags
from hyperagents.inputs.manifest import Manifest
from hyperagents.reconcile.names import short_name
from hyperagents.search.policies import policy_of
from hyperagents.verdict.comparison import Match, Tries, compare
from hyperagents.verdict.doubts import Case, has_answers_in_words, of_the_scores
from hyperagents.verdict.inheritance import left_out_in_words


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


def evaluate(run: Run, asked: Asked, flags: SandboxFlags, manifest: Manifest | None, say: Say) -> Evaluated:
    """Scores the agent beside the seed. For a run in a folder, `manifest` supplies the Secrets."""
    require_engine(run, flags, manifest)
    wanted = _evaluations(run, _specs(run, asked, say))
    say(f"Scoring {f'agent {asked.agent} and ' if asked.agent else ''}the seed: {', '.join(e.name for e in wanted)}")
    run = carry_out(run, wanted, flags, manifest, say)
    found = as_they_stand(run, wanted)
    if why := next(filter(None, (obstacle(run, each) for each in found)), None):
        raise Unfinished(f"{why.removesuffix('.')}. {_tidy_up(run, found)}")
    return run.read(_compare, found, asked)


def _specs(run: Run, asked: Asked, say: Say) -> list[EvaluationSpec]:
    run.objects.lineage(asked.agent)
    if asked.model == SECOND_JUDGE:
        raise BadInput(f"--model: only the verdict may use {SECOND_JUDGE}; name another model")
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

    def name(spec: EvaluationSpec) -> str:
        return short_name(f"{run.name}-eval-{spec.generation}-{spec.domain.replace('_', '-')}", look, spec.hashed())

    return [new_evaluation(run, name(spec), look, spec) for spec in specs]


def _tidy_up(run: Run, found: Sequence[Evaluation]) -> str:
    """Deletes Evaluations that never began, as with a misspelt model, or they would be retried for ever."""
    if run.read(_have_trials, found):
        return "What was scored is kept, and the same command goes on from there"
    delete(run, found)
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
    if SECOND_JUDGE in objects.run.spec.models:
        cautions.append("the search's own judge graded these answers, and not the second judge as in the verdict")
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
        spend=sum((each.status.spend for each in found), Spend()),
        test_looks=objects.run.status.looks.count,
        evaluations=[each.name for each in found],
    )
