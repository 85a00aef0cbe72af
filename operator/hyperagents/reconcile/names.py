"""Derived names and objects, so that repeating a create is harmless."""

import hashlib
import json

from hyperagents.api.base import PURPOSE_LABEL, RUN_LABEL, Metadata
from hyperagents.api.evaluation import Evaluation, EvaluationSpec
from hyperagents.api.generation import Generation, GenerationSpec
from hyperagents.api.rounds import Purpose
from hyperagents.api.run import EvolutionRun


def short_name(stem: str, *identity: object) -> str:
    """A DNS label of 52 characters at most, which leaves room for what Kubernetes appends."""
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return f"{stem.replace('.', '-')[:43].rstrip('-')}-{digest[:8]}"


def prepare_job(run: EvolutionRun, attempt: int) -> str:
    # The name changes with the spec, so a result for an earlier spec is never used.
    return f"{short_name(f'{run.name}-prepare', run.metadata.uid, run.spec.prepared_part())}-{attempt}"


def select_job(run: EvolutionRun, index: int, attempt: int) -> str:
    return f"{short_name(f'{run.name}-{index}-select', run.metadata.uid, index)}-{attempt}"


def edit_job(owner: Generation | Evaluation, attempt: int) -> str:
    return f"{short_name(f'{owner.name}-edit', owner.metadata.uid)}-{attempt}"


def shard_job(evaluation: Evaluation, shard: int, attempt: int) -> str:
    return f"{short_name(evaluation.name, evaluation.metadata.uid, shard)}-{attempt}"


def child_metadata(run: EvolutionRun, name: str) -> Metadata:
    labels = {RUN_LABEL: run.name}
    return Metadata(name=name, namespace=run.metadata.namespace, labels=labels, owner_references=[run.as_owner()])


def new_generation(run: EvolutionRun, spec: GenerationSpec) -> Generation:
    if (prepared := run.status.prepared) and prepared.inheritance:
        origin = spec.inherited if spec.index else prepared.inheritance.seed
        spec = spec.but(number=prepared.number_of(spec.index), inherited=origin)
    return Generation(metadata=child_metadata(run, f"{run.name}-{spec.index}"), spec=spec.but(run=run.name))


def stage(number: int) -> str:
    return f"stage{number + 1}"


def evaluation_name(run_name: str, index: int, domain: str, step: str) -> str:
    return f"{run_name}-{index}-{domain.replace('_', '.')}-{step}"


def evaluation_metadata(run: EvolutionRun, name: str, purpose: Purpose) -> Metadata:
    metadata = child_metadata(run, name)
    return metadata.but(labels=metadata.labels | {PURPOSE_LABEL: purpose})


def new_evaluation(run: EvolutionRun, step: str, spec: EvaluationSpec, purpose: Purpose = "search") -> Evaluation:
    name = evaluation_name(run.name, spec.on_behalf_of, spec.domain, step)
    return Evaluation(metadata=evaluation_metadata(run, name, purpose), spec=spec.but(run=run.name))
