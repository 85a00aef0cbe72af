"""Steers a run, in a folder or on a cluster."""

import json
import os
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from hyperagents.api.base import GROUP, BadInput
from hyperagents.api.errors import did_you_mean, parse
from hyperagents.api.source import Source
from hyperagents.api.spec import RunSpec
from hyperagents.api.steering import Addition, Change
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.parts import put_file
from hyperagents.archive.store import Bucket
from hyperagents.client.blocking import run_blocking
from hyperagents.client.cluster.kubectl import Kubectl, KubectlFailed
from hyperagents.client.cluster.submit import pack_agent, secrets_in_cluster
from hyperagents.client.locate import InCluster, RunLocation
from hyperagents.client.names import agent_named
from hyperagents.embedded import steering as inbox
from hyperagents.embedded.engine import steer_at_rest
from hyperagents.inputs.agent_folder import from_folder
from hyperagents.inputs.privacy.ignored import notices
from hyperagents.inputs.privacy.keys import marks_of_run, secret_names
from hyperagents.inputs.privacy.private import Private, archived_tasks
from hyperagents.inputs.privacy.selection import Why
from hyperagents.inputs.sources import place_within
from hyperagents.inputs.text_agents import check_placeholders, input_names, why_not_text
from hyperagents.runtime.settings import SourceSettings

MOST_TRIES = 10
ENGINE_SECONDS, POLL_SECONDS = 60, 0.1


def hint(objects: RunObjects, text: str) -> Change:
    return parse(Change, {"kind": "Hint", "hint": text.strip()})


def unhint(objects: RunObjects, text: str) -> Change:
    if (text := text.strip()) not in (hints := objects.run.spec.steering.hints):
        raise BadInput(f"the run has no such hint; {did_you_mean(text, hints) if hints else 'it has none'}")
    return Change(kind="Unhint", hint=text)


def quarantine(objects: RunObjects, agent: int | str) -> Change:
    if not (index := agent_named(objects, str(agent))):
        raise BadInput("every agent descends from the seed, so it cannot be quarantined; name a child")
    return Change(kind="Quarantine", number=index)


def release(objects: RunObjects, agent: int | str) -> Change:
    listed = objects.run.spec.steering.quarantine
    if str(agent) not in map(str, listed):
        raise BadInput(
            f"agent {agent} is not named in the quarantine, which has {', '.join(map(str, listed)) or 'none'}"
        )
    return Change(kind="Release", number=int(agent))


def patience(objects: RunObjects, children: int | None) -> Change:
    if children is not None and (type(children) is not int or not 1 <= children <= 100_000):
        raise BadInput(f"patience is a number of children from 1 to 100,000, and not {children!r:.40}")
    return Change(kind="Patience", number=children)


def look(objects: RunObjects) -> Change:
    return Change(kind="Look", number=max(1, objects.run.spec.steering.looks))


async def addition(
    objects: RunObjects, bucket: Bucket, folder: Path, parent: int | str, name: str | None, said: list[str]
) -> Change:
    """Copies the folder into the run's archive. Notices about files that were left out are put in `said`."""
    spec, index = objects.run.spec, agent_named(objects, str(parent))
    objects.lineage(index)
    if not (folder := folder.expanduser()).is_dir():
        raise BadInput(f"there is no folder {folder}; export or save the parent's files to one, and edit them there")
    commands = [spec.agent.command, spec.agent.meta_command]
    private = await _private(objects, bucket)
    agent = from_folder(folder, private, str(folder), commands, _named_sources(spec, folder))
    tree = agent.tree
    if (prepared := objects.run.status.prepared) and prepared.is_text:
        if why := why_not_text(tree, spec):
            raise BadInput(
                f"{folder} is no text agent, as the run's agents are: {why}; fix that, or start a new run from it"
            )
        check_placeholders(tree, input_names(private.tasks), str(folder))
    elif not spec.agent.command and "task_agent.py" not in tree:
        raise BadInput(f"{folder} has no task_agent.py at its top; name the agent's whole folder")
    taken = {each.name for each in spec.steering.add}
    stem = re.sub(r"^[^a-z]+|-+$", "", re.sub(r"[^a-z0-9]+", "-", folder.resolve().name.lower())[:32]) or "edit"
    said[:] = notices(agent.selection, "the edit")
    with tempfile.TemporaryFile() as packed:
        pack_agent(tree, packed)
        source = Source(upload=await put_file(bucket, layout.upload, packed))
    for earlier in spec.steering.add:  # a retry adds nothing
        if (earlier.parent, earlier.source) == (index, source) and name in (None, earlier.name):
            return Change(kind="Add", addition=earlier)
    if name in taken:
        raise BadInput(f"the run already has an edit named {name!r}; choose another name")
    name = name or next(each for n in range(1, 99) if (each := stem if n == 1 else f"{stem}-{n}") not in taken)
    fields = {"name": name, "parent": index, "source": source.wire()}
    return Change(kind="Add", addition=parse(Addition, fields))


