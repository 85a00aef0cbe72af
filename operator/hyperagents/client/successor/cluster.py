"""Submits a successor to the earlier run's cluster. Its name is derived, and the API server accepts a name once."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hyperagents.api.base import GROUP, BadInput
from hyperagents.api.errors import parse
from hyperagents.api.run import EvolutionRun
from hyperagents.api.source import Source
from hyperagents.archive.objects import RunObjects
from hyperagents.client.cluster.kubectl import Kubectl, KubectlFailed, Submitted
from hyperagents.client.cluster.submit import submit_manifest
from hyperagents.client.locate import InCluster
from hyperagents.client.project import FOLDER, MANIFEST
from hyperagents.client.run import Run
from hyperagents.client.successor.draft import Draft, domain_of_data, draft_successor
from hyperagents.client.successor.news import has_news
from hyperagents.client.successor.numbers import number_of, numbered
from hyperagents.client.successor.request import NothingToDo, Request, Say, Unfinished
from hyperagents.inputs.manifest import all_documents, load_manifest, manifest_of
from hyperagents.inputs.sources import fetch
from hyperagents.reconcile.names import short_name
from hyperagents.runtime.scratch import scratch_folder
from hyperagents.runtime.settings import SourceSettings


def submit_successor(location: InCluster, request: Request, out: Path | None, say: Say) -> Submitted:
    """The same request gives the same name. `out` keeps the manifest."""
    earlier = _without_agents(location.run(), location.namespace)
    draft = draft_successor(earlier, request, say)
    asked = [request.domain, request.claim, request.model, request.generations, request.budget, _identity(request.data)]
    name = short_name(re.sub(r"-[0-9a-f]{8}$", "", earlier.name), earlier.objects.run.metadata.uid, asked)
    return _create(earlier, draft, name, request, out, say)


def submit_next(first: str, namespace: str | None, request: Request, say: Say, *, force: bool) -> Submitted:
    """Without files to upload, it needs only the rights to list and to create runs."""
    try:
        items = Kubectl(namespace).get(f"evolutionruns.{GROUP}")["items"]
    except KubectlFailed as error:
        raise BadInput(f"no folder {first} holds a run, and the cluster's runs cannot be listed ({error})") from None
    if not (line := {number: each for each in items if (number := number_of(each["metadata"]["name"], first))}):
        raise BadInput(f"neither a folder nor the cluster has a run {first}; check its name and -n")
    run = EvolutionRun.model_validate(line[number := max(line)])
    if number > 1 and not run.spec.continues:
        raise BadInput(f"{run.name} has the name of a run of this line, but continues no run; delete it")
    if run.status.phase in ("Stalled", "Suspended", "Failed"):
        stands = f"is {run.status.phase} ({run.status.message})"
        raise Unfinished(f"The line's newest run, {run.name}, {stands}. Fix that, or delete the run")
    if not run.is_over:
        raise NothingToDo(f"The line's newest run, {run.name}, is still under way")
    newest, said = _without_agents(run, namespace), list[str]()
    draft = draft_successor(newest, request, said.append)
    if not (force or _is_worthwhile(newest, draft, namespace)):
        raise NothingToDo(f"Nothing has changed since {run.name}, so nothing is spent. --force continues it anyway")
    if draft.spec.ttl_seconds_after_finished is not None:
        said.append("ttlSecondsAfterFinished is not carried over, since the schedule needs its newest run.")
        draft = replace(draft, spec=draft.spec.but(ttl_seconds_after_finished=None))
    for line_said in said:
        say(line_said)
    return _create(newest, draft, numbered(first, number + 1), request, None, say)


def _without_agents(run: EvolutionRun, namespace: str | None) -> Run:
    return Run(RunObjects(run, [], []), InCluster(run.name, namespace))


def _identity(data: Source | None) -> str | None:
    if not (data and data.path):
        return data.url if data else None
    with scratch_folder() as scratch:
        return fetch(data, "--data", SourceSettings(mounts=scratch, manifest_folder=scratch), scratch).identity


def _is_worthwhile(newest: Run, draft: Draft, namespace: str | None) -> bool:
    with scratch_folder() as scratch:
        draft.write(path := scratch / MANIFEST, "next")
        documents = all_documents(path)
        for name in {each.data.config_map.name for each in draft.spec.domains if each.data and each.data.config_map}:
            with suppress(KubectlFailed):  # reading the data reports it
                documents.append(Kubectl(namespace).get("configmap", name))
        return has_news(newest, manifest_of(documents, path))


def _create(earlier: Run, draft: Draft, name: str, request: Request, out: Path | None, say: Say) -> Submitted:
    assert isinstance(earlier.location, InCluster)
    if request.claim:
        draft = _reading_claim(draft, domain_of_data(earlier, request), request.claim)
    if out and out.exists() and any(each.name != FOLDER for each in out.iterdir()):
        raise BadInput(f"--out: {out} has other files in it; name a new folder, or leave it out")
    with scratch_folder() as scratch:
        path = (out or scratch) / FOLDER / MANIFEST
        if path.exists() and load_manifest(path).run.name != name:
            raise BadInput(f"--out: {out} holds the manifest of another run; name a new folder, or leave it out")
        draft.write(path, name)
        try:
            return submit_manifest(load_manifest(path), earlier.location.namespace, say, only_new=True)
        except KubectlFailed as error:
            if "(AlreadyExists)" not in str(error):
                raise
            raise NothingToDo(f"{earlier.name} already has this successor, {name}") from None


def _reading_claim(draft: Draft, index: int | None, claim: str) -> Draft:
    if index is None:
        raise BadInput("--claim names the volume that is mounted at --data; give --data too")
    name, _, inside = claim.partition("/")
    source = {"persistentVolumeClaim": {"claimName": name}} | ({"subPath": inside} if inside else {})
    domains = list(draft.spec.domains)
    domains[index] = domains[index].but(data=parse(Source, source, "--claim"))
    return replace(draft, spec=draft.spec.but(domains=domains))
