"""Drafts in the driver and in the gateway."""

import asyncio
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest

from hyperagents.api.evaluation import DraftSpec, EvaluationSpec
from hyperagents.api.limits import Limits
from hyperagents.api.progress import Blocked, Reason
from hyperagents.archive import layout
from hyperagents.gateway.protocol import Payer
from hyperagents.reconcile.state import JobState
from hyperagents.records.draft import NO_ROOM, Draft, DraftRequest
from hyperagents.records.orders import EditResult, JobResult
from hyperagents.worker.edit.drafts import scoring
from support.gateway import open_account
from support.manifests import evaluation
from support.world import World

DRAFT = DraftSpec(child=1, commit="draft", positions=[2, 5, 11])


def editing(world, count):
    """Plays until this many edits run, and returns their Jobs."""
    while len(edits := [job for job in world.running if world.orders[job].work.type == "edit"]) < count:
        for job in set(world.running) - set(edits):
            world.end(job)
        world.reconcile()
    return edits


def ask_for_draft(world, edit, name):
    asked = EvaluationSpec(run="run", generation=0, domain="parity", splits=["train"], draft=DRAFT)
    world.files[layout.draft_request(edit)] = DraftRequest(evaluations={name: asked}).encode()
    world.reconcile()


def world_with_a_draft(**spec):
    """Returns it with the Jobs of the edit and of the draft."""
    world = World(search={"drafts": {}}, maxJobs=1, **spec)
    (edit,) = editing(world, 1)
    ask_for_draft(world, edit, "draft")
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


class WorldWithGpus(World):
    def snapshot(self):
        return replace(super().snapshot(), edits_lend_places=False)


def test_edits_that_hold_gpus_keep_their_places_and_never_all_wait_for_each_other():
    world = WorldWithGpus(search={"drafts": {}}, maxJobs=2, parallelism=2, generations=2)
    first, second = edits = editing(world, 2)
    ask_for_draft(world, second, "second")
    assert (world.running, world.evaluations["second"].status.phase) == (edits, "Pending")
    ask_for_draft(world, first, "first")
    assert [world.evaluations[name].status.phase for name in ("first", "second")] == ["Unscored", "Pending"]
    world.end(first, JobResult(edit=EditResult(outcome="NoChange")))
    world.reconcile()
    assert (len(world.running), world.evaluations["second"].status.phase) == (2, "Running")


@pytest.mark.parametrize(
    ("kind", "gets_a_pod", "patience", "stopped"),
    [(World, False, 1, NO_ROOM), (World, True, 1, None), (WorldWithGpus, False, 10**6, NO_ROOM)],
    ids=["no pod", "slow trials", "its edit holds the only place"],
)
async def test_an_edit_gives_up_a_draft_only_if_it_cannot_start(kind, gets_a_pod, patience, stopped, monkeypatch):
    world = kind(search={"drafts": {}}, maxJobs=1)
    (edit,) = await asyncio.to_thread(editing, world, 1)
    pauses = []

    async def pause(seconds):
        pauses.append(seconds)
        assert sum(pauses) < 10, "the edit waits for ever"
        await asyncio.to_thread(world.reconcile)
        for job in set(world.running) - {edit}:
            if not gets_a_pod:
                world.jobs[job] = JobState()
            elif sum(pauses) > 3 * patience:
                world.end(job)

    monkeypatch.setattr(scoring, "asyncio", SimpleNamespace(sleep=pause))
    monkeypatch.setattr(scoring, "START_SECONDS", patience)
    world.job, order, tasks = edit, world.orders[edit], {"parity": [2]}
    draft = Draft(number=1, commit="draft", files="", asked="", positions=tasks, new=tasks, trials=1)
    endings = await scoring.Scoring(order, order.work, SimpleNamespace(gateway=world), None).run(draft)
    await asyncio.to_thread(world.reconcile)
    assert (endings, world.running) == ({"parity": scoring.Ending(stopped=stopped)}, [edit])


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
