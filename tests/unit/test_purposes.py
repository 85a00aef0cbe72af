"""An Evaluation's purpose and round, which name its trials in the archive."""

import pytest

from hyperagents.api.base import PURPOSE_LABEL
from hyperagents.api.controls import ControlRun
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.rounds import Round

OWNER = {"apiVersion": "hyperagents.dev/v1alpha1", "kind": "EvolutionRun", "name": "r", "uid": "r", "controller": True}
VOTE = ControlRun(name="vote", type="Vote", samples=3)
TEST = {"splits": ["test"]}


def an_evaluation(label, spec, owners):
    metadata = {
        "name": "mine",
        "uid": "u1",
        "ownerReferences": owners,
        "labels": {PURPOSE_LABEL: label} if label else {},
    }
    usual = {"run": "r", "generation": 0, "domain": "parity", "splits": ["train"]}
    return Evaluation.model_validate({"metadata": metadata, "spec": usual | spec})


@pytest.mark.parametrize("has_label", [True, False], ids=["labelled", "format 1"])
@pytest.mark.parametrize(
    ("spec", "purpose", "round"),
    [
        ({}, "search", Round("search")),
        ({"screens": 2}, "search", Round("screen")),
        ({"ensemble": True}, "search", Round("ensemble", "ensemble")),
        (TEST, "verdict", Round("search")),
        (TEST | {"ensemble": True}, "verdict", Round("ensemble", "ensemble")),
        (TEST | {"control": VOTE}, "control", Round(f"control-{VOTE.hashed()}", control="vote")),
    ],
)
def test_a_runs_own_evaluation_resolves_the_same_in_every_format(spec, purpose, round, has_label):
    evaluation = an_evaluation(has_label and purpose, spec, [OWNER])
    assert (evaluation.purpose, evaluation.round) == (purpose, round)


@pytest.mark.parametrize("spec", [{}, TEST, {"screens": 2}, {"ensemble": True}, {"control": VOTE}])
def test_a_users_evaluation_never_writes_into_the_runs_rounds(spec):
    evaluation = an_evaluation("verdict", spec, [])
    assert (evaluation.purpose, evaluation.round.name, evaluation.round.evaluation) == ("evaluation", "u1", "mine")
