"""Drafts in the driver and in the gateway."""

from datetime import timedelta

import pytest

from hyperagents.api.evaluation import DraftSpec, EvaluationSpec
from hyperagents.api.limits import Limits
from hyperagents.api.progress import Blocked, Reason
from hyperagents.archive import layout
from hyperagents.gateway.protocol import Payer
from hyperagents.reconcile.state import JobState
from hyperagents.records.draft import DraftRequest
from support.gateway import open_account
from support.manifests import evaluation
from support.world import World

DRAFT = DraftSpec(child=1, commit="draft", positions=[2, 5, 11])


def world_with_a_draft(**spec):
    """Returns it with the Jobs of the edit and of the draft."""
    world = World(search={"drafts": {}}, maxJobs=1, **spec)
    while not (world.running and world.orders[world.running[0]].work.type == "edit"):
        world.play(rounds=1)
    (edit,) = world.running
    asked = EvaluationSpec(run="run", generation=0, domain="parity", splits=["train"], draft=DRAFT)
    world.files[layout.draft_request(edit)] = DraftRequest(evaluations={"draft": asked}).encode()
    world.reconcile()
    (draft,) = set(world.running) - {edit}
    return world, edit, draft


def test_a_draft_runs_in_its_edits_place_and_counts_in_no_score():
    world, _, draft = world_with_a_draft(generations=2, parallelism=2)
    work = world.orders[draft].work
    assert (work.agent, work.lineage, work.only, work.round, work.purpose) == (
        1,
        ["0", "draft"],
        [2, 5, 11],
        "draft",
        "draft",
    )
    assert world.evaluations["draft"].status.phase == "Running"
    world.end(draft)
    world.reconcile()
    assert (world.evaluations["draft"].status.phase, len(world.running)) == ("Succeeded", 1)
    plain = World(generations=2, parallelism=2, maxJobs=1).play()
    assert [g.status.domains for g in world.play().generations.values()] == [
        g.status.domains for g in plain.generations.values()
    ]


def test_a_draft_whose_job_gets_no_pod_is_pending():
    world, _, draft = world_with_a_draft()
    world.jobs[draft] = JobState()
    world.reconcile()
    assert world.evaluations["draft"].status.phase == "Pending"


@pytest.mark.parametrize("how", ["the edit ends", "the edit dies", "the edit gives up", "suspended", "deadline"])
def test_a_draft_ends_with_its_edit(how):
    world, edit, draft = world_with_a_draft(deadlineSeconds=10_000)
    if how == "the edit ends":
        world.end(edit)
    elif how == "the edit dies":
        world.jobs[edit] = JobState(ended="killed")
    elif how == "the edit gives up":
        world.files[layout.draft_request(edit)] = DraftRequest().encode()
    elif how == "suspended":
        world.edit(suspend=True)
    else:
        world.now += timedelta(seconds=10_000)
    world.reconcile()
    assert (world.evaluations["draft"].status.phase, draft in world.jobs) == ("Unscored", False)


@pytest.mark.parametrize(
    ("reason", "attempts"),
    [(Reason.OUT_OF_BUDGET, 1), (Reason.GRADER_FAILED, 1), (Reason.PROVIDER_UNAVAILABLE, 2), (Reason.INTERRUPTED, 2)],
)
def test_a_drafts_problem_ends_the_draft_and_never_stalls_the_run(reason, attempts):
    world, edit, _ = world_with_a_draft(generations=2)
    for _ in range(attempts):
        (draft,) = set(world.running) - {edit}
        world.end(draft, world.problem(reason))
        world.reconcile()
        world.now += timedelta(seconds=30)
        world.reconcile()
        assert world.status.phase == "Running"
    assert (world.evaluations["draft"].status.phase, world.running) == ("Unscored", [edit])
    assert world.play().outcomes == ["Scored"] * 3


def test_a_user_cannot_apply_a_draft():
    world = World(generations=0).play()
    world.apply(evaluation("mine", "trial", splits=["train"], draft=DRAFT.wire()))
    world.reconcile()
    assert "only the operator" in world.evaluations["mine"].status.message


async def test_an_edit_and_its_drafts_share_one_limit_which_a_new_gateway_remembers(gateway):
    payer = Payer(account="edit-1", limits=Limits(tokens=60))  # each call takes 15

    async def accounts():
        client = await gateway()
        edit = await open_account(client, payer.account, "edit", limits=payer.limits, payer=payer, resumes=True)
        return edit, await open_account(client, f"{payer.drafts}/a", payer=payer)

    edit, trial = await accounts()
    assert [(await each.chat(seed=n)).status for n, each in enumerate((edit, trial, trial))] == [200] * 3
    await edit.client.settle()
    edit, trial = await accounts()
    assert (await trial.chat()).status == 200
    with pytest.raises(Blocked, match="limit of 60 tokens"):
        await trial.chat()
    assert not any(call.fault for call in (await trial.close()).calls), "the draft is not to blame"
    assert (await edit.chat(seed=9)).status == 403
    assert (await edit.close()).on_drafts.tokens == 45