async def _private(objects: RunObjects, bucket: Bucket) -> Private:
    run = objects.run
    tasks = await archived_tasks(bucket, run.status.prepared) if run.status.prepared else []
    if "://" in bucket.location:
        secrets = secrets_in_cluster(Kubectl(run.metadata.namespace), secret_names(run.spec))
        return Private(key_marks=marks_of_run(secrets), tasks=tasks)
    out = Path(bucket.location)
    return Private([out.resolve()], [*marks_of_run([]), *inbox.key_marks(out)], tasks=tasks)


def _named_sources(spec: RunSpec, folder: Path) -> dict[Path, Why]:
    """For each domain source or mount inside the seed's folder, the matching path inside `folder`."""
    if not (seed := spec.agent.source):
        return {}
    # Only the paths' positions relative to each other matter, so any folder can stand in for the manifest's.
    settings = SourceSettings(mounts=Path(os.devnull), manifest_folder=folder.resolve())
    whys = {field: Why.DATA for field in spec.sources() if field.startswith("spec.domains")}
    whys |= dict.fromkeys(spec.agent.mounts_by_field(), Why.MOUNT)
    places = {place_within(spec.sources()[field], seed, settings): why for field, why in whys.items()}
    return {folder.resolve() / place: why for place, why in places.items() if place and place.parts}


def require_steerable(location: RunLocation) -> None:
    if not isinstance(location, InCluster) and not isinstance(location.location, Path):
        raise BadInput("an archive in a bucket is only read; give the run's name in the cluster, or its folder")


def carry_out(location: RunLocation, make: Callable[[], tuple[RunObjects, Change]]) -> None:
    """Applies a steering action, and returns once the run's spec has it.

    `make` reads the run again, and builds the action from its current state.
    """
    if isinstance(location, InCluster):
        for _ in range(MOST_TRIES):
            if _patch(location, *make()):
                return
        raise BadInput("others keep steering the run at this moment; try again")
    with inbox.one_at_a_time(out := Path(location.location)):
        _until_taken_up(out, "an earlier action still waits for the run to go on; try again then")
        objects, change = make()
        inbox.after(objects.run.spec, [change])
        left = run_blocking(inbox.leave(out, change))
        _until_taken_up(out, "the run is busy, and will take this up when it goes on; do not repeat it")
        inbox.raise_if_refused(left)


def _until_taken_up(out: Path, or_else: str) -> None:
    deadline = time.monotonic() + ENGINE_SECONDS
    while inbox.waiting(out):
        if time.monotonic() > deadline:
            raise BadInput(or_else)
        if not run_blocking(steer_at_rest(out)):
            time.sleep(POLL_SECONDS)


def _patch(location: InCluster, objects: RunObjects, change: Change) -> bool:
    """Patches the version that was read. Returns False if somebody else has steered the run in the meantime."""
    kubectl = Kubectl(location.namespace)
    for tries_left in reversed(range(MOST_TRIES)):
        run = location.run()
        if run.spec.in_force != objects.run.spec.in_force:
            break
        after = inbox.after(run.spec, [change]).in_force
        spec = (
            {"search": {"patience": after.patience}}
            if change.kind == "Patience"
            else {"steering": after.steering.wire()}
        )
        patch = {"metadata": {"resourceVersion": run.metadata.resource_version}, "spec": spec}
        try:
            kubectl.call("patch", f"evolutionruns.{GROUP}", run.name, "--type=merge", "--patch", json.dumps(patch))
        except KubectlFailed as error:
            if not tries_left or "the object has been modified" not in str(error):
                raise
        else:
            return True
    return False
