"""Counts the looks at a run's test split."""

from hyperagents.api.base import LOOK_LABEL
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.run import TestLooks
from hyperagents.reconcile.state import Observed


def is_users_look(evaluation: Evaluation, observed: Observed) -> bool:
    return _is_users_look(evaluation, observed.run.metadata.uid)


def _is_users_look(evaluation: Evaluation, run_uid: str) -> bool:
    return evaluation.spec.looks_at_test and evaluation.owner_uid != run_uid and evaluation.status.phase != "Pending"


def look_of(evaluation: Evaluation) -> str:
    shared = evaluation.metadata.labels.get(LOOK_LABEL)
    return f"look-{shared}" if shared else evaluation.metadata.uid


def count_looks(observed: Observed, to_test: int | None = None, children: int = 0) -> TestLooks:
    """Counts each look once, before it is taken. Deleting an Evaluation does not lower the count.

    If a verdict is due, `to_test` is the best agent and `children` is the number of finished children.
    """
    run, before = observed.run, observed.run.status.looks
    tested = {look for look in before.counted if look.startswith("verdict-")}
    looks = set(map(look_of, observed.inventory.evaluations_where(_is_users_look, run.metadata.uid)))
    if to_test is not None and any(domain.sizes["test"] for domain in observed.prepared.domains):
        look = _look_at(to_test, run.spec.verdict.repeats, observed)
        looks.add(look)
        if verdict := run.status.verdict:  # it also tested the seed, and 0.2.0 counted it under another name
            tested |= {_look_at(agent, verdict.repeats, observed) for agent in (0, verdict.generation)}
        if _name_in_0_2_0(children, observed) in tested:
            tested.add(look)
    return TestLooks(count=before.count + len(looks - tested - set(before.counted)), counted=sorted(looks | tested))


def _look_at(agent: int, repeats: int, observed: Observed) -> str:
    """Names a verdict's look. A later verdict on the same task agent has the same name, even with other controls."""
    tested = observed.generations[agent].task_agent if agent in observed.generations else agent
    return f"verdict-agent{tested}{_settings(repeats, observed)}"


def _name_in_0_2_0(children: int, observed: Observed) -> str:
    look = f"verdict-{children}{_settings(observed.run.spec.verdict.repeats, observed)}"
    return f"{look}-q{len(ruled_out)}.{sum(ruled_out)}" if (ruled_out := observed.quarantined) else look


def _settings(repeats: int, observed: Observed) -> str:
    revision = observed.prepared.revision
    return (f"-{revision}" if revision else "") + (f"-x{repeats}" if repeats > 1 else "")
