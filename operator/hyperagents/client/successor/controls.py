"""Fits the verdict's controls to a successor's model and data. With one that cannot run, no gain is convincing."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.controls import Control, ControlType
from hyperagents.api.progress import Blocked
from hyperagents.api.spec import DomainSpec, RunSpec
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.client.run import Run
from hyperagents.client.successor.request import Say
from hyperagents.domain import Task
from hyperagents.domain.registry import make_domain
from hyperagents.gateway.providers.unsent import will_drop_temperature
from hyperagents.inputs.init.traces import TRACES, USUAL_CONTROLS
from hyperagents.trials.controls import why_inapplicable
from hyperagents.verdict.controls import why_no_vote


def for_new_model(spec: RunSpec, earlier: Run, say: Say) -> RunSpec:
    assert earlier.status.prepared
    before, now = _why_no_vote(earlier.spec), _why_no_vote(spec)
    if now and not before:
        return _without(spec, "Vote", now, say)
    if before and not now and all(each.takes_one_answer for each in earlier.status.prepared.domains):
        return _with(spec, "Vote", say)
    return spec


def for_new_traces(spec: RunSpec, earlier: Run, data: Path, say: Say) -> RunSpec:
    """New traces may bring the first tools, or the first approved replies."""
    asked = spec.domains[0]
    if len(spec.domains) > 1 or (asked.type or asked.name) != TRACES or asked.code:
        return spec
    try:
        domain = make_domain(asked, None, "spec.domains[0]")
        train = domain.load(data, asked.split_seed).splits["train"]
    except BadInput:  # a few new traces need not make a run by themselves
        return spec
    if why := why_inapplicable("Vote", domain, train):
        for type in USUAL_CONTROLS:
            spec = _without(spec, type, why, say)
    elif not _has(spec, "FewShot") and not why_inapplicable("FewShot", domain, train):
        with suppress(BadInput, Blocked):  # a schedule on a cluster may not read the archive
            if (known := earlier.read(_train_tasks, asked)) and why_inapplicable("FewShot", domain, known):
                return _with(spec, "FewShot", say)
    return spec


async def _train_tasks(objects: RunObjects, store: Store, asked: DomainSpec) -> Sequence[Task]:
    """None of a domain whose tasks take more than one answer, since those stay in the data."""
    assert objects.run.status.prepared
    domain = objects.run.status.prepared.domain(asked.name)
    count = domain.sizes["train"] if domain.takes_one_answer else 0
    return list((await read_tasks(store, domain, "train", range(count))).values())


def _why_no_vote(spec: RunSpec) -> str | None:
    models = (spec.models[domain.model] for domain in spec.domains)
    return next(
        filter(None, (why_no_vote(each, drops_temperature=will_drop_temperature(each)) for each in models)), None
    )


def _has(spec: RunSpec, type: ControlType) -> bool:
    return any(each.type == type for each in spec.verdict.controls)


def _with(spec: RunSpec, type: ControlType, say: Say) -> RunSpec:
    if _has(spec, type):
        return spec
    say(f"The control {type} can run now, and is added.")
    return spec.but(verdict=spec.verdict.but(controls=[*spec.verdict.controls, Control(type=type)]))


def _without(spec: RunSpec, type: ControlType, why: str, say: Say) -> RunSpec:
    if _has(spec, type):
        say(f"The control {type} is dropped: {why}.")
    return spec.but(verdict=spec.verdict.but(controls=[each for each in spec.verdict.controls if each.type != type]))
