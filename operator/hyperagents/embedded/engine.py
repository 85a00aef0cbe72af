"""Runs a manifest to its end on this machine. The output folder is the run's archive."""

import contextlib
import fcntl
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.progress import Blocked, Reason
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects, load_objects, load_run
from hyperagents.archive.store import Bucket
from hyperagents.archive.succession import open_earlier
from hyperagents.embedded.platform import LocalPlatform, admitted
from hyperagents.embedded.steering import ManifestWatch, as_remembered, keep_key_marks, take_inbox, with_manifests_acts
from hyperagents.inputs.files import digest_of_files, with_moved_sources
from hyperagents.inputs.manifest import Manifest
from hyperagents.reconcile.driver import Driver, check_unchanged
from hyperagents.reconcile.revisions import preparing_again
from hyperagents.reconcile.run import needs_a_person
from hyperagents.reconcile.state import Observed
from hyperagents.reconcile.work import open_jobs
from hyperagents.runtime.clock import wait_at_most
from hyperagents.runtime.scratch import require_room
from hyperagents.runtime.settings import SandboxSettings

TICK_SECONDS = 1


class FolderInUse(BadInput):
    pass


async def run_embedded(
    manifest: Manifest,
    out: Path,
    sandbox: SandboxSettings,
    show: Callable[[RunObjects], None],
    say: Callable[[str], None],
) -> RunObjects:
    if manifest.run.spec.resume_from:
        raise BadInput("spec.resumeFrom works only on a cluster; remove it, and give the earlier run's folder as --out")
    if manifest.run.spec.continues:
        await _check_earlier_run(manifest, out)
    with claim(out):
        platform = LocalPlatform(manifest, await _applied(manifest, out), out, sandbox)
        keep_key_marks(out, manifest.key_marks())
        return await _drive(platform, out, show, ManifestWatch(manifest, say))


async def _check_earlier_run(manifest: Manifest, out: Path) -> None:
    """Before anything is written. An unfinished run is not waited for, since its process may be gone."""
    earlier = manifest.run.spec.continues
    if earlier and earlier.archive and out.is_relative_to((manifest.folder / earlier.archive).resolve()):
        raise BadInput(
            f"--out: {out} belongs to the run that this one continues, which never changes; name a new folder"
        )
    if (out / layout.RUN).exists() and (await load_run(Bucket(out))).status.prepared:
        return
    try:
        await open_earlier(manifest.run, manifest.archive_of)
    except Blocked as blocked:
        if blocked.problem.reason is not Reason.EARLIER_RUN_UNFINISHED:
            raise
        raise BadInput(f"{blocked}; wait for it, or if it was stopped, start it again and let it finish") from None


async def steer_at_rest(out: Path) -> bool:
    """Takes up the acts that wait in the folder. False if an engine is at work there, and will do so itself."""
    try:
        with claim(out):
            await take_inbox((await load_objects(Bucket(out))).run, out)
    except FolderInUse:
        return False
    return True


async def add_evaluations(manifest: Manifest, out: Path, sandbox: SandboxSettings) -> RunObjects:
    """Carries out the manifest's Evaluations on the finished run in the folder."""
    with claim(out):
        stored = await load_objects(Bucket(out))
        # The folder may have been moved. An earlier try's problems are forgotten, so that it is tried at once.
        run = stored.run.but(status=stored.run.status.but(archive=str(out)))
        evaluations = {each.name: each for each in stored.evaluations}
        for each in manifest.evaluations:
            shards = [shard.but(problem=None) for shard in each.status.shards]
            status = each.status.but(shards=shards, edit=each.status.edit and each.status.edit.but(problem=None))
            evaluations[each.name] = each.but(status=status) if each.metadata.uid else admitted(each)
        objects = RunObjects(run, stored.generations, list(evaluations.values()))
        return await _drive(LocalPlatform(manifest, objects, out, sandbox), out, lambda _: None)


async def _drive(
    platform: LocalPlatform, out: Path, show: Callable[[RunObjects], None], watch: ManifestWatch | None = None
) -> RunObjects:
    async with platform:
        driver = Driver(platform)
        while True:
            platform.changed.clear()
            require_room(Path(tempfile.gettempdir()))  # or a full disk could be blamed on an agent
            if watch and (edited := watch.take_up(platform.run)):
                platform.take_up(*edited)
            if watch:  # without one the search must stay at rest
                platform.run = await take_inbox(platform.run, out)
            if await driver.step(platform.run):
                continue
            show(platform.objects())
            if _is_at_rest(platform.observe(platform.run)):
                return platform.objects()
            await wait_at_most(TICK_SECONDS, platform.changed)


def _is_at_rest(observed: Observed) -> bool:
    phase = observed.run.status.phase
    if phase == "Succeeded":  # the manifest's own Evaluations may still be running
        return all(map(needs_a_person, open_jobs(observed)))
    return phase in ("Failed", "Stalled", "Suspended")


@contextlib.contextmanager
def claim(out: Path) -> Iterator[None]:
    try:
        out.mkdir(parents=True, exist_ok=True)
        if not any((out / name).exists() for name in (layout.LOCK, layout.FORMAT)) and any(out.iterdir()):
            raise BadInput(f"--out: {out} has other files in it; name a new folder, or an earlier run's")
        lock = (out / layout.LOCK).open("w")
    except OSError as error:
        raise BadInput(f"--out: {out} cannot be used as a folder ({error.strerror}); name another") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FolderInUse(
                f"--out: another `hyperagents run` is at work in {out}; wait for it, or stop it"
            ) from None
        yield


async def _applied(manifest: Manifest, out: Path) -> RunObjects:
    """The folder's objects, as `kubectl apply` of the manifest would leave them."""
    run, files = manifest.run, digest_of_files(manifest, out)
    steering = as_remembered(run.spec)
    if not (out / layout.RUN).exists():
        return RunObjects(
            admitted(run.but(status=run.status.but(local_files=files, local_steering=steering))),
            [],
            [admitted(evaluation) for evaluation in manifest.evaluations],
        )
    earlier = await load_objects(Bucket(out))
    if earlier.run.name != run.name:
        raise BadInput(f"--out: {out} holds the run {earlier.run.name!r}, not {run.name!r}; name a new folder")
    check_unchanged(with_moved_sources(earlier.run, manifest), run)
    run = run.but(spec=with_manifests_acts(earlier.run, run.spec).with_output_limits_of(earlier.run.spec))
    # Starting again counts as an edit, so that whatever stalled the run is tried at once.
    status = earlier.run.status
    edited = earlier.run.spec != run.spec or status.phase != "Succeeded" or status.local_files != files
    metadata = earlier.run.metadata.but(generation=earlier.run.metadata.generation + edited, labels=run.metadata.labels)
    if not status.prepared or status.local_files != files or status.phase in ("Stalled", "Failed"):
        status = preparing_again(status)  # a source may have been fixed
    status = status.but(archive=str(out), local_files=files, local_steering=steering)
    status = status.but(local_arguments=run.status.local_arguments)
    evaluations: dict[str, Evaluation] = {evaluation.name: evaluation for evaluation in earlier.evaluations}
    for evaluation in manifest.evaluations:
        if (known := evaluations.setdefault(evaluation.name, admitted(evaluation))).spec != evaluation.spec:
            if known.status.phase != "Pending":
                raise BadInput(f"Evaluation {evaluation.name}: spec cannot change; give it a new name")
            evaluations[evaluation.name] = admitted(evaluation)
    return RunObjects(run.but(metadata=metadata, status=status), earlier.generations, list(evaluations.values()))
