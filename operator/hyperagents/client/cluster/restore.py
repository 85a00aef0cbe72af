"""Rebuilds a run in a cluster from its archive."""

import secrets
from collections.abc import Callable
from pathlib import Path

from hyperagents.api.base import API_VERSION, BadInput
from hyperagents.archive.layout import INBOX, LOCK, RUN
from hyperagents.archive.objects import load_objects
from hyperagents.archive.store import Bucket, copy_keys
from hyperagents.client.blocking import run_blocking
from hyperagents.client.cluster.kubectl import Kubectl, Submitted


def restore_run(archive: str, name: str | None, namespace: str | None, on_progress: Callable[[str], None]) -> Submitted:
    kubectl = Kubectl(namespace)
    if "://" not in archive and not Path(archive).is_dir():
        raise BadInput(f"there is no folder {archive}; give a run's output folder, or its status.archive")
    home, location = kubectl.home(), archive.rstrip("/")
    with kubectl.store() as open_bucket:
        is_home = location.rpartition("/")[0] == home
        source = open_bucket(location) if is_home else Bucket(location if "://" in archive else Path(archive).resolve())
        earlier = run_blocking(load_objects(source)).run
        metadata = {"name": name or earlier.name, "labels": earlier.metadata.labels}
        if not is_home:
            location = f"{home}/{metadata['name']}-{secrets.token_hex(4)}"
        spec = earlier.spec.but(resume_from=location).wire()
        run = [{"apiVersion": API_VERSION, "kind": earlier.kind, "metadata": metadata, "spec": spec}]
        try:
            kubectl.send("create", run, "--dry-run=server")
        except BadInput as error:
            raise BadInput(f"{error}\nIf that name is taken, delete that run or give --name") from None
        if not is_home:
            copy_archive(source, open_bucket(location), location, on_progress)
    return Submitted(name or earlier.name, namespace, kubectl.send("create", run, "--save-config").strip())


def copy_archive(source: Bucket, target: Bucket, location: str, on_progress: Callable[[str], None]) -> None:
    """The run's record goes last, so that a copy which was cut short holds no run."""
    keys = [key for key in run_blocking(source.keys("")) if key not in (LOCK, RUN) and not key.startswith(INBOX)]
    on_progress(f"Copying {len(keys) + 1:,} files to {location}")
    run_blocking(copy_keys(source, keys, target))
    run_blocking(copy_keys(source, [RUN], target))
