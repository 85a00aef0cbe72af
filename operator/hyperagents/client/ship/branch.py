"""Decides whether an agent may be shipped, and makes its branch."""

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from hyperagents.agents.paths import in_words
from hyperagents.api.base import BadInput
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.client.locate import InArchive, RunLocation
from hyperagents.client.renewal import how_to_renew
from hyperagents.client.ship.merge import Conflict, Merged, Merger
from hyperagents.client.ship.place import Place, find_place
from hyperagents.client.ship.pull_request import Remote
from hyperagents.client.ship.repository import Repository
from hyperagents.client.ship.summary import doubts, summary, verdict_of
from hyperagents.client.ship.versions import Versions, load_versions
from hyperagents.client.wording import visible
from hyperagents.search.policies import policy_of


class NotConvincing(BadInput):
    pass


@dataclass(frozen=True)
class Request:
    repo: Path
    agent: int
    branch: str | None = None
    path: str | Path | None = None
    pr: bool = False
    unconvincing: bool = False


@dataclass(frozen=True)
class Shipped:
    outcome: str
    """What happened, in words."""
    branch: str | None = None
    """None if there was nothing to ship."""
    commit: str | None = None
    files: list[str] = field(default_factory=list)
    """The changed files, by their paths in the repository."""
    notices: list[str] = field(default_factory=list)
    pull_request: str | None = None
    """Its address."""

    def __str__(self) -> str:
        address = [f"Pull request: {self.pull_request}"] if self.pull_request else []
        return visible("\n".join([self.outcome, *self.notices, *address]))


async def ship(objects: RunObjects, store: Store, location: RunLocation, request: Request) -> Shipped:
    index, repository = request.agent, Repository(request.repo)
    _require_shippable(objects, location, index)
    name = _branch_name(repository, objects, request)
    remote = Remote(repository) if request.pr else None
    if not request.unconvincing and (against := doubts(objects, index)):
        if objects.agent(index).task_agent == 0 and verdict_of(objects, index):
            return Shipped("Nothing to ship: no child's task agent beat the seed.", notices=_unmerged_seed(objects))
        raise NotConvincing(
            f"agent {index} is not convincing: {'; '.join(against)}. To ship it all the same, give --unconvincing"
        )
    versions = await load_versions(objects, store, index)
    place = find_place(repository, objects.run, versions, request.path)
    local = repository.commit_of(f"refs/heads/{name}")
    commit = local or (remote.tip(name) if remote else None)
    earlier = _shipped_by(repository, commit, versions, place) if commit else None
    try:
        merged = Merger(repository, repository.head, versions, place).merged()
    except Conflict:
        if not earlier:
            raise
        merged = earlier
    if not merged.changes:
        said = f"Nothing to ship: agent {index} would change nothing in the task agent that HEAD has at {place}"
        return Shipped(said, notices=_notices(merged))
    if commit and not earlier:
        raise BadInput(f"--branch: {name} exists and holds something else, and it is never moved; name another")
    merged = earlier or merged
    message, files = await summary(objects, store, index, merged, versions.line), list(merged.changes)
    outcome = f"Shipped agent {index} to the new branch {name}" if not commit else f"{name} already has agent {index}"
    commit = commit or repository.commit(merged.changes, message)
    if not local:
        repository.create_branch(name, commit)
    address = remote.open(name, files, message) if remote else None
    outcome += f", as commit {commit[:7]}. It changes {in_words(files)}."
    return Shipped(outcome, name, commit, files, _notices(merged), address)


def _unmerged_seed(objects: RunObjects) -> list[str]:
    prepared = objects.run.status.prepared
    if not (prepared and (inheritance := prepared.inheritance) and inheritance.has_baseline):
        return []
    fix = "To take it, ship that run, or give --unconvincing"
    return [f"The seed is {inheritance.seed.in_words}, and your agent differed from it when this run began. {fix}."]


def _require_shippable(objects: RunObjects, location: RunLocation, index: int) -> None:
    run, status, verdict = objects.run, objects.agent(index).status, objects.run.status.verdict
    objects.lineage(index)
    named = _as_arguments(location)
    if index in objects.quarantined:
        causes = [
            each.spec.index for each in objects.ancestry(index) if each.spec.index in run.spec.steering.quarantine
        ]
        releases = " ".join(f"--release {each}" for each in causes)
        raise BadInput(f"agent {index} is quarantined. To end that: hyperagents steer {named} {releases}")
    if verdict and verdict.outdated and index in (verdict.generation, objects.best):
        renewal = how_to_renew(run.status, location) or f"The run renews it when it ends: hyperagents watch {named}"
        raise BadInput(f"the verdict is outdated: {verdict.outdated}. {renewal}")
    if status.outcome == "Broken":
        raise BadInput(f"agent {index} is Broken, so it cannot run; name another")
    if _is_scored_as_ensemble(objects, index):
        raise BadInput(
            f"agent {index} was scored as an ensemble, which answers from its members' stored predictions and cannot "
            f"run on new tasks; to take all the agents: hyperagents export {named} --git DIR"
        )


def _is_scored_as_ensemble(objects: RunObjects, index: int) -> bool:
    if verdict := verdict_of(objects, index):
        return any(each.by_ensemble for each in verdict.domains)
    status, prepared = objects.agent(index).status, objects.run.status.prepared
    assert prepared
    for domain in prepared.searched:
        own, joint = (
            table.get(domain.name, {}).get(domain.selection_split) for table in (status.domains, status.ensemble)
        )
        if own and joint and (joint.score or 0) > (own.score or 0):
            return True
    return policy_of(objects.run.spec).staged_round.has_members


def _as_arguments(location: RunLocation) -> str:
    if isinstance(location, InArchive):
        return shlex.quote(os.fspath(location.location))
    return location.name + (f" -n {location.namespace}" if location.namespace else "")


def _branch_name(repository: Repository, objects: RunObjects, request: Request) -> str:
    """Runs of one line may share a name, so the default has the agent's commit too."""
    usual = f"hyperagents/{objects.run.name}-{objects.lineage(request.agent)[-1][:7]}"
    name = usual if request.branch is None else request.branch
    is_reserved = name in ("HEAD", "@") or name.startswith(("-", "refs/"))
    if is_reserved or not repository.succeeds("check-ref-format", f"refs/heads/{name}"):
        raise BadInput(f"--branch: git allows no branch named {name!r}; name another, such as {usual}")
    if name == repository.branch and not repository.head:
        raise BadInput(f"--branch: {name} is the current branch, which is never changed; name another")
    return name


def _shipped_by(repository: Repository, commit: str, versions: Versions, place: Place) -> Merged | None:
    """What the commit changed, if that is just what shipping this agent onto its parent would change."""
    parent = repository.commit_of(f"{commit}^")
    try:
        merged = Merger(repository, parent, versions, place).merged()
    except Conflict:
        return None
    after = repository.listing(parent) | repository.entries(parent, merged.changes, write=False)
    is_same = {path: entry for path, entry in after.items() if entry} == repository.listing(commit)
    return merged if is_same and merged.changes else None


def _notices(merged: Merged) -> list[str]:
    return [f"{remark}: {in_words(paths)}." for remark, paths in merged.remarks.items()]
