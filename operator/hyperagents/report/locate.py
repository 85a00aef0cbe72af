"""Finds the run that a command's RUN names: an output folder, a bucket URL, or a run in the current cluster."""

import base64
import contextlib
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from hyperagents.api.base import DNS_NAME, GROUP, BadInput, Json
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.run import EvolutionRun
from hyperagents.api.settings import STORAGE_CONFIG_MAP, STORAGE_SECRET_ENTRY
from hyperagents.archive.objects import RunObjects, load_objects
from hyperagents.archive.store import Bucket


@dataclass(frozen=True)
class StoredRun:
    location: str | Path

    async def objects(self) -> RunObjects:
        return await load_objects(Bucket(self.location))

    @contextlib.contextmanager
    def archive(self, run: EvolutionRun) -> Iterator[Bucket]:
        yield Bucket(self.location)


@dataclass(frozen=True)
class ClusterRun:
    """Goes through kubectl, so that every way of logging in to a cluster works."""

    name: str
    namespace: str | None

    async def objects(self) -> RunObjects:
        run = EvolutionRun.model_validate(self._get(f"evolutionruns.{GROUP}", self.name))

        def belonging(plural: str) -> list[Json]:
            items = self._get(f"{plural}.{GROUP}")["items"]
            ours = [item for item in items if item["spec"]["run"] == run.name]
            return [
                i for i in ours if all(o["uid"] == run.metadata.uid for o in i["metadata"].get("ownerReferences", []))
            ]

        generations = sorted(map(Generation.model_validate, belonging("generations")), key=lambda g: g.spec.index)
        return RunObjects(run, generations, [Evaluation.model_validate(item) for item in belonging("evaluations")])

    @contextlib.contextmanager
    def archive(self, run: EvolutionRun) -> Iterator[Bucket]:
        if not run.status.archive:
            raise BadInput(f"{run.name} has no archive yet: {run.status.message}")
        settings = self._get("configmap", STORAGE_CONFIG_MAP)["data"]
        if secret := settings.get(STORAGE_SECRET_ENTRY):
            settings |= {
                key: base64.b64decode(text).decode() for key, text in self._get("secret", secret)["data"].items()
            }
        settings = {name: value for name, value in settings.items() if name.startswith("AWS_")}
        with self._reachable(settings.get("AWS_ENDPOINT_URL")) as endpoint:
            yield Bucket(run.status.archive, settings | ({"AWS_ENDPOINT_URL": endpoint} if endpoint else {}))

    @contextlib.contextmanager
    def _reachable(self, endpoint: str | None) -> Iterator[str | None]:
        """A store inside the cluster is reached through a port-forward."""
        url = urlsplit(endpoint or "")
        if not (service := re.fullmatch(r"(\w[-\w]*)\.(\w[-\w]*)\.svc(\..*)?", url.hostname or "")):
            yield endpoint
            return
        command = ["kubectl", "port-forward", "-n", service[2], f"service/{service[1]}", f":{url.port or 80}"]
        # kubectl prints a line for each connection, and would block on a pipe that nobody reads.
        with tempfile.TemporaryFile("a+") as log, subprocess.Popen(command, stdout=log, stderr=log) as forward:
            try:
                while True:
                    ended = forward.poll() is not None
                    log.seek(0)
                    if port := re.search(r"127\.0\.0\.1:(\d+) ", said := log.read()):
                        break
                    if ended:
                        raise BadInput(f"the store {url.hostname} cannot be reached: {said.strip()}")
                    time.sleep(0.05)
                yield f"{url.scheme}://127.0.0.1:{port[1]}"
            finally:
                forward.terminate()

    def _get(self, *what: str) -> Json:
        command = ["kubectl", "get", *what, "-o", "json", *(["-n", self.namespace] if self.namespace else [])]
        try:
            return dict(json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout))
        except FileNotFoundError:
            cause = "kubectl is not installed"
        except subprocess.CalledProcessError as error:
            cause = (error.stderr.strip().splitlines() or ["kubectl failed"])[-1]
        raise BadInput(
            f"{self.name} is not a folder here, and the cluster does not give it ({cause}); check its name and -n"
        )


def locate(run: str, namespace: str | None) -> StoredRun | ClusterRun:
    if "://" in run:
        return StoredRun(run)
    is_name = re.fullmatch(DNS_NAME, run)
    if Path(run).is_dir() and not (is_name and namespace):
        return StoredRun(Path(run).resolve())
    if not is_name:
        raise BadInput(
            f"there is no folder {run}; give a run's output folder, its name in the cluster, or a bucket URL"
        )
    return ClusterRun(run, namespace)
